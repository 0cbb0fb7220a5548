"""The window's actions, with one module per menu. `spec.py` explains how to add one."""
