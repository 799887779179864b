"""`preflight`."""

from collections import Counter
from typing import TYPE_CHECKING, Any

import click

from cnpg_unstick.cli.exits import CommandError, Exit
from cnpg_unstick.cli.options import Target
from cnpg_unstick.cli.output import FOR_PEOPLE, Whereabouts, diff_as_json, objections_as_json, print_document
from cnpg_unstick.cli.reports import NONE_FOUND, Report, from_files
from cnpg_unstick.cli.terminal import Screen, text
from cnpg_unstick.cnpg.releases import Version, parse_version, release_of
from cnpg_unstick.model.needs import TryReplacement
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.preflight.predict import Outlook, Prediction, nearest_safe, predict, unforeseeable

if TYPE_CHECKING:
    from cnpg_unstick.execution.evaluate import Evaluator

_STYLES = {Outlook.WILL_STALL: "bold red", Outlook.UNKNOWN: "bold magenta", Outlook.SAFE: "green"}


def preflight(target: Target, to: str, from_: str | None, output: str) -> Exit:
    version, running = _version(to, "--to"), _version(from_, "--from") if from_ else None
    reports, place = (from_files(target), None) if target.files else _live(target)
    forecasts = sorted(
        (
            predict(r.snapshot, r.verdict, version, running)
            if r.snapshot
            else unforeseeable(r.verdict, r.verdict.message)
            for r in reports
        ),
        key=lambda prediction: (
            list(Outlook).index(prediction.outlook),
            prediction.namespace,
            prediction.name,
        ),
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
    outlooks = {prediction.outlook for prediction in forecasts}
    if Outlook.WILL_STALL in outlooks:
        return Exit.STALLED
    return Exit.CANNOT_TELL if Outlook.UNKNOWN in outlooks or not release_of(version) else Exit.FINE


def _version(given: str, option: str) -> Version:
    if version := parse_version(given):
        return version
    hint = "not a release such as 1.27.0 or v1.27.0, nor an image with such a tag"
    raise click.BadParameter(f"{given!r} is {hint}", param_hint=option)


def _live(target: Target) -> tuple[list[Report], Whereabouts | None]:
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


def _as_json(prediction: Prediction) -> dict[str, Any]:
    return {
        "namespace": prediction.namespace,
        "name": prediction.name,
        "verdict": prediction.outlook,
        "reason": prediction.reason,
        "message": prediction.message,
        "managers": [str(version) for version in prediction.managers],
        "diff": diff_as_json(prediction.diff),
        "waysRound": prediction.ways_round,
        "repairBlockedBy": objections_as_json(prediction.repair_blocked_by),
        "notes": prediction.notes,
    }


def _show(forecasts: list[Prediction], to: Version, safe: Version | None) -> None:
    if not forecasts:
        click.echo(NONE_FOUND, err=True)
        return
    screen = Screen()
    for prediction in forecasts:
        title = f"{prediction.outlook}: {prediction.reason}" if prediction.reason else prediction.outlook
        screen.line(
            text(f"{prediction.namespace}/{prediction.name}  ", "bold"),
            text(title, _STYLES[prediction.outlook]),
        )
        screen.say(prediction.message, indent=2)
        for number, way in enumerate(prediction.ways_round, 1):
            screen.say(way, indent=2, label=f"{number}. ")
        for note in (*(f"{o.guard}: " + o.message for o in prediction.repair_blocked_by), *prediction.notes):
            screen.say(note, indent=2, label="- ")
        screen.line()
    counts = ", ".join(
        f"{count} {outlook}" for outlook, count in Counter(f.outlook for f in forecasts).items()
    )
    advice = (
        f" The nearest version under which no Cluster can split is {safe}." if safe not in (None, to) else ""
    )
    screen.say(f"To {to}: {counts}.{advice}", style="bold")
