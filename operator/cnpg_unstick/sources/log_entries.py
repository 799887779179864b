"""Finds the JSON entries in the text of a CloudNativePG log."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

from cnpg_unstick.model.units import parse_time
from cnpg_unstick.sources.fields import Fields

# Over several lines, as jq prints it. Or on one, after any prefix that `kubectl logs` puts there.
_ENTRY = re.compile(r"^([ \t]{0,8})\{ *\n(?:\1[ \t].*\n|\n)*+\1\}|\{.*", re.MULTILINE)


def entries_in(text: str) -> Iterator[Fields]:
    for found in _ENTRY.finditer(text):
        try:
            entry = json.loads(found[0])
        except (ValueError, RecursionError):
            continue  # a log holds all sorts of lines
        yield Fields(entry, "log")


def time_of(entry: Fields) -> datetime | None:
    """The operator's --log-field-timestamp gives `ts` any name, but it stays the first time in the entry."""
    stated = entry.data.get("ts")
    with suppress(ValueError, OverflowError, OSError):
        if isinstance(stated, int | float):  # older releases count seconds
            return datetime.fromtimestamp(stated, UTC)
    for value in (stated, *entry.data.values()):
        with suppress(ValueError):
            if isinstance(value, str):
                return parse_time(value)
    return None


def is_readable(text: str) -> bool:
    """Whether any entry says what happened, when, and who wrote it."""
    return any(
        "msg" in entry and entry.keys() & {"logging_pod", "controller", "logger"} and time_of(entry)
        for entry in entries_in(text)
    )
