"""Readers and writers of annotation files, with one module for each format."""
