"""A rollout does not end."""
