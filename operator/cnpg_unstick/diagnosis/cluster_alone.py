"""What a Cluster says by itself, when its pods are not at hand."""

from dataclasses import replace

from cnpg_unstick.cnpg import phases
from cnpg_unstick.cnpg.operator import operator_version
from cnpg_unstick.cnpg.releases import Gate, gate_of
from cnpg_unstick.diagnosis.configuration import WAY_ROUND
from cnpg_unstick.diagnosis.table import DETECTORS
from cnpg_unstick.model.finding import AtOnce, Finding
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.verdict import Confidence, Reason, State

_CHOSEN_WAITS = {
    phases.WAITING_FOR_USER: Reason.SUPERVISED_SWITCHOVER,
    phases.UPGRADE_DELAYED: Reason.ROLLOUT_DELAYED,
}


def guess(snapshot: Snapshot) -> Finding | None:
    detectors = (
        *(each.detect for each in DETECTORS if each.without_pods),
        _chosen_wait,
        _pod_missing,
        _split,
    )
    finding = next(filter(None, (detect(snapshot) for detect in detectors)), None)
    # One object cannot show how long it has been like this, and nobody saves it in passing.
    return finding and replace(finding, confidence=Confidence.LIKELY, onset=AtOnce())


def _likely(reason: Reason, message: str, next_step: str, state: State = State.STALLED) -> Finding:
    return Finding(
        reason=reason,
        confidence=Confidence.LIKELY,
        onset=AtOnce(),
        state=state,
        message=message,
        next_step=next_step,
    )


def _chosen_wait(snapshot: Snapshot) -> Finding | None:
    reason = _CHOSEN_WAITS.get(snapshot.cluster.phase)
    message = f"The phase is: {snapshot.cluster.phase}."
    return _likely(reason, message, "", State.WAITING) if reason else None


def _pod_missing(snapshot: Snapshot) -> Finding | None:
    dangling = snapshot.cluster.dangling_claims
    if not dangling:
        return None
    return _likely(
        Reason.POD_CREATION_REFUSED,
        f"No pod uses {listed(dangling)}. If that lasts, the API server is refusing the pod.",
        "Delete no other pod.",
    )


def _split(snapshot: Snapshot) -> Finding | None:
    cluster = snapshot.cluster
    synchronous = cluster.postgres.synchronous or cluster.postgres.max_sync_replicas
    all_ready = (
        cluster.ready_instances == cluster.instances > 1 and cluster.current_primary == cluster.target_primary
    )
    if not (synchronous and all_ready) or cluster.phase in ("", phases.HEALTHY):
        return None
    if gate_of(operator_version(snapshot)) not in (Gate.STRICT, None):
        return None
    return _likely(
        Reason.CONFIGURATION_SPLIT,
        "Every instance is ready, replication is synchronous, and yet the phase is not healthy. After an "
        "upgrade to or from CloudNativePG 1.27.0, that means that old and new pods report different hashes.",
        WAY_ROUND,
    )
