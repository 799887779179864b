"""What is being done about a diagnosis."""

from dataclasses import dataclass, replace
from typing import Self

from cnpg_unstick.diagnosis.causes import CAUSES
from cnpg_unstick.diagnosis.diagnose import Headline
from cnpg_unstick.model.advice import Advice, advise, offer
from cnpg_unstick.model.commands import instruct_us, set_policy
from cnpg_unstick.model.record import Record, Stage
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.step import Step
from cnpg_unstick.model.verdict import Confidence, GuardName, Kind, Objection, Reason, Repairing, State
from cnpg_unstick.repair.actor import Actor
from cnpg_unstick.repair.guards.check import Objections
from cnpg_unstick.repair.handback import describe_afterwards
from cnpg_unstick.repair.how_to import how_to_repair, offer_opt_in
from cnpg_unstick.repair.plan import NoPlan, Plan
from cnpg_unstick.repair.remedies.table import REMEDIES
from cnpg_unstick.repair.steps.table import repair_of, scopes_of


@dataclass(frozen=True, slots=True, kw_only=True)
class RepairStatus:
    headline: Headline  # the diagnosis's, unless a repair that has begun knows better
    plan: tuple[Step, ...] = ()
    afterwards: str = ""
    blocked_by: tuple[Objection, ...] = ()
    unchecked: tuple[Objection, ...] = ()
    repairing: Repairing | None = None
    message: str = ""
    held_back_by: tuple[str, ...] = ()

    def advising(self, advice: Advice) -> Self:
        return replace(self, headline=replace(self.headline, advice=advice))


def under_way(snapshot: Snapshot, headline: Headline, record: Record) -> RepairStatus:
    in_flight = (record.in_flight.step,) if record.in_flight else ()
    step = record.steps[-1].step if record.steps else record.remaining[0]
    status = RepairStatus(
        headline=_still_stalled(headline, record),
        plan=(*in_flight, *record.remaining),
        repairing=Repairing.during(step),
        message=repair_of(step).describe(step),
    )
    pause = offer(
        "Nothing: the repair is under way. To stop it before its next step.",
        set_policy(snapshot.cluster, "pause=true"),
    )
    return status if _is_another_stall(headline, record.reason) else status.advising(pause)


def _is_another_stall(headline: Headline, repaired: Reason) -> bool:
    """Its own advice stands, whatever becomes of the repair."""
    return headline.state is State.STALLED and headline.reason is not repaired


def unrecorded(status: RepairStatus, cause: str) -> RepairStatus:
    refusal = Objection(GuardName.STEP_ACCEPTED, 0, f"The repair record, a Lease, cannot be written: {cause}")
    return replace(
        status.advising(advise(refusal.message)),
        blocked_by=(refusal, *status.blocked_by),
        repairing=Repairing.BLOCKED,
        message=f"{refusal.guard}: {refusal.message}",
        held_back_by=(refusal.guard,),
    )


def _still_stalled(headline: Headline, record: Record) -> Headline:
    """In mid-repair the Cluster looks like any rollout, but the operator has not moved yet."""
    is_active = record.stage is Stage.ACTIVE
    if headline.state is State.STALLED and (headline.reason is not record.reason or not is_active):
        return headline
    if CAUSES[record.reason].kind is Kind.WAIT:  # a wait never becomes a stall by our doing
        moving = "The switchover that the operator waited for is under way."
        progressing = Headline(state=State.PROGRESSING, message=moving, since=headline.since)
        return progressing if is_active and record.in_flight else headline
    if headline.state is State.WAITING or (headline.state is State.UNKNOWN and not record.in_flight):
        return headline
    is_rebuild = record.reason is Reason.STANDBY_WAL_REMOVED
    return replace(
        headline,
        state=State.STALLED,
        reason=record.reason,
        confidence=headline.confidence or Confidence.LIKELY,
        since=record.began_at,
        message="A standby is being rebuilt."
        if is_rebuild
        else "The operator is still held up, and a repair has begun.",
        evidence=(),
    )


def between_steps(
    snapshot: Snapshot,
    headline: Headline,
    record: Record | None,
    plan: Plan | NoPlan | None,
    objections: Objections,
    actor: Actor,
) -> RepairStatus:
    if record and record.stage is Stage.ACTIVE:
        return under_way(snapshot, headline, record)
    if record and record.is_open:
        headline = _still_stalled(headline, record)
    status = RepairStatus(headline=headline)
    if isinstance(plan, Plan):
        status = replace(
            status,
            plan=plan.steps,
            afterwards=describe_afterwards(plan),
            blocked_by=tuple(objections.refused.values()),
            unchecked=tuple(o for o in objections.unchecked.values() if o.guard not in objections.refused),
        )
    if record and record.stage is Stage.FAILED:
        return _after_a_failure(snapshot, status, record, plan, objections)
    if headline.state is State.WAITING and isinstance(plan, Plan) and headline.reason is plan.reason:
        # A wait is no stall. Unless the owner has asked us to end it, there is advice, and no repair to report on.
        held = _held_back(snapshot, status, plan, objections)
        has_just_ended = record is not None and not record.is_open and record != snapshot.record
        is_ours = scopes_of(plan.steps, plan.reason) <= actor.granted(snapshot.policy) and not has_just_ended
        return held if is_ours else _once_over(snapshot, status, record).advising(held.headline.advice)
    if headline.state is not State.STALLED:
        return _once_over(snapshot, status, record)
    if isinstance(plan, Plan):
        held = _held_back(snapshot, status, plan, objections)
        return held.advising(headline.advice) if _is_another_stall(headline, plan.reason) else held
    if record and record.is_open and plan is None and headline.reason is record.reason:
        unrest = f"{GuardName.GATE_SHUT}: The Cluster is not at rest. The repair goes on when it is."
        return replace(status.advising(advise("Wait.")), repairing=Repairing.BLOCKED, message=unrest)
    why = plan.why if plan else f"{headline.reason} is never repaired automatically."
    return replace(status, repairing=Repairing.NO_SAFE_REPAIR, message=why)


def _after_a_failure(
    snapshot: Snapshot,
    status: RepairStatus,
    record: Record,
    plan: Plan | NoPlan | None,
    objections: Objections,
) -> RepairStatus:
    retry = instruct_us("retry", snapshot.cluster.name)
    message = f"{record.failure} Nothing more is done until the stall ends, or you retry."
    status = replace(status, repairing=Repairing.FAILED, message=message)
    if isinstance(plan, Plan) and _was_corrected_since(snapshot, status.headline, record, plan):
        others = [o for o in objections.refused.values() if o.guard != GuardName.NOT_FAILED]
        clear = advise(
            "The last repair failed, and the spec has been corrected since. Clear that failure.", retry
        )
        return status.advising(
            clear + how_to_repair(snapshot, plan, others, status.unchecked, lacks_opt_in=False)
        )
    if _is_another_stall(status.headline, record.reason):
        return status
    by_hand = status.headline.advice if REMEDIES[record.reason].keeps_advice else ()
    return status.advising(by_hand + offer(message, retry))


def _was_corrected_since(snapshot: Snapshot, headline: Headline, record: Record, plan: Plan) -> bool:
    """The pod that the last step made is outdated in its turn, in the very part that breaks it."""
    if headline.reason is not Reason.OUTDATED_POD_BROKEN or headline.confidence is not Confidence.PROVEN:
        return False
    pod, last = snapshot.instance(plan.steps[0].pod), record.steps[-1] if record.steps else None
    if pod is None or last is None:
        return False
    return (
        pod.name == last.step.pod
        and pod.uid != last.witness
        and snapshot.cluster.generation > last.generation
    )


def _once_over(snapshot: Snapshot, status: RepairStatus, record: Record | None) -> RepairStatus:
    if not (
        record and record.stage is Stage.SUCCEEDED and record.operator_hash == snapshot.cluster.operator_hash
    ):
        return status
    steps = ", ".join(str(claimed.step) for claimed in record.steps)
    return replace(status, repairing=Repairing.SUCCEEDED, message=f"Done: {steps}.")


def _held_back(snapshot: Snapshot, status: RepairStatus, plan: Plan, objections: Objections) -> RepairStatus:
    # What could not be checked matters only once nothing refuses outright.
    refusals = [o for o in objections.in_the_way if o.guard in objections.refused]
    # Nor is the step rehearsed until all else allows it.
    unchecked = [
        o for o in objections.in_the_way if o.guard != GuardName.STEP_ACCEPTED
    ] or objections.in_the_way
    obstacles = refusals or unchecked
    lacks_opt_in = not snapshot.policy.problems and any(o.guard == GuardName.OPTED_IN for o in refusals)
    if lacks_opt_in:  # what passes within seconds is then not worth a second write to the Cluster
        obstacles = refusals = [o for o in refusals if o.guard != GuardName.GATE_SHUT]
    if REMEDIES[plan.reason].keeps_advice:
        advice = status.headline.advice + (
            offer_opt_in(snapshot, plan) if lacks_opt_in and len(refusals) == 1 else ()
        )
    else:
        advice = how_to_repair(snapshot, plan, refusals, status.unchecked, lacks_opt_in=lacks_opt_in)
    return replace(
        status.advising(advice),
        repairing=Repairing.NOT_OPTED_IN if lacks_opt_in else Repairing.BLOCKED if obstacles else None,
        message=" ".join(f"{o.guard}: {o.message}" for o in obstacles),
        held_back_by=tuple(o.guard for o in obstacles),
    )
