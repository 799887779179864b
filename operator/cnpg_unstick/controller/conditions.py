"""What the conditions Stalled and Repairing should say, and which changes deserve an Event. Pure."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime

from cnpg_unstick.controller.hold import ends_a_stall
from cnpg_unstick.execution.events import PendingEvent, repair_events
from cnpg_unstick.kube.api import Json
from cnpg_unstick.model.cluster import Condition
from cnpg_unstick.model.record import Record
from cnpg_unstick.model.text import one_line
from cnpg_unstick.model.units import format_time
from cnpg_unstick.model.verdict import Confidence, GuardName, Repairing, State, Verdict
from cnpg_unstick.repair.guards.table import PASS_BY_THEMSELVES
from cnpg_unstick.sources.summary import REPAIRING, STALLED

Conditions = Mapping[str, Condition]

_LONGEST_MESSAGE = 8000


def wanted(verdict: Verdict, current: Conditions, now: datetime, *, saw_repair: bool = False) -> Conditions:
    """Nothing until the first stall, or the first switchover that the owner has left to us."""
    is_asked_for = saw_repair or verdict.repairing not in (None, Repairing.SUCCEEDED)
    if STALLED not in current and verdict.state is not State.STALLED and not is_asked_for:
        return {}
    fresh = {
        STALLED: _stalled(verdict, current.get(STALLED)),
        REPAIRING: _repairing(verdict, current.get(REPAIRING)),
    }
    return {kind: dated(condition, current.get(kind), now) for kind, condition in fresh.items()}


def dated(condition: Condition, before: Condition | None, now: datetime) -> Condition:
    changed_at = before.changed_at if before and before.status == condition.status else None
    return replace(
        condition,
        message=one_line(condition.message)[:_LONGEST_MESSAGE],
        changed_at=changed_at or now.replace(microsecond=0),
    )


def _stalled(verdict: Verdict, before: Condition | None) -> Condition:
    """It neither ends a stall nor says Resolved without evidence."""
    impact = f"Impact: {verdict.impact}. " if verdict.impact else ""
    others = [
        f"Also {each.reason} ({each.subject.kind} {each.subject.name}): {each.message}"
        for each in verdict.other_troubles
    ]
    if verdict.state is State.STALLED:
        doubt = "Likely: " if verdict.confidence is Confidence.LIKELY and verdict.evidence else ""
        next_step = " ".join(verdict.next_step.splitlines())
        return Condition(
            "True",
            str(verdict.reason),
            " ".join((impact + doubt + verdict.message, *verdict.evidence, *others, "Next:", next_step)),
        )
    if before and before.status == "True" and not ends_a_stall(verdict):
        # Its advice was for the Cluster as it was then.
        return replace(
            before, message=f"{impact}Cannot confirm yet that this stall is over. {verdict.message}"
        )
    if verdict.state is State.WAITING:
        return Condition(
            "False", str(verdict.reason), " ".join((impact + verdict.message, *others, verdict.next_step))
        )
    if ends_a_stall(verdict):
        return Condition("False", "Resolved", "The operator is moving again.")
    if before and (before.status == "False" or verdict.state is not State.UNKNOWN):
        return before
    return Condition("Unknown", "CannotTell", verdict.message)


def _repair_message(verdict: Verdict) -> str:
    """Where the repair waits for the owner's switchover, with the command for it."""
    awaits_owner = {GuardName.OPTED_IN, GuardName.UNSUPERVISED}.intersection(verdict.held_back_by)
    if awaits_owner and verdict.plan and verdict.plan[0].moves_primary:
        return " ".join((verdict.repair_message, "Next:", *verdict.next_step.splitlines()))
    return verdict.repair_message


def _repairing(verdict: Verdict, before: Condition | None) -> Condition:
    if verdict.repairing:
        return Condition(str(verdict.repairing.under_way), verdict.repairing, _repair_message(verdict))
    if (
        before
        and before.status == "False"
        and (before.reason == Repairing.SUCCEEDED or verdict.state is State.UNKNOWN)
    ):
        return before
    was_not_opted_in = before is not None and before.reason == Repairing.NOT_OPTED_IN
    reason = Repairing.NOT_OPTED_IN if was_not_opted_in else Repairing.NO_SAFE_REPAIR
    return Condition("False", reason, "There is nothing to repair at present.")


def events(
    verdict: Verdict, record: Record | None, before: Conditions, after: Conditions
) -> Iterator[PendingEvent]:
    """Each occasion is named after what the objects say, so that a successor names it alike."""
    was, stalled = before.get(STALLED), after[STALLED]
    if was is None or (was.status, was.reason) != (stalled.status, stalled.reason):
        occasion = f"{was.reason} {was.changed_at}" if was else str(verdict.since)
        yield PendingEvent(occasion, stalled.reason, stalled.message, warning=stalled.status != "False")
    if before.get(REPAIRING) == after[REPAIRING]:
        return
    yield from repair_events(verdict, record)
    lasting = sorted(map(str, set(verdict.held_back_by) - PASS_BY_THEMSELVES))
    if verdict.repairing is Repairing.BLOCKED and lasting:
        is_as_planned = verdict.state is State.WAITING and lasting == [GuardName.IN_WINDOW]
        yield PendingEvent(
            f"{verdict.since} {lasting}", Repairing.BLOCKED, verdict.repair_message, warning=not is_as_planned
        )


def as_json(conditions: Conditions) -> list[Json]:
    return [
        {
            "type": kind,
            "status": condition.status,
            "reason": str(condition.reason),
            "message": condition.message,
            "lastTransitionTime": condition.changed_at and format_time(condition.changed_at),
        }
        for kind, condition in conditions.items()
    ]
