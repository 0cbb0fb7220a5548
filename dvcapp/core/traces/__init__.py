"""What a model recorded while it wrote a caption, and the numbers that plots show of it."""
