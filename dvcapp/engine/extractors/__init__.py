"""Feature extractors for video and audio, and readers of features that were computed elsewhere."""
