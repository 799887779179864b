"""A volume is full, or a PVC holds the operator up."""
