"""Dense video captions: draft with a local model, inspect, correct and export."""
