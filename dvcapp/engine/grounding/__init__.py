"""Runs SigLIP 2 in the model process, to index videos and to verify captions."""
