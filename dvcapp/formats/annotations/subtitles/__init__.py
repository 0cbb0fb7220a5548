"""Subtitle formats. Each file holds the cues of one video, and is named after it."""
