"""What a dataset lead does in the window: exchanging files, checking, settling and scoring."""
