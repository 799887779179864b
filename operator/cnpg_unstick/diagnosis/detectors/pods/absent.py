"""There is no instance to start from: BootstrapSourceMissing, Unrecoverable and NotReconciled."""

from collections.abc import Iterator

from cnpg_unstick.cnpg import phases
from cnpg_unstick.cnpg.waits import what_keeps_a_pod_away
from cnpg_unstick.diagnosis.detector import OPERATOR_LOG, THE_LOOP, detector
from cnpg_unstick.diagnosis.evidence import (
    last_event,
    operator_says,
    operators_latest_line,
    proven_by,
    quote_operator,
)
from cnpg_unstick.diagnosis.primary_first import primary_first
from cnpg_unstick.model.advice import Performs, advise, offer
from cnpg_unstick.model.commands import RESUMES_OPERATOR, look, on_operator, reload
from cnpg_unstick.model.finding import Finding, FirstSeen, SinceLastProgress
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.verdict import Confidence, Reason


@detector(reads=THE_LOOP, confirms_with=OPERATOR_LOG)
def source_missing(snapshot: Snapshot) -> Iterator[Finding]:
    cluster = snapshot.cluster
    has_begun = cluster.current_primary or cluster.instance_names or snapshot.jobs
    if has_begun or not cluster.restores_from or isinstance(what_keeps_a_pod_away(snapshot), str):
        return
    line = operator_says(snapshot, "backup object", "Volume snapshots")
    yield Finding(
        reason=Reason.BOOTSTRAP_SOURCE_MISSING,
        subject=snapshot.ref,
        confidence=proven_by(line),
        onset=SinceLastProgress(cluster.created_at),
        message=f"The restore has not begun. The operator waits for {cluster.restores_from} to exist and be complete.",
        evidence=quote_operator(snapshot, line),
        advice=advise("Check that it is in this namespace.", look("get", cluster.restores_from)),
    )


@detector(without_pods=True)
def unrecoverable(snapshot: Snapshot) -> Iterator[Finding]:
    cluster = snapshot.cluster
    is_for_a_job = "jobs" in cluster.phase_reason or any(job.failure for job in snapshot.jobs or ())
    if cluster.phase != phases.UNRECOVERABLE or is_for_a_job or any(i.active for i in snapshot.instances):
        return
    yield Finding(
        reason=Reason.UNRECOVERABLE,
        subject=snapshot.ref,
        confidence=Confidence.PROVEN,
        onset=SinceLastProgress(),
        message="The operator finds no instance to start from, and has given up.",
        evidence=(f"The operator says: {cluster.phase_reason}",),
        advice=advise(
            "Do not delete the Cluster while a PVC or a retained volume may hold its data. If none does, restore a "
            "backup into a new Cluster. See what is left.",
            look("get", "pvc,pv"),
        ),
    )


def unnoticed(snapshot: Snapshot) -> list[str]:
    """Instances that have no pod, and that the status still calls healthy."""
    cluster = snapshot.cluster
    noticed = (*cluster.dangling_pvcs, *cluster.resizing_pvcs)
    return [name for name in snapshot.missing if name in cluster.healthy_names and name not in noticed]


@detector(reads=(Subject.EVENTS, *THE_LOOP), confirms_with=OPERATOR_LOG)
def not_reconciled(snapshot: Snapshot) -> Iterator[Finding]:
    gone = unnoticed(snapshot)
    if not gone or Subject.PODS in snapshot.gaps or isinstance(what_keeps_a_pod_away(snapshot), str):
        return
    kills = (event.last_at for name in gone if (event := last_event(snapshot, name, "Killing")))
    began = max(filter(None, kills), default=None)
    what = f"There is no pod for {listed(gone)}" if snapshot.instances else "There are no pods"
    restart_it = on_operator(snapshot.operator, Performs(RESUMES_OPERATOR), "rollout", "restart")
    look_again = advise(
        "Discard nothing: the data is on the PVCs. Make the operator look at the Cluster.",
        reload(snapshot.cluster),
    )
    advice = primary_first(snapshot, look_again)
    if advice == look_again:
        advice += offer(
            "If that changes nothing, restart the operator, which affects all its Clusters.", restart_it
        )
    else:
        advice += advise("If no pod appears, restart the operator while the fence is still in place.")
    yield Finding(
        reason=Reason.NOT_RECONCILED,
        subject=snapshot.ref,
        confidence=Confidence.LIKELY,
        onset=SinceLastProgress(began) if began else FirstSeen(),
        message=f"{what}, and the status is stale: the operator has not reconciled this Cluster since.",
        evidence=operators_latest_line(snapshot),
        advice=advice,
    )
