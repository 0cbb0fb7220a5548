"""Playback of video frames and audio, kept in step by one clock."""
