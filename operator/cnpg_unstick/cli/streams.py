"""Output that may be lost, for work that must go on when nobody reads it."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TextIO


class _Forgiving:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._attempt(lambda: self._stream.write(text))
        return len(text)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    def _attempt(self, call: Callable[[], object]) -> None:
        try:
            call()
        except OSError:  # or else Python's last flush would fail too, and change the exit status
            with open(os.devnull, "w") as nowhere:  # noqa: PTH123
                os.dup2(nowhere.fileno(), self._stream.fileno())


@contextmanager
def output_may_be_lost() -> Iterator[None]:
    """A closed pipe, a full disk or a terminal that went away then swallows what is printed."""
    streams = sys.stdout, sys.stderr
    sys.stdout, sys.stderr = (stream and _Forgiving(stream) for stream in streams)
    try:
        yield
    finally:
        sys.stdout, sys.stderr = streams
