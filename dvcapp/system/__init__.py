"""What dvcapp keeps on this machine, outside any project."""
