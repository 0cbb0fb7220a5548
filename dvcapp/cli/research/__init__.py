"""Commands that inspect, compare and evaluate models."""
