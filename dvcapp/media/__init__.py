"""Reading video frames and audio. All times are counted from the first displayed frame."""
