"""The primary is not settled, or runs with a fault."""
