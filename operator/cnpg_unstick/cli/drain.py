"""`preflight --drain`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import click

from cnpg_unstick.cli import preflight
from cnpg_unstick.cli.exits import Exit
from cnpg_unstick.cli.options import Target
from cnpg_unstick.cli.output import FOR_PEOPLE, Whereabouts, print_document
from cnpg_unstick.cli.reports import Report, from_files, parse_selector
from cnpg_unstick.cli.terminal import Screen
from cnpg_unstick.cnpg.releases import caveat_of
from cnpg_unstick.model.errors import InputError
from cnpg_unstick.model.scheduling import Node
from cnpg_unstick.model.shell import Shell
from cnpg_unstick.model.text import listed
from cnpg_unstick.preflight.drain.account import QUESTIONS
from cnpg_unstick.preflight.drain.facts import Drain
from cnpg_unstick.preflight.drain.forecast import Forecast, forecast, needs_room
from cnpg_unstick.preflight.drain.today import needs_of_drain
from cnpg_unstick.preflight.prediction import unforeseeable
from cnpg_unstick.sources.drain import read_facts
from cnpg_unstick.sources.fields import BadObjectError

_MOST_NAMED = 5


@dataclass(frozen=True, slots=True)
class NodeChoice:
    names: tuple[str, ...]
    selector: str | None

    @classmethod
    def parse(cls, names: Sequence[str], selector: str | None) -> Self:
        """An empty variable in a script is a mistake."""
        if selector is not None and not parse_selector(selector.strip()).requirements:
            raise click.BadParameter("it names no label", param_hint="--drain-selector")
        bare = tuple(dict.fromkeys(name.strip().removeprefix("node/") for name in names))
        if "" in bare:
            raise click.BadParameter("it names no node", param_hint="--drain")
        return cls(bare, selector)

    def among(self, nodes: Sequence[Node], where: str) -> Drain:
        """A typo must not open a drain's gate."""
        by_name = {node.name: node for node in nodes}
        if unknown := [name for name in self.names if name not in by_name]:
            raise InputError(f"There is no Node {listed(unknown)} in {where}.")
        selected = []
        if self.selector:
            selector = parse_selector(self.selector)
            selected = [node.name for node in nodes if selector.matches(node.labels)]
            if not selected:
                raise InputError(f"No Node in {where} has the labels {self.selector}.")
        return Drain(frozenset((*self.names, *selected)), by_name)


def preflight_drain(target: Target, choice: NodeChoice, output: str) -> Exit:
    # A node serves every namespace, so the context's alone would give a false all-clear.
    target = target if target.namespace or target.name else replace(target, all_namespaces=True)
    drain, forecasts, place = _of_files(target, choice) if target.is_of_files else _live(target, choice)
    forecasts.sort(key=lambda each: each.prediction.rank)
    if output in FOR_PEOPLE:
        _show(drain, forecasts, place)
    else:
        print_document(
            output,
            place,
            to=None,
            nearestSafeVersion=None,
            upgrade=None,
            nodes=sorted(drain.names),
            clusters=[_as_json(each, target.shell) for each in forecasts],
            notChecked=[],
        )
    return preflight.exit_of(each.prediction for each in forecasts)


def _of_report(report: Report, drain: Drain, *, live: bool) -> Forecast:
    if report.snapshot is None or report.bundle is None:
        return Forecast(unforeseeable(report.verdict, report.verdict.message))
    facts = read_facts(report.bundle, report.snapshot)
    found = forecast(report.snapshot, report.verdict, facts, drain, live=live)
    if (version := report.verdict.unknown_release) and not found.is_untouched:
        notes = (*found.prediction.notes, caveat_of(version))
        return replace(found, prediction=replace(found.prediction, notes=notes))
    return found


def _of_files(target: Target, choice: NodeChoice) -> tuple[Drain, list[Forecast], None]:
    reports = from_files(target)
    nodes = next((report.bundle.nodes for report in reports if report.bundle and report.bundle.nodes), None)
    if nodes is None:
        raise InputError(
            "The files hold no Node. To save what a drain depends on: "
            "kubectl get clusters.postgresql.cnpg.io,pods,pvc,jobs,pdb,pv,nodes -A -o yaml",
        )
    drain = choice.among(nodes, "the files")
    try:
        return drain, [_of_report(report, drain, live=False) for report in reports], None
    except BadObjectError as error:
        raise InputError(f"{error}.") from error


def _live(target: Target, choice: NodeChoice) -> tuple[Drain, list[Forecast], Whereabouts]:
    from cnpg_unstick.cli.connect import Connection, connected
    from cnpg_unstick.cli.survey import survey, thoroughly
    from cnpg_unstick.execution.evaluate import Evaluator
    from cnpg_unstick.sources.drain_reader import DrainReader

    async def work(connection: Connection) -> tuple[Drain, list[Forecast], Whereabouts]:
        reader = DrainReader(connection.reader)
        drain = choice.among(await reader.list_nodes(), "the cluster")

        async def deepen(look: Evaluator) -> None:
            nonlocal drain
            if needs_of_drain(look.snapshot, drain):
                await thoroughly(look, partial(needs_of_drain, drain=drain))
                if needs_room(look.snapshot, read_facts(look.bundle, look.snapshot), drain):
                    drain = replace(drain, room=await reader.room(drain.names))

        forecasts = await survey(
            replace(connection, reader=reader),
            target,
            deepen,
            lambda each: _of_report(each, drain, live=True),
        )
        if not forecasts:
            preflight.refuse_an_empty_choice(target, connection.namespace, connection.place)
        return drain, forecasts, connection.place

    return connected(target, work)


def _as_json(each: Forecast, shell: Shell) -> dict[str, Any]:
    instances = [{"name": pod.name, "node": pod.node, "fate": pod.fate} for pod in each.instances]
    return {
        **preflight.prediction_as_json(each.prediction, shell),
        "drain": {"finishes": each.finishes, "instances": instances},
    }


def _show(drain: Drain, forecasts: list[Forecast], place: Whereabouts | None) -> None:
    screen = Screen(place=place)
    touched = [each.prediction for each in forecasts if not each.is_untouched]
    preflight.show_predictions(screen, touched, QUESTIONS, of_files=not place)
    counts = preflight.count_outlooks(touched)
    if untouched := len(forecasts) - len(touched):
        counts.append(f"{untouched} with no instance there")
    nodes = listed(sorted(drain.names)) if len(drain.names) <= _MOST_NAMED else f"{len(drain.names)} nodes"
    screen.say(f"A drain of {nodes}: {', '.join(counts) or 'there is no Cluster'}.", style="bold")
