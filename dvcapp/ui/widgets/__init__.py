"""Widgets and styling that several parts of the window share."""
