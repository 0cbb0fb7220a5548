"""The captioner interface, and the helpers that turn decoded tokens into drafts."""
