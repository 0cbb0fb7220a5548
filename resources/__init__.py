"""Data shipped with the program; installed as dvcapp.resources."""
