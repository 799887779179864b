"""The core's one entry point: from a Snapshot to a Verdict, and at most one step."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime

from cnpg_unstick.diagnosis.causes import Trait, has_trait
from cnpg_unstick.diagnosis.diagnose import Diagnosis, diagnose
from cnpg_unstick.diagnosis.progress import has_rested
from cnpg_unstick.diagnosis.rank import holds_back
from cnpg_unstick.model.advice import Vetted
from cnpg_unstick.model.finding import AtOnce, Finding
from cnpg_unstick.model.needs import Need
from cnpg_unstick.model.record import Claimed, Record, Stage
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.step import Step
from cnpg_unstick.model.verdict import Confidence, GuardName, Objection, Reason, State, Verdict
from cnpg_unstick.repair.actor import ONLOOKER, Actor
from cnpg_unstick.repair.guards.check import Objections, check
from cnpg_unstick.repair.handback import PrimaryUpdate, primary_update
from cnpg_unstick.repair.needs import (
    is_final,
    needs_of_advice,
    needs_of_diagnosis,
    needs_of_guards,
    slow_reads_last,
)
from cnpg_unstick.repair.plan import NoPlan, Plan
from cnpg_unstick.repair.remedies.table import REMEDIES, make_plan
from cnpg_unstick.repair.review import fail, review
from cnpg_unstick.repair.status import RepairStatus, between_steps, under_way, unrecorded
from cnpg_unstick.repair.steps.table import repair_of, witness
from cnpg_unstick.repair.vetting import Vetting


@dataclass(frozen=True, slots=True, kw_only=True)
class Decision:
    verdict: Verdict
    record: Record | None  # as it should now be stored; with `step`, it holds the claim
    plan: tuple[Step, ...] = ()  # unlike the verdict's, without a step that is in flight
    step: Step | None = None
    repairs: Reason | None = None  # the cause that the verdict's plan is for
    handback: PrimaryUpdate = PrimaryUpdate.NONE  # what the operator does to the primary after the plan
    permitted: bool = False  # the owner allows the next step, so it is worth reading all that the guards need
    in_the_way: tuple[Objection, ...] = ()
    refused: bool = False  # by one of those, rather than left unchecked
    warnings: tuple[Objection, ...] = ()
    due_at: datetime | None = None  # when time alone will change the verdict
    needs: tuple[frozenset[Need], ...] = ()  # each worth reading only once those before it are read
    two_readings: bool = (
        False  # one reading cannot show replay that advances, or a pod gone only for a moment
    )
    is_final: bool = False  # only an edit changes the verdict
    first_seen: Mapping[str, datetime] = field(default_factory=dict)  # for the next reading's History

    @property
    def step_to_try(self) -> Step | None:
        """The next step, once all but its own dry run allows it."""
        return self.plan[0] if [o.guard for o in self.in_the_way] == [GuardName.STEP_ACCEPTED] else None


def decide(snapshot: Snapshot, actor: Actor = ONLOOKER, *, record_refusal: str | None = None) -> Decision:
    """`record_refusal`: why the API server refuses the actor's record. It can still tell what it sees."""
    actor = replace(actor, identity=None) if record_refusal else actor
    diagnosis, stored = diagnose(snapshot), snapshot.record
    record = review(snapshot, diagnosis, actor)
    holder = stored.holder_at(snapshot.now, snapshot.timings) if stored else None
    if stored and stored.is_open and holder not in (None, actor.identity):
        # Whoever holds the record acts on it and writes it. Others only tell what they see.
        decision, status = _only_watching(snapshot, diagnosis, stored)
    else:
        if record and record.stage is Stage.ACTIVE and record.in_flight:
            decision, status = _only_watching(snapshot, diagnosis, record)
        else:
            decision, status = _between_steps(snapshot, diagnosis, record, actor)
        decision = replace(decision, record=_held(decision.record, snapshot, actor))
    if record_refusal and decision.permitted and not decision.refused:
        status = unrecorded(status, record_refusal)
    vetting = Vetting(snapshot, status.headline.reason or Reason.UNEXPLAINED)
    verdict = _verdict(diagnosis, status, vetting.of(status.headline.advice + diagnosis.further_advice))
    stands = verdict.reason is diagnosis.headline.reason
    needs = (
        *needs_of_diagnosis(snapshot, diagnosis, decision.record, actor),
        *decision.needs,
        needs_of_advice(vetting.needs, actor),
    )
    return replace(
        decision,
        verdict=verdict,
        repairs=decision.repairs or (record.reason if record and verdict.plan else None),
        needs=slow_reads_last(needs, actor, permitted=decision.permitted),
        two_readings=stands and has_trait(verdict.reason, Trait.TWO_READINGS),
        is_final=stands and is_final(diagnosis.headline),
        first_seen=diagnosis.first_seen,
    )


def _verdict(diagnosis: Diagnosis, status: RepairStatus, advice: Vetted) -> Verdict:
    """The one place where a whole verdict is put together."""
    return replace(
        replace(diagnosis, headline=status.headline).verdict,
        advice=advice,
        plan=status.plan,
        afterwards=status.afterwards,
        blocked_by=status.blocked_by,
        unchecked=status.unchecked,
        repairing=status.repairing,
        repair_message=status.message,
        held_back_by=status.held_back_by,
    )


def _only_watching(snapshot: Snapshot, diagnosis: Diagnosis, record: Record) -> tuple[Decision, RepairStatus]:
    return Decision(verdict=diagnosis.verdict, record=record), under_way(snapshot, diagnosis.headline, record)


def _between_steps(
    snapshot: Snapshot, diagnosis: Diagnosis, record: Record | None, actor: Actor
) -> tuple[Decision, RepairStatus]:
    ongoing = record if record and record.is_open else None
    finding, plan = _first_plan(snapshot, diagnosis, ongoing)
    if ongoing and (failure := _failure(snapshot, diagnosis, ongoing, plan)):
        record = ongoing = fail(ongoing, snapshot, failure)

    objections = Objections()
    settling = ongoing is not None and _is_settling(snapshot, ongoing, actor)
    if finding and isinstance(plan, Plan):
        settled = _is_settled(snapshot, ongoing, finding)
        objections = check(plan, actor, ongoing, settled=settled)
        is_at_rest = settled or has_rested(snapshot)
        if ongoing and settling and not is_at_rest and _is_owners_turn(plan, objections):
            # A replacement streams before it counts as synchronous. Advice given now would name another target.
            return _only_watching(snapshot, diagnosis, ongoing)
    in_the_way = tuple(objections.in_the_way)
    if finding and isinstance(plan, Plan) and not in_the_way:
        plan = _last_objection(diagnosis, finding, plan, ongoing) or plan

    step = None
    if isinstance(plan, Plan) and not in_the_way and actor.identity:
        step, record = plan.steps[0], _claim(snapshot, plan, ongoing, record)
    elif ongoing and ongoing.stage is Stage.ACTIVE and not (settling and objections.permitted):
        record = replace(ongoing, stage=Stage.WAITING)
    decision = Decision(
        verdict=diagnosis.verdict,
        record=record,
        repairs=plan.reason if isinstance(plan, Plan) else None,
        plan=plan.steps if isinstance(plan, Plan) else (),
        step=step,
        handback=primary_update(plan.outcome) if isinstance(plan, Plan) else PrimaryUpdate.NONE,
        permitted=isinstance(plan, Plan) and objections.permitted,
        in_the_way=in_the_way,
        refused=any(objection.guard in objections.refused for objection in in_the_way),
        warnings=tuple(objections.warnings.values()),
        due_at=_next_change(snapshot, diagnosis, objections),
        needs=needs_of_guards(objections, record, actor) if isinstance(plan, Plan) else (),
    )
    return decision, between_steps(snapshot, diagnosis.headline, record, plan, objections, actor)


def _first_plan(
    snapshot: Snapshot, diagnosis: Diagnosis, ongoing: Record | None
) -> tuple[Finding | None, Plan | NoPlan | None]:
    """Of the first cause that is due. Where several instances have it, one with no plan hides no other."""
    due = [finding for finding in diagnosis.findings if _is_due_for_repair(finding, diagnosis, ongoing)]
    plans = [(finding, make_plan(snapshot, finding)) for finding in due if finding.reason is due[0].reason]
    return min(plans, key=lambda pair: isinstance(pair[1], NoPlan), default=(None, None))


def _is_due_for_repair(finding: Finding, diagnosis: Diagnosis, ongoing: Record | None) -> bool:
    remedy = REMEDIES.get(finding.reason)
    return remedy is not None and remedy.is_due(finding, diagnosis, in_mid_repair=ongoing is not None)


def _last_objection(
    diagnosis: Diagnosis, finding: Finding, plan: Plan, ongoing: Record | None
) -> NoPlan | None:
    """Two rules that hold whatever the guards say."""
    for ahead in diagnosis.findings[: diagnosis.findings.index(finding)]:
        if ahead in diagnosis.lasting and holds_back(ahead, finding):
            return NoPlan(f"{ahead.reason} has to be dealt with first.")
    repetition = _repeats(plan, ongoing) if ongoing else None
    return NoPlan(repetition) if repetition else None


def _is_settled(snapshot: Snapshot, ongoing: Record | None, finding: Finding) -> bool:
    """A proof needs no second reading, if it follows our own step and the spec has not changed since."""
    if not (
        ongoing
        and ongoing.steps
        and isinstance(finding.onset, AtOnce)
        and finding.confidence is Confidence.PROVEN
    ):
        return False
    return ongoing.stage is Stage.ACTIVE and ongoing.steps[-1].generation == snapshot.cluster.generation


def _failure(
    snapshot: Snapshot, diagnosis: Diagnosis, record: Record, plan: Plan | NoPlan | None
) -> str | None:
    """Only a Cluster at rest can show that a repair has not worked."""
    if record.stage is Stage.FAILED or not record.steps or not has_rested(snapshot):
        return None
    if diagnosis.headline.reason is Reason.CONFIGURATION_DRIFT:
        return "A replacement reports another hash than its peers, and still holds the operator up."
    if not (isinstance(plan, Plan) and REMEDIES[plan.reason].shows_a_failure(snapshot)):
        return None
    return _repeats(plan, record)


def _repeats(plan: Plan, record: Record) -> str | None:
    taken = [claimed.step for claimed in record.steps]
    return next(filter(None, (repair_of(step).repeats(step, taken) for step in plan.steps)), None)


def _is_settling(snapshot: Snapshot, record: Record, actor: Actor) -> bool:
    """Until labels and hashes have followed a step, a refusal is no reason to step aside."""
    done_at = record.steps[-1].done_at if record.steps and record.stage is Stage.ACTIVE else None
    if done_at and record.renewed_at and actor.identity is None:
        # An onlooker stores nothing, so it finds an abandoned step newly done each time.
        done_at = min(done_at, record.renewed_at)
    return done_at is not None and snapshot.now < done_at + snapshot.timings.settling


def _is_owners_turn(plan: Plan, objections: Objections) -> bool:
    return plan.steps[0].moves_primary and not objections.permitted


def _claim(snapshot: Snapshot, plan: Plan, ongoing: Record | None, stored: Record | None) -> Record:
    cluster, step = snapshot.cluster, plan.steps[0]
    record = ongoing or Record(
        cluster_uid=cluster.uid,
        operator_hash=cluster.operator_hash,
        reason=plan.reason,
        began_at=snapshot.now,
        original_pods={instance.name: instance.uid for instance in snapshot.instances},
        resource_version=stored.resource_version if stored else None,
    )
    claimed = Claimed(
        step=step, witness=witness(snapshot, step), generation=cluster.generation, at=snapshot.now
    )
    reason = record.reason if record.steps else plan.reason
    return replace(
        record, reason=reason, stage=Stage.ACTIVE, steps=(*record.steps, claimed), remaining=plan.steps[1:]
    )


def _held(record: Record | None, snapshot: Snapshot, actor: Actor) -> Record | None:
    """An active repair is held by its actor, who renews that. Any other is free for whoever comes next."""
    if record is None or actor.identity is None:
        return snapshot.record
    if record.stage is not Stage.ACTIVE:
        return replace(record, holder=None)
    is_fresh = (
        record.renewed_at is not None and snapshot.now < record.renewed_at + snapshot.timings.renew_after
    )
    if record == snapshot.record and record.holder == actor.identity and is_fresh:
        return record
    return replace(record, holder=actor.identity, renewed_at=snapshot.now)


def _next_change(snapshot: Snapshot, diagnosis: Diagnosis, objections: Objections) -> datetime | None:
    moments = [diagnosis.due_at]
    if diagnosis.headline.state is State.STALLED or GuardName.NOT_PAUSED in objections.refused:
        moments += [policy.pause for policy in (snapshot.policy, snapshot.fleet_policy) if policy]
    if GuardName.IN_WINDOW in objections.refused and snapshot.policy.window:
        moments.append(snapshot.policy.window.next_opening(snapshot.now))
    if GuardName.GATE_SHUT in objections.refused and snapshot.history:
        moments.append(snapshot.history.steady_since + snapshot.timings.rest)
    return min((moment for moment in moments if moment and moment > snapshot.now), default=None)
