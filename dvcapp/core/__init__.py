"""Records and rules that every layer shares. They need only the standard library and NumPy."""
