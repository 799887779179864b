"""`preflight`."""

from collections import Counter
from typing import TYPE_CHECKING, Any

import click

from cnpg_unstick.cli.exits import CommandError, Exit
from cnpg_unstick.cli.options import Target
from cnpg_unstick.cli.output import FOR_PEOPLE, Place, diff_as_json, objections_as_json, print_document
from cnpg_unstick.cli.reports import NONE_FOUND, Report, from_files
from cnpg_unstick.cli.terminal import Screen, text
from cnpg_unstick.cnpg.releases import Version, parse_version, release_of
from cnpg_unstick.model.needs import TryReplacement
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.preflight.foresee import Forecast, Outlook, foresee, nearest_safe, unforeseeable

if TYPE_CHECKING:
    from cnpg_unstick.execution.evaluate import Evaluator

_STYLES = {Outlook.WILL_STALL: "bold red", Outlook.UNKNOWN: "bold magenta", Outlook.SAFE: "green"}


def preflight(target: Target, to: str, from_: str | None, output: str) -> Exit:
    version, running = _version(to, "--to"), _version(from_, "--from") if from_ else None
    reports, place = (from_files(target), None) if target.files else _live(target)
    forecasts = sorted(
        (
            foresee(r.snapshot, r.verdict, version, running)
            if r.snapshot
            else unforeseeable(r.verdict, r.verdict.message)
            for r in reports
        ),
        key=lambda forecast: (list(Outlook).index(forecast.outlook), forecast.namespace, forecast.name),
    )
    safe = nearest_safe(version, forecasts)
    if output in FOR_PEOPLE:
        if place:
            Screen().line(text(place, "dim"))
        _show(forecasts, version, safe)
    else:
        print_document(
            output,
            place,
            to=str(version),
            nearestSafeVersion=safe and str(safe),
            clusters=list(map(_as_json, forecasts)),
        )
    outlooks = {forecast.outlook for forecast in forecasts}
    if Outlook.WILL_STALL in outlooks:
        return Exit.STALLED
    return Exit.CANNOT_TELL if Outlook.UNKNOWN in outlooks or not release_of(version) else Exit.FINE


def _version(given: str, option: str) -> Version:
    if version := parse_version(given):
        return version
    hint = "not a release such as 1.27.0 or v1.27.0, nor an image with such a tag"
    raise click.BadParameter(f"{given!r} is {hint}", param_hint=option)


def _live(target: Target) -> tuple[list[Report], Place | None]:
    from cnpg_unstick.cli.survey import survey_live

    reports, connection = survey_live(target, _try_one_replacement)
    if not reports and (
        target.selector or not target.all_namespaces
    ):  # a typo must not open an upgrade's gate
        where = "any namespace" if target.all_namespaces else f"the namespace {connection.namespace}"
        which = f" with the labels {target.selector}" if target.selector else ""
        raise CommandError(
            Exit.BAD_INPUT,
            f"There is no Cluster{which} in {where}, so nothing was checked. {connection.place}.",
        )
    return reports, connection.place


async def _try_one_replacement(evaluator: "Evaluator") -> None:
    await evaluator.evaluate()
    for pod in (evaluator.snapshot.standbys or evaluator.snapshot.instances)[-1:]:
        await evaluator.read([TryReplacement(pod.name)])
        if evaluator.snapshot.admission[pod.name].accepted is False:
            await evaluator.read([Subject.WEBHOOKS])


def _as_json(forecast: Forecast) -> dict[str, Any]:
    return {
        "namespace": forecast.namespace,
        "name": forecast.name,
        "verdict": forecast.outlook,
        "reason": forecast.reason,
        "message": forecast.message,
        "managers": [str(version) for version in forecast.managers],
        "diff": diff_as_json(forecast.diff),
        "waysRound": forecast.ways_round,
        "repairBlockedBy": objections_as_json(forecast.repair_blocked_by),
        "notes": forecast.notes,
    }


def _show(forecasts: list[Forecast], to: Version, safe: Version | None) -> None:
    if not forecasts:
        click.echo(NONE_FOUND, err=True)
        return
    screen = Screen()
    for forecast in forecasts:
        title = f"{forecast.outlook}: {forecast.reason}" if forecast.reason else forecast.outlook
        screen.line(
            text(f"{forecast.namespace}/{forecast.name}  ", "bold"), text(title, _STYLES[forecast.outlook])
        )
        screen.say(forecast.message, indent=2)
        for number, way in enumerate(forecast.ways_round, 1):
            screen.say(way, indent=2, label=f"{number}. ")
        for note in (*(f"{o.guard}: " + o.message for o in forecast.repair_blocked_by), *forecast.notes):
            screen.say(note, indent=2, label="- ")
        screen.line()
    counts = ", ".join(
        f"{count} {outlook}" for outlook, count in Counter(f.outlook for f in forecasts).items()
    )
    advice = (
        f" The nearest version under which no Cluster can split is {safe}." if safe not in (None, to) else ""
    )
    screen.say(f"To {to}: {counts}.{advice}", style="bold")
