"""Measures of annotation quality: agreement, adjudication, validation and progress."""
