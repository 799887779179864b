"""InstanceUnreachable: the operator waits for every pod to answer, and for each one it deleted to go."""

from collections.abc import Iterator
from datetime import timedelta

from cnpg_unstick.cnpg import phases
from cnpg_unstick.cnpg.outdated import why_outdated
from cnpg_unstick.cnpg.waits import primary_unheard, was_unreachable_for_a_moment
from cnpg_unstick.diagnosis.detector import OPERATOR_LOG, detector
from cnpg_unstick.diagnosis.evidence import (
    CANNOT_EXTRACT,
    certificate_refused,
    operator_says,
    proven_by,
    quote_operator,
)
from cnpg_unstick.diagnosis.progress import is_shutting_down
from cnpg_unstick.model.advice import advise
from cnpg_unstick.model.commands import CLUSTERS, logs, look
from cnpg_unstick.model.finding import Finding, FirstSeen, SinceLastProgress, pod_ref
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.verdict import Confidence, Reason, State


@detector(confirms_with=OPERATOR_LOG, without_pods=True, when_quiet=True)
def unheard(snapshot: Snapshot) -> Iterator[Finding]:
    if finding := _cut_off(snapshot) or _silent(snapshot):
        yield finding


def _cut_off(snapshot: Snapshot) -> Finding | None:
    """We may well hear a pod that the operator does not."""
    cluster, primary = snapshot.cluster, snapshot.primary
    line = operator_says(snapshot, CANNOT_EXTRACT)
    is_sure = True
    if was_unreachable_for_a_moment(snapshot):
        return None
    if cluster.phase == phases.STATUS_UNREACHABLE:
        whom = "any instance"
    elif primary and snapshot.primary_is_up and primary_unheard(snapshot):
        whom = f"the primary, {primary.name},"
    elif standbys := _heard_only_by_us(snapshot):
        whom, is_sure = listed(standbys), bool(line)
    elif line and snapshot.all_up and _waits_for_an_answer(snapshot):
        whom = "one instance"
    else:
        return None
    evidence = quote_operator(snapshot, line)
    if any(i.status and i.status.lsn is not None for i in snapshot.instances):
        evidence += ("PostgreSQL itself works, and answers through the API server.",)
    if certificate_refused(snapshot):
        advice = advise(
            "Remove no pod. Check that the server's certificate and its CA belong together.",
            look("get", CLUSTERS, cluster.name, "-o", "jsonpath={.status.certificates}"),
        )
    else:
        advice = advise(
            "Remove no pod. Let the operator's pods reach port 8000. Most often a network policy blocks it.",
            look("get", "networkpolicies"),
        )
    return Finding(
        reason=Reason.INSTANCE_UNREACHABLE,
        subject=snapshot.ref,
        confidence=proven_by(line or cluster.phase == phases.STATUS_UNREACHABLE),
        onset=FirstSeen(),
        message=f"The operator gets no answer from {whom} on port 8000, and does nothing until it does.",
        evidence=evidence,
        advice=advice,
        is_inconclusive=not is_sure,
    )


def _heard_only_by_us(snapshot: Snapshot) -> list[str]:
    """The status lists a standby that gave no answer too, but without its timeline."""
    answering = (pod.name for pod in snapshot.standbys if pod.status and pod.status.timeline)
    return [name for name in answering if name in snapshot.cluster.unheard] if snapshot.all_up else []


def _waits_for_an_answer(snapshot: Snapshot) -> bool:
    """The operator repeats it every few seconds while it does."""
    line = operator_says(snapshot, "Waiting for Pods to report HTTP status")
    return bool(line and line.at and snapshot.now - line.at < timedelta(minutes=1))


def _silent(snapshot: Snapshot) -> Finding | None:
    silent = snapshot.silent
    # If none answers, the fault is more likely on our own path to them.
    if not silent or not any(instance.status for instance in snapshot.instances):
        return None
    is_outdated = any(why_outdated(snapshot, i) for i in snapshot.instances)
    if snapshot.cluster.phase == phases.HEALTHY and not is_outdated:
        return None  # no rollout is waiting for it
    return Finding(
        reason=Reason.INSTANCE_UNREACHABLE,
        subject=pod_ref(silent[0].name),
        confidence=Confidence.LIKELY,
        onset=FirstSeen(),
        message=f"There is no usable /pg/status from {listed(i.name for i in silent)} ({silent[0].status_error}), "
        "and the operator waits until every pod answers.",
        advice=advise(f"Read the log of {silent[0].name}.", logs(silent[0].name)),
        # One answer that is late may be a busy node. Only a series of readings can call it a stall.
        is_inconclusive=snapshot.history is None,
        meanwhile=State.UNKNOWN,
    )


@detector(reads=(Subject.NODES,))
def never_leaves(snapshot: Snapshot) -> Iterator[Finding]:
    for pod in snapshot.instances:
        if pod.deletion_deadline is None or is_shutting_down(snapshot, pod):
            continue
        is_overdue = pod.deletion_deadline <= snapshot.now
        yield Finding(
            reason=Reason.INSTANCE_UNREACHABLE,
            subject=pod_ref(pod.name),
            confidence=Confidence.LIKELY,
            onset=SinceLastProgress(pod.deletion_deadline if is_overdue else pod.deletion_began),
            message=f"{pod.name} is still terminating, "
            + (
                "and its time to shut down is over."
                if is_overdue
                else f"and nothing on node {pod.node} answers."
            ),
            advice=advise(
                f"Do not force the pod away: PostgreSQL may still run in it. Check node {pod.node} and the pod's "
                "finalizers.",
                look("describe", "pod", pod.name),
            ),
        )
