"""Running jobs in the model process."""
