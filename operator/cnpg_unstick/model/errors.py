"""The error that is the user's to correct. It ends a command with the exit status for bad input."""


class InputError(Exception):
    """Names the file, option or object, and the cause."""
