"""Conversion of the checkpoints that the code of the papers' authors writes."""
