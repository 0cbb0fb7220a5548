"""Descriptions of models and of their training, which need no torch."""
