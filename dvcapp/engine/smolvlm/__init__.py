"""The default model: a frozen SmolVLM2 with trained PAM blocks in its decoder."""
