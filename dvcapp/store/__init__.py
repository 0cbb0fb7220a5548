"""The project file, which is an SQLite database. No other package contains SQL."""
