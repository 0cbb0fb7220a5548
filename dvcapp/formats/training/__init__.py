"""Folders that trainers read as they are. Each format has a module, and none can be imported.

`examples` picks and names the events, and `conversations` turns them into questions and answers.
"""
