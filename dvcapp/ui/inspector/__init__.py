"""The inspector, which shows what a model did for one event and across the project."""
