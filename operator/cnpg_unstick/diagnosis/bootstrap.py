"""There is no instance to start from: BootstrapSourceMissing, Unrecoverable and NotReconciled."""

from cnpg_unstick.cnpg import phases
from cnpg_unstick.cnpg.waits import what_keeps_a_pod_away
from cnpg_unstick.diagnosis.evidence import last_event, operator_says, proven_by, quote_operator
from cnpg_unstick.model.finding import Finding, FirstSeen, SinceLastProgress
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.verdict import Confidence, Reason


def source_missing(snapshot: Snapshot) -> Finding | None:
    cluster = snapshot.cluster
    has_begun = cluster.current_primary or cluster.instance_names or snapshot.jobs
    if has_begun or not cluster.restores_from or isinstance(what_keeps_a_pod_away(snapshot), str):
        return None
    line = operator_says(snapshot, "backup object", "Volume snapshots")
    return Finding(
        reason=Reason.BOOTSTRAP_SOURCE_MISSING,
        confidence=proven_by(line),
        onset=SinceLastProgress(cluster.created_at),
        message=f"The restore has not begun. The operator waits for {cluster.restores_from} to exist and be complete.",
        evidence=quote_operator(snapshot, line),
        next_step="It has to be in this namespace: "
        + snapshot.command("kubectl", "get", cluster.restores_from),
    )


def unrecoverable(snapshot: Snapshot) -> Finding | None:
    cluster = snapshot.cluster
    is_for_a_job = "jobs" in cluster.phase_reason or any(job.failure for job in snapshot.jobs or ())
    if cluster.phase != phases.UNRECOVERABLE or is_for_a_job or any(i.active for i in snapshot.instances):
        return None
    return Finding(
        reason=Reason.UNRECOVERABLE,
        confidence=Confidence.PROVEN,
        onset=SinceLastProgress(),
        message="The operator finds no instance to start from, and has given up.",
        evidence=(f"The operator says: {cluster.phase_reason}",),
        next_step="Do not delete the Cluster while a claim or a retained volume may hold its data. If none does, "
        "restore a backup into a new Cluster. What is left: " + snapshot.command("kubectl", "get", "pvc,pv"),
    )


def unnoticed(snapshot: Snapshot) -> list[str]:
    """Instances that have no pod, and that the status still calls healthy."""
    cluster = snapshot.cluster
    noticed = (*cluster.dangling_claims, *cluster.resizing_claims)
    return [name for name in snapshot.missing if name in cluster.healthy_names and name not in noticed]


def not_reconciled(snapshot: Snapshot) -> Finding | None:
    gone = unnoticed(snapshot)
    if not gone or Subject.PODS in snapshot.gaps or isinstance(what_keeps_a_pod_away(snapshot), str):
        return None
    kills = (event.last_at for name in gone if (event := last_event(snapshot, name, "Killing")))
    began = max(filter(None, kills), default=None)
    what = (
        f"{listed(gone)} {'has' if len(gone) == 1 else 'have'} no pod"
        if snapshot.instances
        else "There are no pods"
    )
    last = next(reversed(snapshot.operator_log or ()), None)
    return Finding(
        reason=Reason.NOT_RECONCILED,
        confidence=Confidence.LIKELY,
        onset=SinceLastProgress(began) if began else FirstSeen(),
        message=f"{what}, and the status is stale: the operator has not reconciled this Cluster since.",
        evidence=(f"Its last word on it: {last}",) if last else quote_operator(snapshot, None),
        next_step="Discard nothing: the data is on the claims. Make the operator look at the Cluster: "
        + snapshot.command("kubectl", "cnpg", "reload", snapshot.cluster.name)
        + " If that changes nothing, restart it, which affects all its Clusters: "
        + snapshot.operator_command("rollout", "restart").optional(),
    )
