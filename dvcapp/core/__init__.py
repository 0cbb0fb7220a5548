"""Records and rules shared by every layer; standard library and NumPy only."""
