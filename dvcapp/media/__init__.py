"""Reading pictures and sound on one clock, whose zero is the first displayed frame."""
