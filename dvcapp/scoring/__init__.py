"""Scores for captions and proposals."""
