"""The repairs, one module each. table.py says which cause each is for."""
