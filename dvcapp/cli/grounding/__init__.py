"""The commands that compare sentences with the picture."""
