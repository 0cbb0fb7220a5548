"""Commands that draft captions."""
