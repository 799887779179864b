"""Reduces the tail of an instance's log to the few lines that are known, and so may be quoted."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from cnpg_unstick.cnpg.instance_log import WAL_SEGMENT, recognize
from cnpg_unstick.kube.api import Json
from cnpg_unstick.model.log import A_NEW_SPELL, InstanceLine, Sign
from cnpg_unstick.model.text import excerpt
from cnpg_unstick.model.units import format_time
from cnpg_unstick.sources.fields import BadObjectError, Fields
from cnpg_unstick.sources.log_entries import entries_in, time_of

_VARIANTS_KEPT, _MOST_LINES = 3, 40
# Until its logging collector runs, PostgreSQL writes plain text.
_EARLY = re.compile(r"\d{4}-[\d: .-]+\w* \[\d+\] (?:LOG|FATAL|PANIC): +(?P<message>.*)", re.DOTALL)
_SERVERS_OWN = ("postmaster", "startup", "walreceiver", "walwriter", "checkpointer", "archiver")
_QUOTE_ROWS = ("postgres", "pgaudit", "pg_restore", "pg_dump")
_PROGRAMS_OF_JOBS = ("initdb", "pg_dump", "pg_restore", "pg_upgrade", "pg_basebackup", "barman-cloud-restore")

Known = tuple[Sign, str, str]


def instance_lines(text: str) -> dict[str, list[Json]]:
    """By the instance or Job that wrote them, which each line names."""
    spells: dict[str, dict[Known, tuple[datetime, datetime]]] = defaultdict(dict)
    extent: dict[str, tuple[datetime, datetime]] = {}
    for source, at, known in _entries(text):
        extent[source] = extent.get(source, (at, at))[0], at
        if known:
            first, last = spells[source].pop(known, (at, at))
            spells[source][known] = first if at - last < A_NEW_SPELL else at, at
    return {
        source: [
            _as_json(source, known, *times)
            for known, times in {(Sign.EXTENT, "", ""): whole, **_latest(spells[source])}.items()
        ]
        for source, whole in extent.items()
    }


def _entries(text: str) -> Iterator[tuple[str, datetime, Known | None]]:
    for entry in entries_in(text):
        try:
            source, at = entry.text("logging_pod"), time_of(entry)
            if source and at:
                yield source, at, _known(entry)
        except BadObjectError:
            continue  # a log holds all sorts of lines


def _known(entry: Fields) -> Known | None:
    logger, message, record = entry.text("logger"), entry.text("msg"), entry["record"]
    if record:
        # A session or a worker runs the user's code, which can log any words at all.
        is_own = record.text("backend_type", "postmaster") in _SERVERS_OWN and not record.text("user_name")
        if logger == "postgres" and _found_the_disk_full(record):
            return Sign.NO_SPACE, "could not extend a file: No space left on device", ""
        if logger != "postgres" or not is_own:
            return None
        return recognize(record.text("message")[:2000], of_postgres=True)
    if early := _EARLY.match(message[:2000]):
        return recognize(early["message"], of_postgres=True)
    error = entry.text("error") or entry.text("err") or entry.text("apiServerErr")
    words = ": ".join(filter(None, (logger, message, error)))
    known = None if logger in _QUOTE_ROWS else recognize(words[:2000], of_postgres=False)
    if known and known[0] is Sign.FETCH_ANSWERED and WAL_SEGMENT.fullmatch(entry.text("walName")):
        return *known[:2], entry.text("walName")
    return known or ((Sign.WORKING, "", "") if logger.startswith(_PROGRAMS_OF_JOBS) else None)


def _found_the_disk_full(record: Fields) -> bool:
    """Only sessions and workers extend tables. A temporary file that is too large frees its space at once."""
    is_raised = "RAISE" in record.text("context")
    return (
        record.text("sql_state_code") == "53100"
        and "pgsql_tmp" not in record.text("message")
        and not is_raised
    )


def _latest(spells: dict[Known, tuple[datetime, datetime]]) -> dict[Known, tuple[datetime, datetime]]:
    """A line that holds a position comes in endless variants."""
    variants = defaultdict(list)
    for known in spells:
        variants[known[0], *known[1].split()[:2]].append(known)
    kept = {known for alike in variants.values() for known in alike[-_VARIANTS_KEPT:]}
    return dict([(known, times) for known, times in spells.items() if known in kept][-_MOST_LINES:])


def _as_json(source: str, known: Known, first_at: datetime, at: datetime) -> Json:
    sign, text, subject = known
    times = {"firstAt": format_time(first_at, precise=True), "at": format_time(at, precise=True)}
    return {"source": source, "sign": sign.value, "text": text, "subject": subject, **times}


def read_instance_lines(bodies: list[Json]) -> tuple[InstanceLine, ...]:
    """Oldest first. A sign that a later release wrote is passed over."""
    lines = (
        InstanceLine(
            source=line.text("source"),
            sign=Sign(line.text("sign")),
            text=excerpt(line.text("text")),
            subject=excerpt(line.text("subject")),
            at=at,
            first_at=line.time("firstAt") or at,
        )
        for line in (Fields(body, "log line") for body in bodies)
        if line.text("sign") in tuple(Sign) and (at := line.time("at"))
    )
    return tuple(sorted(lines, key=lambda line: line.at))
