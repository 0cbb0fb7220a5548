"""Widgets that render the document and emit intent."""
