"""What a model did, for the selected event and over the whole project."""
