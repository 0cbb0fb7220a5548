"""Dialogs. They only collect values: the action that opened a dialog acts on its result."""
