"""Reusable widgets and painting helpers, and the theme that colours them."""
