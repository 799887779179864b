"""The pod annotation that has the operator discard an instance and clone it anew, and our own note beside it."""

from contextlib import suppress
from datetime import datetime

from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.policy import PREFIX
from cnpg_unstick.model.units import format_time, parse_time

MARK = "alpha.cnpg.io/unrecoverable"
NOTE = PREFIX + "rebuild"  # it tells our mark from the owner's, with or without the repair record

_MARKED = "marked "
_TRUE = ("1", "t", "T", "true", "True", "TRUE")  # as Go reads a boolean


def is_marked(pod: Instance) -> bool:
    return pod.annotations.get(MARK) in _TRUE


def marked_by_us_at(pod: Instance) -> datetime | None:
    note = pod.annotations.get(NOTE, "")
    if is_marked(pod) and note.startswith(_MARKED):
        with suppress(ValueError):
            return parse_time(note.removeprefix(_MARKED))
    return None


def marking(now: datetime) -> dict[str, str | None]:
    return {MARK: "true", NOTE: _MARKED + format_time(now)}


def taking_back(now: datetime) -> dict[str, str | None]:
    return {MARK: None, NOTE: f"taken back {format_time(now)}"}
