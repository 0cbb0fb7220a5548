"""The window's side of the model process: queues of jobs and their results."""
