"""The tasks that the command line and the window share. Nothing here imports Qt."""
