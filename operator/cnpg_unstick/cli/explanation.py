"""One Cluster on one screen."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from rich.text import Text

from cnpg_unstick.cli.reports import Report
from cnpg_unstick.cli.terminal import STYLES, Screen, age, text
from cnpg_unstick.cnpg.operator import manager_version
from cnpg_unstick.cnpg.outdated import why_outdated
from cnpg_unstick.cnpg.releases import caveat_of
from cnpg_unstick.diagnosis.mismatches import spec_mismatches
from cnpg_unstick.model.check import Result
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.units import format_size, format_time
from cnpg_unstick.model.verdict import Difference, Impact, Kind, Objection, Repairing, State, Verdict

_HEADERS = ("INSTANCE", "ROLE", "POD", "MANAGER", "HASH", "REPLICATION", "NOTES")
_HURTS = {Impact.DOWN: "bold white on red", Impact.DEGRADED: "bold yellow"}
_RESULTS = {Result.FAIL: "red", Result.UNKNOWN: "magenta", Result.SKIPPED: "dim"}
_SAYS_MORE_THAN_THE_GUARDS = (
    Repairing.REPLACING_INSTANCE,
    Repairing.SWITCHING_OVER,
    Repairing.GROWING_VOLUME,
    Repairing.NO_SAFE_REPAIR,
)


def show_explanation(screen: Screen, report: Report, *, live: bool) -> None:
    verdict = report.verdict
    show_diagnosis(screen, report)
    show_plan(screen, verdict)
    if verdict.repairing in _SAYS_MORE_THAN_THE_GUARDS:
        screen.section("Repair", [verdict.repair_message])
    show_objections(screen, "Held back by", verdict.blocked_by)
    if live:
        show_objections(screen, "Could not be checked", verdict.unchecked)
    elif verdict.unchecked:
        screen.line()
        screen.say(
            f"The files cannot answer: {listed(objection.guard for objection in verdict.unchecked)}.",
            style="dim",
        )
    if report.snapshot and not verdict.plan:
        screen.section("Bad annotations, which stop any repair", report.snapshot.policy.problems)
    if report.snapshot:
        screen.section("Not as in the spec", spec_mismatches(report.snapshot))
    if verdict.advice:
        screen.section("Next", [verdict.advice])


def show_diagnosis(screen: Screen, report: Report) -> None:
    verdict = report.verdict
    title = f"{verdict.state}: {verdict.reason}" if verdict.reason else verdict.state
    lasted = age(verdict.since, report.now) if verdict.state is State.STALLED else ""
    details = ", ".join(filter(None, (verdict.confidence, lasted and f"for {lasted}")))
    screen.line(
        text(f"{verdict.namespace}/{verdict.name}  ", "bold"),
        *([text(f"{verdict.impact}  ", _HURTS[verdict.impact])] if verdict.impact in _HURTS else []),
        text(title, STYLES[verdict.state]),
        text(f" ({details})" if details else ""),
    )
    screen.say(verdict.message)
    for item in verdict.evidence:
        screen.say(item, label="- ")
    for finding in (*verdict.other_troubles, *verdict.risks):
        label = "Risk" if finding.kind is Kind.RISK else "Also"
        screen.line()
        screen.line(
            text(f"{label}: {finding.reason}", "yellow"),
            text(f" ({finding.subject.kind} {finding.subject.name})"),
        )
        screen.say(finding.message)
        for item in finding.evidence:
            screen.say(item, label="- ")
    if verdict.unknown_release:
        screen.line()
        screen.say(caveat_of(verdict.unknown_release), style="dim")
    _show_checks(screen, verdict)
    if window := verdict.recovery_window:
        wal = f" to at least {format_time(window.restorable_to)}" if window.restorable_to else ""
        screen.say(
            f"from {format_time(window.first_backup)}{wal}; last backup {age(window.last_backup, report.now)} ago. "
            "No restore was tried.",
            label=f"{'recovery':9}",
        )
    if report.snapshot and report.snapshot.instances:
        screen.line()
        screen.table(_HEADERS, _rows(report.snapshot), wraps=("INSTANCE", "NOTES"))
    show_diff(screen, verdict.diff)


def _show_checks(screen: Screen, verdict: Verdict) -> None:
    """Those that pass share a line, so that the others stand out."""
    if verdict.checks:
        screen.line()
    passing = [name for name, check in verdict.checks.items() if check.result is Result.PASS]
    if passing:
        screen.say(", ".join(passing), label=f"{Result.PASS:9}", style="green")
    for name, check in verdict.checks.items():
        if check.result is not Result.PASS:
            screen.say(f"{name}: {check.message}", label=f"{check.result:9}", style=_RESULTS[check.result])


def show_diff(screen: Screen, diff: Sequence[Difference]) -> None:
    if diff:
        screen.heading("Settings that differ")
    for difference in diff:
        screen.say(difference.setting, indent=2)
        holders = defaultdict(list)
        for holder, value in difference.values.items():
            holders["(not set)" if value is None else value].append(holder)
        width = max(len(", ".join(names)) for names in holders.values())
        for value, names in holders.items():
            screen.line(text(f"    {', '.join(names):{width}}  "), text(value, "yellow"))


def show_plan(screen: Screen, verdict: Verdict) -> None:
    if verdict.plan:
        screen.heading("Plan")
    for number, step in enumerate(verdict.plan, 1):
        screen.say(str(step), indent=2, label=f"{number}. ")
    if verdict.afterwards:
        screen.say(verdict.afterwards, indent=2)


def show_objections(screen: Screen, title: str, objections: Sequence[Objection]) -> None:
    screen.section(title, [f"{each.guard} (step {each.step + 1}): {each.message}" for each in objections])


def _rows(snapshot: Snapshot) -> Iterator[Sequence[Text]]:
    for pod in snapshot.instances:
        state = "terminating" if pod.terminating else "ready" if pod.ready else "not ready"
        yield (
            text(pod.name),
            text("primary" if pod is snapshot.primary else "standby"),
            text(state, "" if pod.up else "red"),
            text(manager_version(pod) or "?"),
            text(pod.config_hash[:8] or "?"),
            text(_replication(snapshot, pod)),
            text(", ".join(_notes(snapshot, pod)), "yellow"),
        )
    for name in snapshot.missing:
        yield text(name), text(""), text("missing", "red")


def _replication(snapshot: Snapshot, pod: Instance) -> str:
    if pod is snapshot.primary or snapshot.cluster.is_replica:
        return ""
    link = snapshot.replication(pod)
    if link is None or not link.streaming:
        return "not streaming" if snapshot.primary and snapshot.primary.status else "?"
    lag = snapshot.lag(pod)
    return f"{'sync' if link.synchronous else 'async'}, lag {'?' if lag is None else format_size(lag)}"


def _notes(snapshot: Snapshot, pod: Instance) -> Iterable[str]:
    notes = {
        "outdated": why_outdated(snapshot, pod),
        "fenced": snapshot.cluster.is_fenced(pod.name),
        "no answer": pod.up and pod.status_error,
        "restart pending": pod.status and pod.status.pending_restart,
        "replay paused": pod.status and pod.status.replay_paused,
    }
    return (note for note, applies in notes.items() if applies)
