"""The timeline below the video, and the lanes that it stacks."""
