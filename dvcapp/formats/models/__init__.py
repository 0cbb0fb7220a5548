"""Readers of model files that need no torch."""
