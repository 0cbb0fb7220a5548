"""The engine holds everything that needs torch: the models, their features and their training.

The window and the command line never import it. They send jobs to a separate model process, in
which `worker.Worker` runs them.
"""
