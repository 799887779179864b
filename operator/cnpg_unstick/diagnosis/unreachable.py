"""InstanceUnreachable: the operator waits for every pod to answer, and for each one it deleted to go."""

from datetime import timedelta

from cnpg_unstick.cnpg import phases
from cnpg_unstick.cnpg.outdated import why_outdated
from cnpg_unstick.diagnosis.evidence import operator_says, proven_by, quote_operator
from cnpg_unstick.model.finding import Finding, FirstSeen, SinceLastProgress
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.snapshot import CLUSTERS, Snapshot
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.verdict import Confidence, Reason, State

_CANNOT_EXTRACT = "Cannot extract Pod status"


def silent_pods(snapshot: Snapshot) -> list[Instance]:
    return [instance for instance in snapshot.instances if instance.up and instance.status_error]


def find(snapshot: Snapshot) -> Finding | None:
    return _cut_off(snapshot) or _never_leaves(snapshot) or _silent(snapshot)


def _cut_off(snapshot: Snapshot) -> Finding | None:
    """We may well hear a pod that the operator does not."""
    cluster, primary = snapshot.cluster, snapshot.primary
    line = operator_says(snapshot, _CANNOT_EXTRACT)
    if cluster.phase == phases.STATUS_UNREACHABLE:
        whom = "any instance"
    elif primary and primary.up and _misses_the_primary(snapshot):
        whom = f"the primary, {primary.name},"
    elif line and snapshot.all_up and _waits_for_an_answer(snapshot):
        whom = "one instance"
    else:
        return None
    works = ["PostgreSQL itself works, and answers through the API server."] * any(
        i.status and i.status.lsn is not None for i in snapshot.instances
    )
    is_tls = line is not None and any(word in line.detail for word in ("x509", "tls:"))
    return Finding(
        reason=Reason.INSTANCE_UNREACHABLE,
        confidence=proven_by(line or cluster.phase == phases.STATUS_UNREACHABLE),
        onset=FirstSeen(),
        message=f"The operator gets no answer from {whom} on port 8000, and does nothing until it does.",
        evidence=(*quote_operator(snapshot, line), *works),
        next_step="Remove no pod. Check that the server's certificate and its CA belong together: "
        + snapshot.command("kubectl", "get", CLUSTERS, cluster.name, "-o", "jsonpath={.status.certificates}")
        if is_tls
        else "Remove no pod. Let the operator's pods reach that port; a network policy is the usual obstacle: "
        + snapshot.command("kubectl", "get", "networkpolicies"),
    )


def _misses_the_primary(snapshot: Snapshot) -> bool:
    cluster = snapshot.cluster
    is_settled = cluster.current_primary == cluster.target_primary and not cluster.is_replica
    return is_settled and cluster.reported_primary.get(cluster.current_primary) is False


def _waits_for_an_answer(snapshot: Snapshot) -> bool:
    """The operator repeats it every few seconds while it does."""
    line = operator_says(snapshot, "Waiting for Pods to report HTTP status")
    return bool(line and line.at and snapshot.now - line.at < timedelta(minutes=1))


def _never_leaves(snapshot: Snapshot) -> Finding | None:
    for instance in snapshot.instances:
        if instance.deletion_deadline and instance.deletion_deadline <= snapshot.now:
            return Finding(
                reason=Reason.INSTANCE_UNREACHABLE,
                confidence=Confidence.LIKELY,
                message=f"{instance.name} is still terminating after its time to shut down ran out.",
                next_step=f"Check node {instance.node} and the pod's finalizers. Force nothing while PostgreSQL may "
                "still be running there: " + snapshot.command("kubectl", "describe", "pod", instance.name),
                onset=SinceLastProgress(instance.deletion_deadline),
            )
    return None


def _silent(snapshot: Snapshot) -> Finding | None:
    silent = silent_pods(snapshot)
    # If none answers, the fault is more likely on our own path to them.
    if not silent or not any(instance.status for instance in snapshot.instances):
        return None
    if snapshot.cluster.phase == phases.HEALTHY and not any(
        why_outdated(snapshot, i) for i in snapshot.instances
    ):
        return None  # no rollout is waiting for it
    return Finding(
        reason=Reason.INSTANCE_UNREACHABLE,
        confidence=Confidence.LIKELY,
        # One answer that is late may be a busy node. Only a series of readings can call it a stall.
        state=State.STALLED if snapshot.history else State.UNKNOWN,
        message=f"There is no usable /pg/status from {listed(i.name for i in silent)} ({silent[0].status_error}), "
        "and the operator waits until every pod answers.",
        next_step="See why: " + snapshot.logs(silent[0].name),
        onset=FirstSeen(),
        meanwhile=State.UNKNOWN,
    )
