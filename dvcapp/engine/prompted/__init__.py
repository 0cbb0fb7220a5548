"""Drafting with a model that follows prompts: on a server, and as the proposer of events."""
