"""A Job does not finish."""
