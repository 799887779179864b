"""What is worth reading next. Each round is dearer than the last, and most Clusters never get to it."""

from collections.abc import Iterable

from cnpg_unstick.diagnosis.causes import DETECTORS, Trait, finds_only_risks, has_trait, reasons_of
from cnpg_unstick.diagnosis.diagnose import Diagnosis, Headline
from cnpg_unstick.diagnosis.evidence import log_of
from cnpg_unstick.diagnosis.reported import reported_since
from cnpg_unstick.model.needs import Need
from cnpg_unstick.model.record import Claimed, Record, Stage
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.verdict import Confidence, State
from cnpg_unstick.repair.actor import Actor
from cnpg_unstick.repair.guards import table
from cnpg_unstick.repair.guards.check import Objections
from cnpg_unstick.repair.steps.table import kind_of

Rounds = tuple[frozenset[Need], ...]

_LOGS = (Subject.OPERATOR_LOG, Subject.INSTANCE_LOGS)


def needs_of_diagnosis(
    snapshot: Snapshot, diagnosis: Diagnosis, record: Record | None, actor: Actor
) -> Rounds:
    has_begun, headline = record is not None and record.is_open, diagnosis.headline
    if record and record.stage is Stage.ACTIVE and not actor.thorough:
        return _needs_of_step(snapshot, record.in_flight) if record.in_flight else ()
    if is_final(headline) and not actor.thorough:
        return ()
    is_quiet = headline.state is State.HEALTHY and not has_begun and not actor.thorough
    asked = [each for each in DETECTORS if each.when_quiet or not is_quiet]
    if not actor.seeks_risks:
        asked = [each for each in asked if not finds_only_risks(each)]
    first = frozenset[Need](
        need for each in asked for need in each.reads if not (is_quiet and need is Subject.EVENTS)
    )
    second = {need for each in asked for need in each.also_reads(snapshot)}
    # After a restart, only the log that showed a stall can show that it has not ended.
    reported = (each for each in asked if reported_since(snapshot, *reasons_of(each)))
    second.update(need for each in reported for need in each.confirms_with(snapshot) if need in _LOGS)
    if actor.thorough or headline.state is State.UNKNOWN:  # a rejected reload shows nowhere else
        second.add(Subject.INSTANCE_LOGS)
    if not actor.seeks_risks and not _may_be_full_unseen(snapshot):
        second.discard(Subject.METRICS)
    if actor.thorough:  # someone waits at a terminal, and these go by no other read
        first |= second & {Subject.INSTANCE_LOGS, Subject.METRICS}
    third = {need for each in diagnosis.to_confirm for need in each.confirms_with(snapshot)}
    if (
        has_begun and not actor.thorough
    ):  # a proof then comes and goes within moments: no reason to exec into a pod
        third.discard(Subject.SETTINGS)
    return first, frozenset(second), frozenset(third)


def _may_be_full_unseen(snapshot: Snapshot) -> bool:
    """Where the primary's log is silent or withheld, its sizes are the only hint."""
    is_tried = snapshot.instance_logs is not None or Subject.INSTANCE_LOGS in snapshot.gaps
    return is_tried and not log_of(snapshot, snapshot.cluster.current_primary)


def _needs_of_step(snapshot: Snapshot, claimed: Claimed) -> Rounds:
    # Only its log shows that a standby which a step waits for will never stream.
    is_slow = snapshot.now > claimed.at + snapshot.timings.settling
    return (frozenset((*kind_of(claimed.step).shown_by, *([Subject.INSTANCE_LOGS] if is_slow else ()))),)


def slow_reads_last(rounds: Rounds, actor: Actor, *, permitted: bool) -> Rounds:
    """A port that drops packets takes seconds, which a step cannot spare: it needs a survey that is fresh."""
    if actor.thorough and actor.identity is None:
        return rounds
    may_step = permitted and actor.identity is not None
    slow = frozenset[Need]([Subject.METRICS])
    others = tuple(needs - slow for needs in rounds)
    return (*others, slow) if others != rounds and not may_step else others


def is_final(headline: Headline) -> bool:
    return has_trait(headline.reason, Trait.FINAL) and headline.confidence is Confidence.PROVEN


def needs_of_guards(objections: Objections, record: Record | None, actor: Actor) -> Rounds:
    rounds = objections.needs_of(table.PERMISSION), objections.needs_of(table.SAFETY)
    if actor.thorough:
        return rounds
    is_refused = any(objection.guard in objections.refused for objection in objections.in_the_way)
    is_settling = record is not None and record.stage is Stage.ACTIVE and is_refused
    return rounds if actor.identity and objections.permitted and not is_settling else ()


def needs_of_advice(needs: Iterable[Need], actor: Actor) -> frozenset[Need]:
    """A dry run at every reconcile is too much for a command that nobody may ever type."""
    return frozenset(need for need in needs if actor.thorough or isinstance(need, Subject))
