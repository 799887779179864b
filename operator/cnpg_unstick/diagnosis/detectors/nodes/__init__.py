"""A node is the cause."""
