"""Commands that extract features, train models and convert checkpoints."""
