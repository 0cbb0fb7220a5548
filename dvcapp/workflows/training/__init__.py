"""Collecting training data from projects and label files."""
