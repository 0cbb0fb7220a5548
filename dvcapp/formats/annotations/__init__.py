"""The built-in annotation formats. Each module exports one `Format`, called `FORMAT`."""
