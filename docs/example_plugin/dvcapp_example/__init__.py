"""An example of a dvcapp plug-in, with one captioner and one annotation format."""
