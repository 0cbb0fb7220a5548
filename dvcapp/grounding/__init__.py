"""Relating sentences to frames with SigLIP 2: the parts of verify and find that need no torch."""

REPOSITORY = "google/siglip2-base-patch16-224"
