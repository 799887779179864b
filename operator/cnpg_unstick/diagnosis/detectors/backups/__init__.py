"""The archive and the backups."""
