"""The client of OpenAI-compatible servers. It needs no torch, so the window can use it too.

Importing a module here imports `openai`, which takes a second.
"""
