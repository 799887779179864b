"""`preflight`."""

from collections import Counter
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from cnpg_unstick.cli.exits import CommandError, Exit
from cnpg_unstick.cli.options import Target
from cnpg_unstick.cli.output import (
    FOR_PEOPLE,
    Whereabouts,
    commands_as_json,
    diff_as_json,
    objections_as_json,
    print_document,
)
from cnpg_unstick.cli.reports import NONE_FOUND, Report, from_files
from cnpg_unstick.cli.terminal import Screen, text
from cnpg_unstick.cnpg.releases import Version, judged_as, parse_version
from cnpg_unstick.preflight.predict import needs_of_prediction, predict
from cnpg_unstick.preflight.prediction import Disruption, Outlook, Prediction, unforeseeable, unread
from cnpg_unstick.preflight.readiness import QUESTIONS
from cnpg_unstick.preflight.upgrade import nearest_safe
from cnpg_unstick.saved.gitops.not_checked import NotChecked

if TYPE_CHECKING:
    from cnpg_unstick.cli.connect import Connection
    from cnpg_unstick.execution.evaluate import Evaluator

_STYLES = {Outlook.WILL_STALL: "bold red", Outlook.UNKNOWN: "bold magenta", Outlook.SAFE: "green"}
_LOUD = {Disruption.RESTART: "bold yellow"}


def preflight(target: Target, to: str | None, from_: str | None, output: str) -> Exit:
    version = None if to is None else _version(to, "--to")  # an empty variable in a script is a mistake
    running = _version(from_, "--from") if from_ else None
    not_checked: list[NotChecked] = []
    found, place = (
        _of_files(target, version, running, not_checked)
        if target.is_of_files
        else _live(target, version, running)
    )
    charts = [each for each in not_checked if not each.cluster]
    forecasts = sorted(
        found,
        key=lambda prediction: (
            list(Outlook).index(prediction.outlook),
            prediction.namespace,
            prediction.name,
        ),
    )
    safe = version and nearest_safe(version, forecasts)
    if output in FOR_PEOPLE:
        if place:
            Screen().line(text(place, "dim"))
        _show(forecasts, version, safe, charts, of_files=target.is_of_files)
    else:
        print_document(
            output,
            place,
            to=version and str(version),
            nearestSafeVersion=safe and str(safe),
            clusters=list(map(prediction_as_json, forecasts)),
            notChecked=[{"file": str(each.path), "message": each.message} for each in charts],
        )
    outlooks = {prediction.outlook for prediction in forecasts}
    if Outlook.WILL_STALL in outlooks:
        return Exit.STALLED
    is_unknown = Outlook.UNKNOWN in outlooks or (version and not judged_as(version))
    return Exit.CANNOT_TELL if is_unknown else Exit.FINE


def _version(given: str, option: str) -> Version:
    if version := parse_version(given):
        return version
    hint = "not a release such as 1.27.0 or v1.27.0, nor an image with such a tag"
    raise click.BadParameter(f"{given!r} is {hint}", param_hint=option)


def _of_files(
    target: Target, to: Version | None, running: Version | None, not_checked: list[NotChecked]
) -> tuple[list[Prediction], None]:
    judged = [_of_report(report, to, running, live=False) for report in from_files(target, not_checked)]
    return judged + [unread(*each.cluster, each.message) for each in not_checked if each.cluster], None


def _of_report(report: Report, to: Version | None, running: Version | None, *, live: bool) -> Prediction:
    if report.snapshot is None:
        return unforeseeable(report.verdict, report.verdict.message)
    prediction = predict(report.snapshot, report.verdict, to, running, live=live)
    if report.origin:
        return replace(prediction, notes=(f"This is the Cluster in {report.origin}.", *prediction.notes))
    return prediction


def _live(
    target: Target, to: Version | None, running: Version | None
) -> tuple[list[Prediction], Whereabouts]:
    from cnpg_unstick.cli.survey import survey_live

    made: dict[tuple[str, str], Prediction] = {}

    def keep(report: Report) -> Report:
        """Only the prediction is held, so that memory does not grow with the fleet's objects."""
        made[report.verdict.namespace, report.verdict.name] = _of_report(report, to, running, live=True)
        return replace(report, snapshot=None, bundle=None)

    reports, connection = survey_live(target, partial(_read_for_prediction, to, running), keep)
    if not reports:
        refuse_an_empty_choice(target, connection)
    return [
        made.get((r.verdict.namespace, r.verdict.name)) or _of_report(r, to, running, live=True)
        for r in reports
    ], connection.place


def refuse_an_empty_choice(target: Target, connection: "Connection") -> None:
    """A typo must not open a gate."""
    if target.selector or not target.all_namespaces:
        where = "any namespace" if target.all_namespaces else f"the namespace {connection.namespace}"
        which = f" with the labels {target.selector}" if target.selector else ""
        raise CommandError(
            Exit.BAD_INPUT,
            f"There is no Cluster{which} in {where}, so nothing was checked. {connection.place}.",
        )


async def _read_for_prediction(to: Version | None, running: Version | None, evaluator: "Evaluator") -> None:
    from cnpg_unstick.cli.survey import thoroughly

    await thoroughly(evaluator)
    while lacking := evaluator.lacks(needs_of_prediction(evaluator.snapshot, to, running)):
        await evaluator.read(lacking)
    await evaluator.evaluate()


def prediction_as_json(prediction: Prediction) -> dict[str, Any]:
    return {
        "namespace": prediction.namespace,
        "name": prediction.name,
        "verdict": prediction.outlook,
        "disruption": prediction.disruption,
        "reason": prediction.reason,
        "message": prediction.message,
        "managers": [str(version) for version in prediction.managers],
        "diff": diff_as_json(prediction.diff),
        "waysRound": prediction.ways_round,
        "repairBlockedBy": objections_as_json(prediction.repair_blocked_by),
        "notes": prediction.notes,
        "commands": commands_as_json(prediction.next_step),
        "unchecked": prediction.unchecked,
    }


def _show(
    forecasts: list[Prediction],
    to: Version | None,
    safe: Version | None,
    charts: list[NotChecked],
    *,
    of_files: bool,
) -> None:
    if not forecasts:
        click.echo(NONE_FOUND, err=True)
        return
    screen = Screen()
    for prediction in forecasts:
        show_prediction(screen, prediction)
    unchecked = {name for prediction in forecasts for name in prediction.unchecked}
    if of_files and unchecked:
        questions = (question for name, question in QUESTIONS.items() if name in unchecked)
        screen.say(
            f"The files do not show whether {'; whether '.join(questions)}. That needs a live cluster."
        )
        screen.line()
    for chart in charts:
        screen.line(text(f"Not checked: {chart.message}"))
        screen.line()
    counts = ", ".join(
        f"{count} {outlook}" for outlook, count in Counter(f.outlook for f in forecasts).items()
    )
    advice = (
        f" The nearest version under which no Cluster can split is {safe}." if safe not in (None, to) else ""
    )
    restarts = sum(prediction.disruption is Disruption.RESTART for prediction in forecasts)
    outages = f" The primary restarts in {restarts}." if restarts else ""
    helm = f", and {len(charts)} made by Helm not checked" if charts else ""
    screen.say(f"{f'To {to}' if to else 'If rolled now'}: {counts}{helm}.{outages}{advice}", style="bold")


def show_prediction(screen: Screen, prediction: Prediction) -> None:
    disruption = prediction.disruption
    title = f"{prediction.outlook}: {prediction.reason}" if prediction.reason else prediction.outlook
    screen.line(
        text(f"{prediction.namespace}/{prediction.name}  ", "bold"),
        text(title, _STYLES[prediction.outlook]),
        *([text(f"  disruption: {disruption}", _LOUD.get(disruption, ""))] if disruption else []),
    )
    screen.say(prediction.message, indent=2)
    for number, way in enumerate(prediction.ways_round, 1):
        screen.say(way, indent=2, label=f"{number}. ")
    for note in (*(f"{o.guard}: " + o.message for o in prediction.repair_blocked_by), *prediction.notes):
        screen.say(note, indent=2, label="- ")
    screen.line()
