"""Commands that import and export annotations."""
