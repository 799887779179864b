"""What a drain of some nodes would do to a Cluster."""
