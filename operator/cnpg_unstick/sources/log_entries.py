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
_ENTRY_START = re.compile(r'^[^{\n]*\{"|^\{$', re.MULTILINE)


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
    """Whether nearly every entry is whole, and says what happened and when. A tail may cut one."""
    entries = [entry for entry in entries_in(text) if "msg" in entry and time_of(entry)]
    lost = len(_ENTRY_START.findall(text)) - len(entries)
    names_its_writer = any(entry.data.keys() & {"logging_pod", "controller", "logger"} for entry in entries)
    return names_its_writer and lost <= 1 + len(entries) // 20
