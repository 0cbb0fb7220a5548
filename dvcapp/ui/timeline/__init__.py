"""The lanes under the video."""
