"""Brings the repair record up to date with what has happened since it was written."""

from dataclasses import replace

from cnpg_unstick.cnpg.unrecoverable import was_ignored
from cnpg_unstick.diagnosis.causes import Trait, reasons_with
from cnpg_unstick.diagnosis.clock import never_streams
from cnpg_unstick.diagnosis.detectors.rollout.hashes import has_settled
from cnpg_unstick.diagnosis.diagnose import Diagnosis
from cnpg_unstick.diagnosis.progress import has_rested
from cnpg_unstick.model.finding import Finding, pod_ref
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.record import Claimed, Record, Stage
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.units import format_duration
from cnpg_unstick.model.verdict import Reason
from cnpg_unstick.repair.actor import Actor
from cnpg_unstick.repair.remedies.table import REMEDIES
from cnpg_unstick.repair.steps.kind import Progress
from cnpg_unstick.repair.steps.rebuild import clones
from cnpg_unstick.repair.steps.table import kind_of, pod_to_return, progress_of

_MOST_WITHDRAWALS = 20


def review(snapshot: Snapshot, diagnosis: Diagnosis, actor: Actor) -> Record | None:
    record = snapshot.record
    if record is None or not record.is_open or Subject.PODS in snapshot.gaps:
        return record
    claimed = record.in_flight
    progress = progress_of(claimed, snapshot) if claimed else Progress.DONE
    if claimed and progress is Progress.UNSEEN:
        if snapshot.now < claimed.at + snapshot.timings.claim_lifetime:
            return record  # its request may still be on the way
        record = fail_if_futile(withdraw(record), snapshot, "it was not confirmed")
    elif claimed:
        record = replace(record, withdrawals=0)
    if _is_superseded(record, snapshot):
        return replace(record, stage=Stage.CLOSED)
    if record.stage is Stage.FAILED:
        return replace(record, stage=Stage.CLOSED) if _is_forgiven(record, snapshot, diagnosis) else record

    if claimed and record.in_flight:
        if progress is not Progress.DONE:
            return _while_undone(record, claimed, progress, snapshot, diagnosis, actor)
        record = _with_last(record, replace(claimed, done_at=snapshot.now))
    if _operator_moves(record, diagnosis) or _way_is_clear(record, snapshot, diagnosis):
        return replace(record, stage=Stage.SUCCEEDED if record.steps else Stage.CLOSED, remaining=())
    return record


def _is_superseded(record: Record, snapshot: Snapshot) -> bool:
    cluster = snapshot.cluster
    has_new_operator = cluster.operator_hash not in ("", record.operator_hash)
    is_anothers = record.cluster_uid != cluster.uid or record.reason not in REMEDIES
    return is_anothers or has_new_operator or snapshot.is_being_deleted


def _is_forgiven(failed: Record, snapshot: Snapshot, diagnosis: Diagnosis) -> bool:
    retried = snapshot.policy.retry not in (None, failed.retry, failed.inherited_retry)
    return (
        retried
        or _operator_moves(failed, diagnosis)
        or (snapshot.all_up and _way_is_clear(failed, snapshot, diagnosis))
    )


def withdraw(record: Record) -> Record:
    """Takes back the claim to a step that was not taken."""
    remaining = (record.steps[-1].step, *record.remaining)
    return replace(record, steps=record.steps[:-1], remaining=remaining, withdrawals=record.withdrawals + 1)


def fail_if_futile(record: Record, snapshot: Snapshot, cause: str) -> Record:
    """After a withdrawal. A dry run that passes does not show that the real request ever will."""
    if record.withdrawals < _MOST_WITHDRAWALS:
        return record
    failure = (
        f'The step "{record.remaining[0]}" was claimed {record.withdrawals} times, and never took effect'
    )
    return replace(fail(record, snapshot, f"{failure}: {cause.rstrip('.')}."), holder=None)


def fail(record: Record, snapshot: Snapshot, failure: str) -> Record:
    policy = snapshot.policy
    return replace(
        record,
        stage=Stage.FAILED,
        failure=failure,
        retry=policy.retry,
        inherited_retry=policy.inherited_retry,
    )


def _with_last(record: Record, claimed: Claimed) -> Record:
    return replace(record, steps=(*record.steps[:-1], claimed))


def _while_undone(
    record: Record,
    claimed: Claimed,
    progress: Progress,
    snapshot: Snapshot,
    diagnosis: Diagnosis,
    actor: Actor,
) -> Record:
    step, kind = claimed.step, kind_of(claimed.step)
    pod = snapshot.instance(step.pod)
    if progress is Progress.TAKEN_BACK and not kind.clones:
        still = snapshot.cluster.current_primary
        return fail(record, snapshot, f'The step "{step}" was taken back, and {still} is still the primary.')
    if progress is Progress.TAKEN_BACK and pod and was_ignored(pod):
        return fail(
            record, snapshot, f"The operator did not act on the mark on {pod.name}, so it was taken back."
        )
    is_for_a_standby = step.pod != snapshot.cluster.current_primary
    if progress is Progress.TAKEN_BACK or (
        kind.steps_aside and is_for_a_standby and not snapshot.primary_is_up
    ):
        return replace(record, stage=Stage.CLOSED, remaining=())
    keeps_its_name = (kind.removes_pod or kind.steps_aside) and not kind.clones
    if diagnosis.headline.reason is Reason.HIBERNATED or (
        keeps_its_name and step.pod not in snapshot.cluster.instance_names
    ):
        return replace(record, stage=Stage.CLOSED)  # the pod is no longer meant to come back
    if hopeless := _never_streams(claimed, snapshot, diagnosis):
        # A standby that had lost its WAL anyway is no fault of the repair, so it keeps no slot.
        ended = fail(record, snapshot, hopeless.message)
        return (
            ended if step.moves_primary or kind.clones else replace(ended, stage=Stage.CLOSED, remaining=())
        )
    if failure := _broken_too(claimed, snapshot):
        return fail(record, snapshot, failure)
    moved_at = claimed.progress_at or claimed.at
    advanced_at = snapshot.history.replay_advanced_at if snapshot.history else None
    if advanced_at and advanced_at > moved_at + snapshot.timings.note_progress_every:
        return _with_last(record, replace(claimed, progress_at=advanced_at))
    # While its hold had lapsed, the API server may have been away, and then the operator could not act either.
    lifetime = snapshot.timings.claim_lifetime
    lapsed_at = record.renewed_at + lifetime if record.renewed_at and actor.identity else snapshot.now
    if lapsed_at < snapshot.now:
        moved_at += snapshot.now - lapsed_at
        record = _with_last(record, replace(claimed, progress_at=min(moved_at, snapshot.now)))
    patience = snapshot.cluster.smart_shutdown + actor.step_timeout
    if snapshot.now > moved_at + patience:
        return fail(
            record, snapshot, f'The step "{claimed.step}" made no progress for {format_duration(patience)}.'
        )
    return record


def _never_streams(claimed: Claimed, snapshot: Snapshot, diagnosis: Diagnosis) -> Finding | None:
    """The step is done once its standbys stream, and this shows that one never will."""
    awaited = snapshot.standbys if claimed.step.moves_primary else _new_pods(claimed, snapshot)
    subjects = [pod_ref(pod.name) for pod in awaited if not pod.terminating]
    return next((f for f in diagnosis.findings if f.subject in subjects and never_streams(f)), None)


def _new_pods(claimed: Claimed, snapshot: Snapshot) -> list[Instance]:
    """Those that the operator has made as a result of the step."""
    step, kind = claimed.step, kind_of(claimed.step)
    if kind.clones:
        return clones(snapshot)
    pod = snapshot.instance(pod_to_return(step, snapshot)) if kind.removes_pod or kind.ends_outage else None
    return [pod] if pod and pod.uid != claimed.witness and not pod.terminating else []


def _broken_too(claimed: Claimed, snapshot: Snapshot) -> str | None:
    patience = max(snapshot.policy.stall_after, snapshot.timings.settling)  # a first pull or start may fail
    for pod in _new_pods(claimed, snapshot):
        since = max(filter(None, (pod.created_at, pod.ready_changed_at)), default=snapshot.now)
        if pod.trouble and snapshot.now >= since + patience:
            return f"{pod.name} was created again, and is broken too: {pod.trouble.detail}."
    return None


def _operator_moves(record: Record, diagnosis: Diagnosis) -> bool:
    return REMEDIES[record.reason].is_over(record, diagnosis)


def _way_is_clear(record: Record, snapshot: Snapshot, diagnosis: Diagnosis) -> bool:
    if diagnosis.has(record.reason, *reasons_with(Trait.CONTINUES_REPAIR)) or REMEDIES[
        record.reason
    ].may_return(snapshot):
        return False
    if any(each.up and not each.status for each in snapshot.instances):
        return False
    to_remove = {record.original_pods.get(step.pod) for step in record.remaining if kind_of(step).removes_pod}
    if any(instance.uid in to_remove for instance in snapshot.instances):
        # While a standby is away, old and new pods can agree. Only a whole Cluster at rest shows that they do.
        return has_settled(snapshot) and has_rested(snapshot)
    return True
