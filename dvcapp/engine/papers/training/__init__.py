"""Training the default model's PAM layers."""
