"""Readers and writers of files.

`base` defines what an annotation format is, `annotations` holds the built-in ones, and `registry`
finds them. The other modules here are parsing code that several formats share.
"""
