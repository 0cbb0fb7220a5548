"""The panels of the main window. They show the document, and emit what the user asks for."""
