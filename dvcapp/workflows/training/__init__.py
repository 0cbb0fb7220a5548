"""Workflows that collect training data and prepare fine-tuning jobs."""
