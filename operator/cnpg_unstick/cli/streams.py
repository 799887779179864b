"""Output that cannot be written must not end the work, and a reader who leaves does not change its result."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from cnpg_unstick.cli.exits import CannotTellError


class _Forgiving:
    def __init__(self, stream: IO[Any], errors: list[OSError]) -> None:
        # When nested, only the innermost learns of an error.
        self._stream: IO[Any] = getattr(stream, "_stream", stream)
        self.errors = errors

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._stream, name)
        return _Forgiving(found, self.errors) if name == "buffer" else found  # click may write there

    def write(self, text: str) -> int:
        self._attempt(lambda: self._stream.write(text))
        return len(text)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    def _attempt(self, call: Callable[[], object]) -> None:
        try:
            call()
        except OSError as error:
            self.errors.append(error)
            # Or else Python's last flush would fail too, and change the exit status.
            with open(os.devnull, "w") as nowhere:  # noqa: PTH123
                os.dup2(nowhere.fileno(), self._stream.fileno())


@contextmanager
def output_may_be_lost() -> Iterator[list[OSError]]:
    """A closed pipe, a full disk or a terminal that went away then swallows what is printed."""
    stdout, stderr = sys.stdout, sys.stderr
    errors_of_stdout: list[OSError] = []
    sys.stdout = stdout and _Forgiving(stdout, errors_of_stdout)
    sys.stderr = stderr and _Forgiving(stderr, [])
    try:
        yield errors_of_stdout
    finally:
        sys.stdout, sys.stderr = stdout, stderr


@contextmanager
def reader_may_leave() -> Iterator[None]:
    """A closed pipe is the reader's choice. A full disk is an error, since somebody counts on that file."""
    with output_may_be_lost() as errors:
        yield
    if errors and not isinstance(errors[0], BrokenPipeError):
        raise CannotTellError(f"Cannot write the output: {errors[0].strerror}.")


def output_is_lost() -> bool:
    return isinstance(sys.stdout, _Forgiving) and bool(sys.stdout.errors)
