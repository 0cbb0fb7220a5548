"""Checkpoints written by the code of the papers' authors, turned into ours."""
