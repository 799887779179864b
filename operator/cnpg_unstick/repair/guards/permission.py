"""Has the owner allowed this step, now?"""

from collections.abc import Collection
from datetime import datetime

from cnpg_unstick.model.advice import advise, offer
from cnpg_unstick.model.commands import instruct_us, promote
from cnpg_unstick.model.policy import ALLOWED_BY_NAME, FOR_EVER, PREFIX, Policy, Scope, is_covered
from cnpg_unstick.model.record import Stage
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.units import format_time
from cnpg_unstick.repair.guards.context import Answer, CannotTell, GuardContext, Refuse


def opted_in(s: GuardContext) -> Answer:
    policy = s.snapshot.policy
    if policy.problems:
        return Refuse(" ".join(policy.problems))
    granted = s.actor.granted(policy)
    if not granted and Subject.NAMESPACE in s.snapshot.gaps:
        return CannotTell(s.snapshot.why_unknown(Subject.NAMESPACE))
    if not is_covered(s.scope, granted):
        is_the_owners = s.scope is Scope.SWITCHOVER and Scope.REPLICAS in granted
        return (
            _over_to_the_owner(s, "Only standbys may be replaced.")
            if is_the_owners
            else Refuse(_what_is_lacking(s, granted))
        )
    if s.scope in s.actor.lacks_right_to:
        return Refuse(f"The controller was installed without the right to this repair (rights.{s.scope}).")
    if not s.step.moves_primary and s.actor.approved is not None and s.step.pod not in s.actor.approved:
        return Refuse(f"The plan that was shown had no step for {s.step.pod}. Run this again.")
    return None


def _what_is_lacking(s: GuardContext, granted: Collection[Scope]) -> str:
    if s.actor.consent:
        is_named = s.scope in ALLOWED_BY_NAME
        return (
            f"This takes --allow {s.scope}."
            if is_named
            else "The plan that was shown has changed. Run this again."
        )
    if granted or s.scope in ALLOWED_BY_NAME:
        return f"The owner has not opted in with {s.scope} in {PREFIX}repair."
    return f"The owner has not opted in with {PREFIX}repair."


def _over_to_the_owner(s: GuardContext, why: str) -> Refuse:
    switch_over = advise("Switch over when it suits you.", promote(s.snapshot.cluster, s.step.pod))
    return Refuse(f"{why} The switchover to {s.step.pod} is yours to make.", way_out=switch_over)


def not_paused(s: GuardContext) -> Answer:
    snapshot = s.snapshot
    if until := _paused(snapshot.policy, snapshot.now):
        return Refuse(f"Repair is paused {until}.")
    if snapshot.fleet_policy and snapshot.fleet_policy.problems:
        return Refuse(f"On the controller's own Namespace: {' '.join(snapshot.fleet_policy.problems)}")
    if snapshot.fleet_policy and (until := _paused(snapshot.fleet_policy, snapshot.now)):
        return Refuse(f"The controller's own Namespace pauses the whole fleet {until}.")
    if Subject.NAMESPACE in snapshot.gaps:
        return CannotTell(snapshot.why_unknown(Subject.NAMESPACE))
    if Subject.OWN_NAMESPACE in snapshot.gaps:
        way_out = (
            " If you know that the fleet is not paused, add --assume-not-paused." if s.actor.consent else ""
        )
        return CannotTell(snapshot.why_unknown(Subject.OWN_NAMESPACE) + way_out)
    return None


def _paused(policy: Policy, now: datetime) -> str | None:
    if policy.pause is None or policy.pause <= now:
        return None
    return (
        f"until {PREFIX}pause is removed"
        if policy.pause == FOR_EVER
        else f"until {format_time(policy.pause)}"
    )


def in_window(s: GuardContext) -> Answer:
    window = s.snapshot.policy.window
    if window is None:
        return (
            CannotTell(s.snapshot.why_unknown(Subject.NAMESPACE))
            if Subject.NAMESPACE in s.snapshot.gaps
            else None
        )
    if window.contains(s.snapshot.now):
        return None
    opens = format_time(window.next_opening(s.snapshot.now))
    return Refuse(
        f"Steps start only within {window.text}, which next opens at {opens}. Wait, or change {PREFIX}window."
    )


def fleet_budget(s: GuardContext) -> Answer:
    if s.record and s.record.stage is Stage.ACTIVE and s.record.steps:
        return None  # it has its repair slot
    if s.snapshot.slot_holders is None:
        return CannotTell(s.snapshot.why_unknown(Subject.FLEET))
    holders = sorted(set(s.snapshot.slot_holders) - {s.snapshot.cluster.key})
    if len(holders) < s.actor.max_repairs:
        return None
    return Refuse(
        f"All repair slots (--max-repairs {s.actor.max_repairs}) are held, by {listed(holders)}. "
        "A failed repair keeps its slot until it is retried."
    )


def not_failed(s: GuardContext) -> Answer:
    retry = instruct_us("retry", s.snapshot.cluster.name)
    if s.snapshot.record_is_corrupt:
        return Refuse(f"{s.snapshot.gaps[Subject.RECORD]}.", way_out=advise("Start a new record.", retry))
    if Subject.RECORD in s.snapshot.gaps:
        return CannotTell(s.snapshot.why_unknown(Subject.RECORD))
    if s.record and s.record.stage is Stage.FAILED:
        return Refuse(
            f"The last attempt failed: {s.record.failure}",
            way_out=offer("When you have fixed that, retry.", retry),
        )
    return None


def unsupervised(s: GuardContext) -> Answer:
    cluster = s.snapshot.cluster
    if cluster.supervised and s.scope is not Scope.SUPERVISED:
        return _over_to_the_owner(s, "primaryUpdateStrategy is supervised.")
    if any(field.startswith("spec.primaryUpdateStrategy") for field in cluster.unknown_fields):
        return CannotTell("primaryUpdateStrategy has a value that is not known here.")
    return None
