"""A pod is missing or not ready."""
