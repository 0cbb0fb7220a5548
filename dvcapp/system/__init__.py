"""Access to this machine, outside any project: folders, files, caches, downloads and processes."""
