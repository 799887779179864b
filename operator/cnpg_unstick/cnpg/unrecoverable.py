"""The pod annotation that has the operator discard an instance and clone it anew, and our own note beside it."""

from contextlib import suppress
from datetime import datetime

from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.policy import PREFIX
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.units import format_time, parse_time

MARK = "alpha.cnpg.io/unrecoverable"
NOTE = PREFIX + "rebuild"  # it tells our mark from the owner's, with or without the repair record

_MARKED, _IGNORED = "marked ", "taken back, as it had no effect, "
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


def is_overdue(pod: Instance, snapshot: Snapshot) -> bool:
    """The mark is ours, and an operator that was free would have acted on it by now."""
    marked_at = marked_by_us_at(pod)
    return marked_at is not None and snapshot.now >= marked_at + snapshot.timings.mark_lifetime


def taking_back(now: datetime, *, overdue: bool = False) -> dict[str, str | None]:
    return {MARK: None, NOTE: (_IGNORED if overdue else "taken back ") + format_time(now)}


def was_ignored(pod: Instance) -> bool:
    return pod.annotations.get(NOTE, "").startswith(_IGNORED)
