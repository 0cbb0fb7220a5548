"""Evaluation metrics for captions and proposals, with one module for each published protocol."""
