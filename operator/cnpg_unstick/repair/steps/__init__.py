"""The kinds of step, one module each. table.py leads from a Step to its kind."""
