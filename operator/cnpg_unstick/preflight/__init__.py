"""What a rollout or an operator upgrade would do to a Cluster. Pure."""
