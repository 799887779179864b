"""`explain`."""

from pathlib import Path

import click

from cnpg_unstick.cli.exits import CommandError, Exit, exit_for
from cnpg_unstick.cli.options import Target
from cnpg_unstick.cli.output import print_document, verdict_as_json
from cnpg_unstick.cli.reports import NONE_FOUND, Report, from_files
from cnpg_unstick.diagnosis.mismatches import spec_mismatches
from cnpg_unstick.model.text import printable
from cnpg_unstick.saved.limits import InputError


def explain(target: Target, output: str, save_to: Path | None) -> Exit:
    reports = from_files(target) if target.files else _live(target)
    if output == "text":
        _show(reports, live=not target.files)
    else:
        print_document(output, clusters=[_as_json(report) for report in reports])
    if save_to and reports:
        _save(save_to, reports)
    return exit_for(report.verdict.state for report in reports)


def _live(target: Target) -> list[Report]:
    from cnpg_unstick.cli.connect import connected
    from cnpg_unstick.cli.survey import survey, thoroughly

    return connected(target, lambda connection: survey(connection, target, thoroughly))


def _as_json(report: Report) -> dict[str, object]:
    snapshot = report.snapshot
    return {
        **verdict_as_json(report.verdict),
        "badAnnotations": snapshot.policy.problems if snapshot else [],
        "notAsInSpec": spec_mismatches(snapshot) if snapshot else [],
    }


def _show(reports: list[Report], *, live: bool) -> None:
    from cnpg_unstick.cli.explanation import show_explanation
    from cnpg_unstick.cli.terminal import Screen

    screen = Screen()
    for report in reports:
        if report is not reports[0]:
            screen.line()
        show_explanation(screen, report, live=live)
    if not reports:
        click.echo(NONE_FOUND, err=True)


def _save(folder: Path, reports: list[Report]) -> None:
    from cnpg_unstick.saved.save import save

    try:
        save(
            folder,
            [(report.bundle, report.snapshot) for report in reports if report.bundle and report.snapshot],
        )
    except InputError as error:
        raise CommandError(Exit.BAD_INPUT, str(error)) from error
    click.echo(f"Saved a redacted bundle in {printable(str(folder))}.", err=True)
