"""Dialogs. They collect values, and leave acting on them to the window."""
