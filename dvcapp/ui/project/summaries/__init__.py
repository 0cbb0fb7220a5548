"""How far each video of the open project has been reviewed, for the video list and its totals."""
