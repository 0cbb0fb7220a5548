"""The desktop application. This is the only package that imports Qt."""
