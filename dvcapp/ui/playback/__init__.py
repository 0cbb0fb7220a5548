"""Picture and sound, kept on one clock."""
