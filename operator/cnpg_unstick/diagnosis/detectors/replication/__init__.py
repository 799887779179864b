"""A standby does not follow the primary."""
