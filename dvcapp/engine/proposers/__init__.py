"""Proposers decide which spans of a video are events, before anything is captioned."""
