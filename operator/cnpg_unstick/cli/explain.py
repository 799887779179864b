"""`explain`."""

from pathlib import Path

import click

from cnpg_unstick.cli.exits import Exit
from cnpg_unstick.cli.options import Target
from cnpg_unstick.cli.output import FOR_PEOPLE, Whereabouts, print_document, verdict_as_json
from cnpg_unstick.cli.reports import NONE_FOUND, Report, exit_of, from_files
from cnpg_unstick.diagnosis.mismatches import spec_mismatches
from cnpg_unstick.model.shell import Shell
from cnpg_unstick.model.text import listed, printable
from cnpg_unstick.repair.actor import EXPLAINER


def explain(target: Target, output: str, save_to: Path | None) -> Exit:
    reports, place = (from_files(target), None) if target.is_of_files else _live(target, saving=bool(save_to))
    if output in FOR_PEOPLE:
        _show(reports, place, target.shell)
    else:
        print_document(output, place, clusters=[_as_json(report, target.shell) for report in reports])
    if save_to and reports:
        _save(save_to, reports)
    return exit_of(reports, target)


def _live(target: Target, *, saving: bool) -> tuple[list[Report], Whereabouts | None]:
    from cnpg_unstick.cli.connect import Connection, connected
    from cnpg_unstick.cli.survey import survey, thoroughly

    async def work(connection: Connection) -> tuple[list[Report], Whereabouts]:
        keep = (lambda report: report) if saving else Report.without_objects
        return await survey(connection, target, thoroughly, keep, EXPLAINER), connection.place

    return connected(target, work)


def _as_json(report: Report, shell: Shell) -> dict[str, object]:
    snapshot = report.snapshot
    return {
        **verdict_as_json(report.verdict, shell),
        "badAnnotations": snapshot.policy.problems if snapshot else [],
        "notAsInSpec": spec_mismatches(snapshot) if snapshot else [],
    }


def _show(reports: list[Report], place: Whereabouts | None, shell: Shell) -> None:
    from cnpg_unstick.cli.explanation import show_explanation
    from cnpg_unstick.cli.terminal import Screen

    screen = Screen(shell, place)
    for report in reports:
        if report is not reports[0]:
            screen.line()
        show_explanation(screen, report, live=place is not None)
    if not reports:
        click.echo(NONE_FOUND, err=True)


def _save(folder: Path, reports: list[Report]) -> None:
    from cnpg_unstick.saved.save import save

    read = [(report.bundle, report.snapshot) for report in reports if report.bundle and report.snapshot]
    if not read:
        click.echo("No bundle was saved, since no Cluster could be read.", err=True)
        return
    save(folder, read)
    click.echo(f"Saved a redacted bundle in {printable(str(folder))}.", err=True)
    if unread := [f"{r.verdict.namespace}/{r.verdict.name}" for r in reports if not r.bundle]:
        click.echo(f"It lacks {listed(unread)}, which could not be read.", err=True)
