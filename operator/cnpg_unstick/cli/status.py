"""`status`."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click
from rich.text import Text

from cnpg_unstick.cli.exits import Exit
from cnpg_unstick.cli.options import Target
from cnpg_unstick.cli.output import FOR_PEOPLE, Whereabouts, print_document, verdict_as_json
from cnpg_unstick.cli.reports import NONE_FOUND, Report, exit_of, from_files
from cnpg_unstick.cli.streams import output_is_lost
from cnpg_unstick.cli.terminal import STYLES, Screen, age, text
from cnpg_unstick.cnpg.releases import caveat_of
from cnpg_unstick.model.advice import Vetted, advise
from cnpg_unstick.model.commands import ask_us
from cnpg_unstick.model.shell import Shell
from cnpg_unstick.model.text import listed, printable
from cnpg_unstick.model.verdict import Confidence, Impact, Reason, State

if TYPE_CHECKING:
    from cnpg_unstick.cli.connect import Connection

_IMPACT_STYLES = {Impact.DOWN: "bold red", Impact.DEGRADED: "yellow"}  # the worst first
_HEADERS = ("IMPACT", "NAMESPACE", "NAME", "READY", "STATE", "REASON", "FOR")


def status(target: Target, output: str, *, watch: bool) -> Exit:
    if target.is_of_files and watch:
        raise click.UsageError("--watch needs a live cluster, not -f or -k.")
    if target.is_of_files:
        return _show(from_files(target), target, output, None)
    from cnpg_unstick.cli.connect import connected

    return connected(target, lambda connection: _live(connection, target, output, watch))


async def _live(connection: "Connection", target: Target, output: str, watch: bool) -> Exit:
    import asyncio

    from cnpg_unstick.cli.connect import describe
    from cnpg_unstick.cli.survey import survey_sparingly
    from cnpg_unstick.kube.api import ApiError

    if output in FOR_PEOPLE:
        click.echo(connection.place, err=True)  # so that a pipe gets the table's header first
    reports = await survey_sparingly(connection, target)
    result = _show(reports, target, output, connection.place)
    try:
        while watch and not output_is_lost():
            await asyncio.sleep(target.timings.status_refresh_seconds)
            shown = set(map(_gist, reports))
            try:
                reports = await survey_sparingly(connection, target)
            except ApiError as error:
                click.echo(describe(error), err=True)
                result = Exit.CANNOT_TELL if result is Exit.FINE else result
                continue
            result = exit_of(reports, target)
            if changed := [report for report in reports if _gist(report) not in shown]:
                _show(changed, target, output, connection.place, summary=False)
    except asyncio.CancelledError:
        pass  # Ctrl-C is how a watch ends
    return result


def _gist(report: Report) -> object:
    """What its row shows, but for the age."""
    verdict, reasons = report.verdict, tuple(finding.reason for finding in report.verdict.findings)
    return report.rank, report.ready, verdict.reason, verdict.impact, reasons


def _show(
    reports: Sequence[Report], target: Target, output: str, place: Whereabouts | None, *, summary: bool = True
) -> Exit:
    if output not in FOR_PEOPLE:
        print_document(output, place, clusters=[_as_json(report, target.shell) for report in reports])
    elif not reports:
        click.echo(NONE_FOUND, err=True)
    else:
        screen, reports = Screen(target.shell), sorted(reports, key=_rank_of_impact)
        if output == "wide":
            screen.table((*_HEADERS, "BACKUP", "REPAIR", "MESSAGE"), map(_wide_row, reports), fit=False)
        else:
            screen.table(_HEADERS, map(_row, reports))
        if summary:
            _name_lost_nodes(screen, reports)
            _summarize(screen, reports)
            _admit_gaps(reports)
            _say_once(reports)
    return exit_of(reports, target)


def _not_looked_at(report: Report) -> tuple[str, ...]:
    """Of a healthy Cluster, where `explain` might still find trouble."""
    has_logs = report.snapshot is not None and report.snapshot.instance_logs is not None
    if report.verdict.state is not State.HEALTHY or has_logs:
        return report.not_looked_at
    return (*report.not_looked_at, "the primary's log")


def _as_json(report: Report, shell: Shell) -> dict[str, object]:
    return {**verdict_as_json(report.verdict, shell), "notLookedAt": _not_looked_at(report)}


def _admit_gaps(reports: Sequence[Report]) -> None:
    healthy = (report for report in reports if report.verdict.state is State.HEALTHY)
    for gaps, count in Counter(filter(None, map(_not_looked_at, healthy))).items():
        clusters = f"{count} healthy Cluster{'s' * (count > 1)}"
        click.echo(f"Not looked at, for {clusters}: {listed(gaps)}.", err=True)


def _say_once(reports: Sequence[Report]) -> None:
    """What is true of an operator, and so of all its Clusters."""
    verdicts = [report.verdict for report in reports]
    outages = (v.message for v in verdicts if v.reason is Reason.OPERATOR_UNAVAILABLE)
    for outage in dict.fromkeys(outages):
        click.echo(printable(f"{outage} None of its Clusters can fail over meanwhile."), err=True)
    for version in sorted({v.unknown_release for v in verdicts if v.unknown_release}):
        click.echo(caveat_of(version), err=True)


def _rank_of_impact(report: Report) -> int:
    ranks: list[Impact | None] = list(_IMPACT_STYLES)
    return ranks.index(report.verdict.impact) if report.verdict.impact in ranks else len(ranks)


def _row(report: Report) -> list[Text]:
    verdict = report.verdict
    doubt = "?" if verdict.reason and verdict.confidence is Confidence.LIKELY else ""
    reasons = (
        f"{verdict.reason or ''}{doubt}",
        *dict.fromkeys(f.reason for f in verdict.other_troubles if f.reason is not verdict.reason),
        *dict.fromkeys(f"risk:{risk.reason}" for risk in verdict.risks),
    )
    return [
        text(verdict.impact, _IMPACT_STYLES.get(verdict.impact, "")) if verdict.impact else text("-"),
        text(verdict.namespace),
        text(verdict.name),
        text(report.ready),
        text(verdict.state, STYLES[verdict.state]),
        text(",".join(filter(None, reasons))),
        text(age(verdict.since, report.now)),
    ]


def _wide_row(report: Report) -> list[Text]:
    window = report.verdict.recovery_window
    backup = text(age(window.last_backup, report.now) if window else "-")
    return [*_row(report), backup, text(report.verdict.repairing or ""), text(report.verdict.message)]


def _name_lost_nodes(screen: Screen, reports: Sequence[Report]) -> None:
    """Each once, however many Clusters it touches."""
    touched = defaultdict(list)
    for verdict in (report.verdict for report in reports):
        for node in verdict.lost_nodes:
            impact = f" ({verdict.impact})" if verdict.impact else ""
            touched[node].append(f"{verdict.namespace}/{verdict.name}{impact}")
    if touched:
        screen.line()
    for node, clusters in touched.items():
        screen.say(f"Node {node} is lost, and holds up {listed(clusters)}.")


def _summarize(screen: Screen, reports: Sequence[Report]) -> None:
    worst = next((r for r in reports if r.verdict.state in (State.STALLED, State.UNKNOWN)), None)
    if worst is None:
        return
    counts = ", ".join(
        f"{n} {state.lower()}" for state, n in Counter(r.verdict.state for r in reports).items()
    )
    explain = advise(f"{counts}. For the cause.", ask_us("explain", worst.verdict.name))
    screen.line()
    screen.say(
        Vetted.of_reads(worst.verdict.namespace, explain)
        if worst.snapshot
        else f"{counts}. {worst.verdict.message}"
    )
