"""Reads the tail of a log. Only what may be quoted is kept, and that is redacted."""

import json
from collections.abc import Iterator

from cnpg_unstick.kube.api import Json
from cnpg_unstick.model.log import LogLine
from cnpg_unstick.model.text import excerpt
from cnpg_unstick.sources.fields import BadObjectError, Fields

_KEPT_FOR_EACH_CLUSTER = 20


def _entries(text: str) -> Iterator[Fields]:
    """A log holds all sorts of lines, and `kubectl logs` may put a prefix before each."""
    for line in text.splitlines():
        try:
            entry = json.loads(line[line.index("{") :])
        except (ValueError, RecursionError):
            continue
        yield Fields(entry, "log")


def operator_lines(text: str) -> dict[str, list[Json]]:
    """The last words of the Cluster controller, by `namespace/name`. A repeated one counts once."""
    found: dict[str, dict[tuple[str, str], Json]] = {}
    for entry in _entries(text):
        try:
            if entry.text("controller") != "cluster":
                continue
            key = f"{entry.text('namespace')}/{entry.text('name')}"
            message = excerpt(entry.text("msg"), 200)
            detail = excerpt(entry["hookResult"].text("identifier") or entry.text("error"), 600)
        except BadObjectError:
            continue
        lines = found.setdefault(key, {})
        lines.pop((message, detail), None)
        lines[message, detail] = {
            "message": message,
            "detail": detail,
            "at": excerpt(str(entry.data.get("ts")), 40),
        }
    return {key: list(lines.values())[-_KEPT_FOR_EACH_CLUSTER:] for key, lines in found.items()}


def read_line(body: Json) -> LogLine:
    line = Fields(body, "log line")
    try:
        at = line.time("at")
    except BadObjectError:  # older releases count seconds
        at = None
    return LogLine(excerpt(line.text("message"), 600), excerpt(line.text("detail"), 600), at)
