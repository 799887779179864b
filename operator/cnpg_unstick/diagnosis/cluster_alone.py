"""What a Cluster says by itself, when its pods are not at hand."""

from dataclasses import replace

from cnpg_unstick.cnpg import phases
from cnpg_unstick.cnpg.operator import operator_version
from cnpg_unstick.cnpg.releases import Gate, gate_of
from cnpg_unstick.diagnosis.causes import DETECTORS
from cnpg_unstick.diagnosis.detectors.rollout.hashes import UPGRADE_INSTEAD
from cnpg_unstick.diagnosis.rank import ranked
from cnpg_unstick.model.advice import Advice, advise
from cnpg_unstick.model.finding import AtOnce, Finding
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.verdict import Confidence, Reason

_CHOSEN_WAITS = {
    phases.WAITING_FOR_USER: Reason.SUPERVISED_SWITCHOVER,
    phases.UPGRADE_DELAYED: Reason.ROLLOUT_DELAYED,
}


def guess(snapshot: Snapshot) -> Finding | None:
    found = (finding for each in DETECTORS if each.without_pods for finding in each.detect(snapshot))
    finding = next(iter(ranked(snapshot, found)), None) or _from_the_status(snapshot) or _split(snapshot)
    # One object cannot show how long it has been like this, and nobody saves it in passing.
    return finding and replace(finding, confidence=Confidence.LIKELY, onset=AtOnce())


def _likely(snapshot: Snapshot, reason: Reason, message: str, advice: Advice = ()) -> Finding:
    return Finding(
        reason=reason,
        subject=snapshot.ref,
        confidence=Confidence.LIKELY,
        onset=AtOnce(),
        message=message,
        advice=advice,
    )


def _from_the_status(snapshot: Snapshot) -> Finding | None:
    cluster = snapshot.cluster
    if reason := _CHOSEN_WAITS.get(cluster.phase):
        return _likely(snapshot, reason, f"The phase is: {cluster.phase}.")
    if cluster.dangling_pvcs:
        message = (
            f"No pod uses {listed(cluster.dangling_pvcs)}. If that lasts, the API server is refusing the pod."
        )
        return _likely(snapshot, Reason.POD_CREATION_REFUSED, message, advise("Delete no other pod."))
    return None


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
        snapshot,
        Reason.CONFIGURATION_SPLIT,
        "Every instance is ready, replication is synchronous, and yet the phase is not healthy. After an "
        "upgrade to or from CloudNativePG 1.27.0, that means that old and new pods report different hashes.",
        UPGRADE_INSTEAD,
    )
