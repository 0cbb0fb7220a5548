"""Tracks and fields in the window: their tabs, editors, keys, guidelines and the schema dialog."""
