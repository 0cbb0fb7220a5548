"""Assigning videos to annotators, merging their work and adjudicating it."""
