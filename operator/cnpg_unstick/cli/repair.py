"""`repair`: shows the plan and asks. `follow.py` then carries it out."""

import getpass
import secrets
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self

import click

from cnpg_unstick.cli.connect import Connection, connected
from cnpg_unstick.cli.exits import Exit, exit_for
from cnpg_unstick.cli.explanation import show_diagnosis, show_objections, show_plan
from cnpg_unstick.cli.follow import follow
from cnpg_unstick.cli.options import Target
from cnpg_unstick.cli.reports import Report, with_options
from cnpg_unstick.cli.streams import output_may_be_lost
from cnpg_unstick.cli.survey import thoroughly
from cnpg_unstick.cli.terminal import Screen, text
from cnpg_unstick.diagnosis.progress import remember
from cnpg_unstick.execution.advance import Repairer
from cnpg_unstick.execution.evaluate import Evaluator
from cnpg_unstick.kube.rights import PURPOSE_OF, Purpose, Right, lacking
from cnpg_unstick.model.policy import (
    ALLOWED_BY_NAME,
    PREFIX,
    Method,
    Scope,
    is_covered,
    parse_scopes,
    parse_waivers,
    widest,
)
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.step import DELETE_A_VOLUME, Action, Step
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.verdict import GuardName, Impact, Reason, Repairing, State
from cnpg_unstick.repair.actor import Actor
from cnpg_unstick.repair.guards.table import WAIVABLE
from cnpg_unstick.repair.handback import PrimaryUpdate
from cnpg_unstick.repair.remedies.table import REMEDIES
from cnpg_unstick.repair.steps.table import scope_of, scopes_of
from cnpg_unstick.repair.vetting import vet
from cnpg_unstick.sources.table import RIGHTS

_PAUSE_AFTERWARDS = {
    PrimaryUpdate.SWITCH_OVER: "The operator's switchover then pauses writes for about 10 s.",
    PrimaryUpdate.RESTART_IN_PLACE: "The operator's restart of the primary can then refuse connections for minutes.",
    PrimaryUpdate.DELETE: "The operator's deletion of the primary can then refuse connections for minutes.",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    yes: bool
    dry_run: bool
    scope: Scope
    method: Method | None
    waive: frozenset[str]
    allow: frozenset[Scope] = frozenset()
    assume_not_paused: bool = False  # the fleet, where that cannot be seen. A pause that is seen always holds

    @classmethod
    def parse(
        cls,
        *,
        no_switchover: bool,
        method: str | None,
        waive: Sequence[str],
        allow: Sequence[str],
        **flags: bool,
    ) -> Self:
        with _refused("--waive", f"only {listed(sorted(WAIVABLE))} can be waived"):
            waivers = parse_waivers(",".join(waive), WAIVABLE)
        with _refused("--allow", f"it takes {listed(sorted(ALLOWED_BY_NAME))}"):
            allowed = parse_scopes(",".join(allow), ALLOWED_BY_NAME) if allow else frozenset()
        if Scope.SUPERVISED in allowed and no_switchover:
            raise click.UsageError(
                "--allow supervised is a switchover, so it cannot go with --no-switchover."
            )
        scope = Scope.REPLICAS if no_switchover else Scope.SWITCHOVER
        return cls(
            scope=scope, method=Method(method) if method else None, waive=waivers, allow=allowed, **flags
        )

    def covers(self, needed: Scope) -> bool:
        return is_covered(needed, (self.scope, *self.allow))

    def applied_to(self, snapshot: Snapshot) -> Snapshot:
        policy, gaps = snapshot.policy, dict(snapshot.gaps)
        if self.assume_not_paused:
            gaps.pop(Subject.OWN_NAMESPACE, None)
        return replace(
            snapshot,
            gaps=gaps,
            policy=replace(policy, method=self.method or policy.method, waive=policy.waive | self.waive),
        )


@contextmanager
def _refused(option: str, choices: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise click.BadParameter("; ".join(filter(None, (choices, str(error)))), param_hint=option) from error


@output_may_be_lost()
def repair(target: Target, request: Request) -> Exit:
    screen = Screen(target.shell)
    evaluator, missing, first = connected(target, lambda connection: _preview(connection, target, request))
    screen.line(text(first.place, "bold"))
    if (
        not missing
        and _hangs_on_an_unseen_pause(evaluator)
        and _vouches_for_the_fleet(screen, evaluator, request)
    ):
        request = replace(request, assume_not_paused=True)
        # Read anew, since the answer may have been long in coming.
        evaluator, missing, _ = connected(
            target, lambda c: _preview(c, target, request), first.api.credentials
        )
    shown, verdict = evaluator.snapshot, evaluator.decision.verdict
    show_diagnosis(screen, Report.of(evaluator.bundle, shown, verdict))
    show_plan(screen, verdict)
    if not _can_start(screen, evaluator, missing):
        is_refused = bool(verdict.plan) and Scope.SUPERVISED in request.allow
        return Exit.STALLED if is_refused else exit_for([verdict.state])
    if request.dry_run or not (request.yes or _confirm(shown)):
        screen.say("Nothing was changed.")
        return exit_for([verdict.state]) if verdict.state in (State.WAITING, State.UNKNOWN) else Exit.STALLED

    def as_approved(snapshot: Snapshot) -> Snapshot:
        snapshot = request.applied_to(with_options(snapshot, target))
        if _basis(snapshot) == _basis(shown):
            return snapshot
        outdated = "The spec or the operator has changed since the plan was shown. Run this again."
        return replace(snapshot, policy=replace(snapshot.policy, problems=(outdated,)))

    actor = _bound_to(verdict.plan, evaluator.decision.repairs, request)
    return connected(
        target,
        lambda c: follow(
            Repairer(reader=c.reader, effects=c.effects, actor=actor, adjust=as_approved), shown, screen
        ),
        first.api.credentials,
    )


def _hangs_on_an_unseen_pause(evaluator: Evaluator) -> bool:
    """Nothing else keeps the repair from starting."""
    decision = evaluator.decision
    in_the_way = {objection.guard for objection in decision.in_the_way} - {GuardName.GATE_SHUT}
    is_unseen = Subject.OWN_NAMESPACE in evaluator.snapshot.gaps
    return is_unseen and decision.permitted and in_the_way == {GuardName.NOT_PAUSED}


def _vouches_for_the_fleet(screen: Screen, evaluator: Evaluator, request: Request) -> bool:
    if request.yes or request.dry_run:
        return False
    screen.say(evaluator.snapshot.why_unknown(Subject.OWN_NAMESPACE))
    screen.say(f"The annotation {PREFIX}pause on that Namespace stops all repairs.")
    try:
        return click.confirm("Do you know that no controller is installed, or that it is not paused?")
    except click.Abort:
        click.echo()
        return False


def _bound_to(plan: tuple[Step, ...], reason: Reason | None, request: Request) -> Actor:
    """The answer covers the plan that was shown, which never grows a switchover or another pod."""
    scopes = scopes_of(plan, reason)
    return Actor(
        identity=f"{_user()}@{socket.gethostname()}_{secrets.token_hex(4)}",
        consent=request.scope if Scope.SWITCHOVER in scopes else widest(scopes),
        allow=scopes & request.allow,
        approved=frozenset(step.pod for step in plan if not step.moves_primary),
    )


def _basis(snapshot: Snapshot) -> object:
    return snapshot.cluster.uid, snapshot.cluster.generation, snapshot.cluster.operator_hash


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user id may have no name
        return "terminal"


async def _preview(
    connection: Connection, target: Target, request: Request
) -> tuple[Evaluator, list[Right], Connection]:
    first = Evaluator(
        reader=connection.reader,
        effects=connection.effects,
        actor=Actor(consent=request.scope, allow=request.allow),
        bundle=await connection.reader.survey(connection.namespace, str(target.name)),
        adjust=lambda snapshot: request.applied_to(with_options(snapshot, target)),
    )
    # Timed as `explain` times it. Counted from now, a stall that no object dates would be too young at every run.
    clocks = replace(remember(None, first.snapshot), first_seen=first.decision.first_seen)
    evaluator = replace(first, remembers=True, earlier=clocks)
    await thoroughly(evaluator)
    decision = evaluator.decision
    actions = {
        step.action for step in decision.verdict.plan if request.covers(scope_of(step, decision.repairs))
    }
    purposes = {Purpose.DIAGNOSE, Purpose.REPAIR, *(PURPOSE_OF[action] for action in actions)}
    if actions != {Action.RESIZE}:
        purposes |= {Purpose.PROBE, Purpose.PLACE, Purpose.BACKUPS} - evaluator.snapshot.policy.waive
    needed = [right for right in RIGHTS if right.purpose in purposes and actions]
    return evaluator, await lacking(connection.effects, needed, connection.namespace), connection


def _can_start(screen: Screen, evaluator: Evaluator, missing: list[Right]) -> bool:
    decision, verdict = evaluator.decision, evaluator.decision.verdict
    if not verdict.plan:
        screen.line()
        has_no_cure = verdict.repairing in (Repairing.NO_SAFE_REPAIR, Repairing.FAILED, Repairing.BLOCKED)
        if has_no_cure:
            if not verdict.next_step.startswith(verdict.repair_message.removesuffix(".")):
                screen.say(verdict.repair_message)
        elif verdict.state is State.UNKNOWN:
            screen.say("Cannot tell whether there is anything to repair.")
        else:
            screen.say("There is nothing to repair at present.")
        if verdict.state is not State.HEALTHY:
            screen.say(verdict.advice)
        return False
    screen.say(_expected_pause(evaluator), indent=2)
    later = [objection for objection in verdict.blocked_by if objection not in decision.in_the_way]
    show_objections(screen, "Stops short at", later)
    show_objections(screen, "Warnings", decision.warnings)
    # A Cluster comes to rest within seconds, and the step waits for that in any case.
    refusals = [objection for objection in decision.in_the_way if objection.guard != GuardName.GATE_SHUT]
    show_objections(screen, "Refused by" if refusals else "Waits for", decision.in_the_way)
    screen.section("Rights that you lack", [f"{right}, for {right.purpose}" for right in missing])
    screen.line()
    if missing or refusals:
        screen.say("Nothing was changed.")
    if refusals:
        is_by_hand = decision.repairs and REMEDIES[decision.repairs].keeps_advice
        screen.say(verdict.advice if is_by_hand else vet(evaluator.snapshot, refusals[0].way_out))
    return not missing and not refusals


def _expected_pause(evaluator: Evaluator) -> str:
    verdict = evaluator.decision.verdict
    stops_at = min(
        (objection.step for objection in verdict.blocked_by if objection.step), default=len(verdict.plan)
    )
    pauses = []
    if verdict.plan[0].action in DELETE_A_VOLUME:
        pauses.append(f"This deletes the volumes of {verdict.plan[0].pod}. Writes go on meanwhile.")
    if verdict.impact is Impact.DOWN and not verdict.plan[0].moves_primary:
        pauses.append("No instance takes writes now. They resume once the primary has started and recovered.")
    if any(step.moves_primary for step in verdict.plan[:stops_at]):
        pauses.append(
            "Expect writes to pause once, for about 10 s, and connections to the primary to be closed."
        )
    if GuardName.COMMITS_CONTINUE in evaluator.snapshot.policy.waive:
        pauses.append("Commits may block while a standby is replaced.")
    if afterwards := _PAUSE_AFTERWARDS.get(evaluator.decision.handback):
        pauses.append(afterwards)
    return " ".join(pauses) or "No write pause is expected."


def _confirm(snapshot: Snapshot) -> bool:
    try:
        return click.confirm(f"Repair {snapshot.cluster.key}?")
    except click.Abort:
        click.echo("\nNo answer was given. --yes does not ask.")
        return False
