"""Verifying captions against the picture, and finding moments by what they show."""
