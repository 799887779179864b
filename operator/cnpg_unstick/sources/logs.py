"""Reads the tail of a log. Only what may be quoted is kept, and that is redacted."""

from cnpg_unstick.kube.api import Json
from cnpg_unstick.model.log import LogLine
from cnpg_unstick.model.text import excerpt
from cnpg_unstick.model.units import format_time
from cnpg_unstick.sources.fields import BadObjectError, Fields
from cnpg_unstick.sources.log_entries import entries_in, time_of

_KEPT_FOR_EACH_CLUSTER = 20


def operator_lines(text: str) -> dict[str, list[Json]]:
    """The last words of the Cluster controller, by `namespace/name`. A repeated one counts once."""
    found: dict[str, dict[tuple[str, str], Json]] = {}
    for entry in entries_in(text):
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
            "at": (at := time_of(entry)) and format_time(at, precise=True),
        }
    return {key: list(lines.values())[-_KEPT_FOR_EACH_CLUSTER:] for key, lines in found.items()}


def read_line(body: Json) -> LogLine:
    line = Fields(body, "log line")
    try:
        at = line.time("at")
    except BadObjectError:  # an earlier release saved whatever the log had there
        at = None
    return LogLine(excerpt(line.text("message"), 600), excerpt(line.text("detail"), 600), at)
