"""Verifying captions and finding moments in the window."""
