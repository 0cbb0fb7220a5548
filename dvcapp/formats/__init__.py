"""File formats, one module each. `table` lists those of annotations."""
