"""Drafting captions for videos and recording them in a project."""
