"""What is worth reading next. Each round is dearer than the last, and most Clusters never get to it."""

from cnpg_unstick.diagnosis.diagnose import Diagnosis
from cnpg_unstick.diagnosis.reported import reported_stall
from cnpg_unstick.diagnosis.table import DETECTORS, LAST_RESORTS
from cnpg_unstick.model.needs import Need
from cnpg_unstick.model.record import Record, Stage
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.verdict import State
from cnpg_unstick.repair.actor import Actor
from cnpg_unstick.repair.guards import table
from cnpg_unstick.repair.guards.check import Objections

Rounds = tuple[frozenset[Need], ...]

_LOGS = (Subject.OPERATOR_LOG, Subject.INSTANCE_LOGS)


def needs_of_diagnosis(
    snapshot: Snapshot, diagnosis: Diagnosis, record: Record | None, actor: Actor
) -> Rounds:
    is_being_repaired = record is not None and record.stage is Stage.ACTIVE
    has_begun = record is not None and record.is_open
    if not actor.thorough and (diagnosis.is_final or is_being_repaired):
        return ()
    is_quiet = diagnosis.verdict.state is State.HEALTHY and not has_begun and not actor.thorough
    asked = [each for each in (*DETECTORS, *LAST_RESORTS) if each.when_quiet or not is_quiet]
    first = frozenset(
        need for each in asked for need in each.needs if not (is_quiet and need is Subject.EVENTS)
    )
    second = frozenset(need for each in asked for need in each.also_needs(snapshot))
    # After a restart, only the log that showed a stall can show that it has not ended.
    second |= {
        need
        for each in asked
        if reported_stall(snapshot, *each.reasons)
        for need in each.confirms_with(snapshot)
        if need in _LOGS
    }
    if actor.thorough:  # a rejected reload shows nowhere else
        second |= {Subject.INSTANCE_LOGS}
    lead = diagnosis.detector
    # In mid-repair a proof comes and goes within moments, which is no reason to exec into a pod.
    if lead is None or (lead.proof_is_final and has_begun and not actor.thorough):
        return first, second
    return first, second, frozenset(lead.confirms_with(snapshot))


def needs_of_guards(objections: Objections, record: Record | None, actor: Actor) -> Rounds:
    rounds = objections.needs_of(table.PERMISSION), objections.needs_of(table.SAFETY)
    if actor.thorough:
        return rounds
    is_refused = any(objection.guard in objections.refused for objection in objections.in_the_way)
    is_settling = record is not None and record.stage is Stage.ACTIVE and is_refused
    return rounds if actor.identity and objections.permitted and not is_settling else ()


def needs_of_advice(needs: frozenset[Need], actor: Actor) -> frozenset[Need]:
    """A dry run at every reconcile is too much for a command that nobody may ever type."""
    return frozenset(need for need in needs if actor.thorough or isinstance(need, Subject))
