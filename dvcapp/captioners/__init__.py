"""Descriptions of the kinds of captioner, which the window and the commands can read.

Importing a module here must not import torch or the engine. Only the model process loads a model.
"""
