"""`preflight`."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import click

from cnpg_unstick.cli.exits import Exit
from cnpg_unstick.cli.options import Target
from cnpg_unstick.cli.output import (
    FOR_PEOPLE,
    Whereabouts,
    commands_as_json,
    diff_as_json,
    objections_as_json,
    print_document,
)
from cnpg_unstick.cli.release import coverage_as_json, release_given, show_coverage, version_given
from cnpg_unstick.cli.reports import NONE_FOUND, Report, from_files
from cnpg_unstick.cli.terminal import Screen, text
from cnpg_unstick.cnpg.releases import RELEASES, Version
from cnpg_unstick.model.errors import InputError
from cnpg_unstick.model.shell import Shell
from cnpg_unstick.preflight.operator_rights import Granted
from cnpg_unstick.preflight.predict import needs_of_prediction, predict
from cnpg_unstick.preflight.prediction import Disruption, Outlook, Prediction, unforeseeable
from cnpg_unstick.preflight.readiness import QUESTIONS
from cnpg_unstick.preflight.release import Coverage, NewRelease, coverage_of, with_release
from cnpg_unstick.preflight.upgrade import nearest_safe
from cnpg_unstick.repair.actor import FORECASTER
from cnpg_unstick.saved.gitops.not_checked import NotChecked
from cnpg_unstick.sources.rbac import read_live_rights, read_saved_rights

_STYLES = {Outlook.WILL_STALL: "bold red", Outlook.UNKNOWN: "bold magenta", Outlook.SAFE: "green"}
_LOUD = {Disruption.RESTART: "bold yellow"}


@dataclass(frozen=True, slots=True)
class _Found:
    predictions: list[Prediction]
    rights: list[Granted] | str  # of the operators, or why they are unknown
    place: Whereabouts | None = None
    charts: Sequence[NotChecked] = ()


def preflight(target: Target, to: str | None, from_: str | None, output: str) -> Exit:
    release = None if to is None else release_given(to, target)  # an empty variable in a script is a mistake
    running = version_given(from_, "--from") if from_ else None
    found = (_of_files if target.is_of_files else _live)(target, release, running)
    forecasts = sorted(found.predictions, key=lambda prediction: prediction.rank)
    version = release.version if release else None
    safe = version and nearest_safe(version, forecasts)
    coverage = coverage_of(release, found.rights, live=not target.is_of_files) if release else None
    if output in FOR_PEOPLE:
        screen = Screen(target.shell, found.place)
        show_predictions(screen, forecasts, QUESTIONS, of_files=target.is_of_files)
        for chart in found.charts:
            screen.line(text(f"Not checked: {chart.message}"))
            screen.line()
        if release and coverage and (release.file or version not in RELEASES):
            show_coverage(screen, release, coverage)
        _sum_up(screen, forecasts, version, safe, found.charts, coverage)
    else:
        print_document(
            output,
            found.place,
            to=version and str(version),
            nearestSafeVersion=safe and str(safe),
            upgrade=release and coverage and coverage_as_json(release, coverage),
            clusters=[prediction_as_json(prediction, target.shell) for prediction in forecasts],
            notChecked=[{"file": str(each.path), "message": each.message} for each in found.charts],
        )
    return exit_of(forecasts, is_in_doubt=bool(coverage and coverage.is_in_doubt))


def exit_of(predictions: Iterable[Prediction], *, is_in_doubt: bool = False) -> Exit:
    outlooks = {prediction.outlook for prediction in predictions}
    if Outlook.WILL_STALL in outlooks:
        return Exit.STALLED
    return Exit.CANNOT_TELL if Outlook.UNKNOWN in outlooks or is_in_doubt else Exit.FINE


def _of_files(target: Target, release: NewRelease | None, running: Version | None) -> _Found:
    left_out: list[NotChecked] = []
    reports = from_files(target, left_out)
    judged = [_of_report(report, release, running, live=False) for report in reports]
    rbac = next((report.saved.rbac for report in reports if report.saved), ())
    return _Found(
        judged
        + [Prediction(*each.cluster, Outlook.UNKNOWN, each.message) for each in left_out if each.cluster],
        read_saved_rights(rbac) if release and release.permissions else [],
        charts=[each for each in left_out if not each.cluster],
    )


def _of_report(
    report: Report, release: NewRelease | None, running: Version | None, *, live: bool
) -> Prediction:
    if report.snapshot is None:
        return unforeseeable(report.verdict, report.verdict.message)
    to, saved = release.version if release else None, report.saved
    prediction = predict(report.snapshot, report.verdict, to, running, live=live)
    if release and report.bundle:
        is_whole = not (saved and saved.is_redacted)
        prediction = with_release(prediction, report.bundle.body.get("spec"), release, is_whole=is_whole)
    if saved and saved.origin:
        return replace(prediction, notes=(f"This is the Cluster in {saved.origin}.", *prediction.notes))
    return prediction


def _live(target: Target, release: NewRelease | None, running: Version | None) -> _Found:
    from cnpg_unstick.cli.connect import Connection, connected
    from cnpg_unstick.cli.survey import survey, thoroughly

    needs = partial(needs_of_prediction, to=release.version if release else None, running=running)
    judge = partial(_of_report, release=release, running=running, live=True)

    async def work(connection: Connection) -> _Found:
        predictions = await survey(connection, target, partial(thoroughly, needs=needs), judge, FORECASTER)
        if not predictions:
            refuse_an_empty_choice(target, connection.namespace, connection.place)
        rights = await read_live_rights(connection.reader) if release and release.permissions else []
        return _Found(predictions, rights, connection.place)

    return connected(target, work)


def refuse_an_empty_choice(target: Target, namespace: str, place: Whereabouts) -> None:
    """A typo must not open a gate."""
    if target.selector or not target.all_namespaces:
        where = "any namespace" if target.all_namespaces else f"the namespace {namespace}"
        which = f" with the labels {target.selector}" if target.selector else ""
        message = f"There is no Cluster{which} in {where}, so nothing was checked. {place}."
        raise InputError(message)


def prediction_as_json(prediction: Prediction, shell: Shell) -> dict[str, Any]:
    return {
        "namespace": prediction.namespace,
        "name": prediction.name,
        "verdict": prediction.outlook,
        "disruption": prediction.disruption,
        "reason": prediction.reason,
        "message": prediction.message,
        "managers": [str(version) for version in prediction.managers],
        "diff": diff_as_json(prediction.diff),
        "waysRound": list(map(shell.text, prediction.ways_round)),
        "repairBlockedBy": objections_as_json(prediction.repair_blocked_by),
        "notes": list(map(shell.text, prediction.notes)),
        "commands": commands_as_json(prediction.advice, shell),
        "unchecked": prediction.unchecked,
    }


def show_predictions(
    screen: Screen, predictions: Sequence[Prediction], questions: Mapping[str, str], *, of_files: bool
) -> None:
    for prediction in predictions:
        _show_prediction(screen, prediction)
    unchecked = {name for prediction in predictions for name in prediction.unchecked}
    if of_files and unchecked:
        still_open = "; whether ".join(question for name, question in questions.items() if name in unchecked)
        screen.say(f"The files do not show whether {still_open}. That needs a live cluster.")
        screen.line()


def count_outlooks(predictions: Iterable[Prediction]) -> list[str]:
    return [f"{count} {outlook}" for outlook, count in Counter(p.outlook for p in predictions).items()]


def _sum_up(
    screen: Screen,
    forecasts: list[Prediction],
    to: Version | None,
    safe: Version | None,
    charts: Sequence[NotChecked],
    coverage: Coverage | None,
) -> None:
    if not forecasts:
        click.echo(NONE_FOUND, err=True)
        return
    counts = ", ".join(count_outlooks(forecasts))
    advice = (
        f" The nearest version under which no Cluster can split is {safe}." if safe not in (None, to) else ""
    )
    restarts = sum(prediction.disruption is Disruption.RESTART for prediction in forecasts)
    outages = f" The primary restarts in {restarts}." if restarts else ""
    rights = " The operator needs more rights than it has." if coverage and coverage.missing_rights else ""
    helm = f", and {len(charts)} made by Helm not checked" if charts else ""
    screen.say(
        f"{f'To {to}' if to else 'If rolled now'}: {counts}{helm}.{rights}{outages}{advice}", style="bold"
    )


def _show_prediction(screen: Screen, prediction: Prediction) -> None:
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
