"""Commands that look after projects, models and the installation."""
