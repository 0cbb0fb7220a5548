"""Features to spans."""
