"""Spans to drafts."""
