"""Exit statuses, and the error that ends a command without an answer."""

from collections.abc import Iterable
from enum import IntEnum

from cnpg_unstick.model.verdict import State


class Exit(IntEnum):
    FINE = 0
    STALLED = 1  # or will stall, or a repair was refused or failed
    BAD_INPUT = 2
    CANNOT_TELL = 3


class CannotTellError(Exception):
    """Ends a command, through no fault of its input."""


def exit_for(states: Iterable[State]) -> Exit:
    seen = set(states)
    return Exit.STALLED if State.STALLED in seen else Exit.CANNOT_TELL if State.UNKNOWN in seen else Exit.FINE
