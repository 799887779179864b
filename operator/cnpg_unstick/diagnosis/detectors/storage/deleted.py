"""VolumeBeingDeleted: only its running pod keeps a PVC that somebody has deleted."""

from collections.abc import Iterator

from cnpg_unstick.diagnosis.detector import detector
from cnpg_unstick.diagnosis.rebuild import retain_volumes
from cnpg_unstick.model.advice import Advice, advise, offer
from cnpg_unstick.model.commands import change, promote
from cnpg_unstick.model.finding import Finding, Since, pod_ref
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.related import PVC
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.step import Action, Step
from cnpg_unstick.model.verdict import Confidence, Reason


def _deleted_pvc(snapshot: Snapshot, pod: Instance) -> PVC | None:
    return next((pvc for pvc in snapshot.pvcs_of(pod.name) if pvc.deleted_at), None)


@detector(reads=(Subject.PVCS,), when_quiet=True)
def under_its_pod(snapshot: Snapshot) -> Iterator[Finding]:
    for pod in sorted(snapshot.instances, key=lambda pod: pod is not snapshot.primary):
        if pod.up and (pvc := _deleted_pvc(snapshot, pod)) and pvc.deleted_at:
            is_counted = pod.name in snapshot.cluster.instance_names
            yield Finding(
                reason=Reason.VOLUME_BEING_DELETED,
                subject=pod_ref(pod.name),
                confidence=Confidence.PROVEN,
                onset=Since(pvc.deleted_at),  # a standby is given up by deleting its PVC, and then its pod
                message=f"PVC {pvc.name} has been deleted, and goes when the pod {pod.name} does. That cannot be "
                "taken back, and by default its data goes too.",
                interim=f"PVC {pvc.name} has just been deleted. Removing the pod {pod.name} would lose its data.",
                evidence=()
                if is_counted
                else (f"The operator no longer counts {pod.name}, and updates no pod.",),
                advice=_cure(snapshot, pod),
                explains=(pod_ref(pod.name),),
            )


def _cure(snapshot: Snapshot, pod: Instance) -> Advice:
    name, keep = pod.name, retain_volumes(snapshot, pod.name)
    if pod is not snapshot.primary:
        return advise(
            f"Keep the data. If that works, delete {name}, and the operator creates a new standby.",
            *keep,
            # By its role, so that a line which is pasted after a failover spares the new primary.
            change(
                Step(Action.DISCARD, name),
                *("delete", "pod", "-l", f"cnpg.io/instanceName={name},cnpg.io/instanceRole=replica"),
            ),
        )
    return advise("Remove no pod yet. Keep the data.", *keep) + _move_the_primary(snapshot, name)


def _move_the_primary(snapshot: Snapshot, name: str) -> Advice:
    """The new primary makes no replication slot for an instance that the operator no longer counts."""
    sound = [each for each in snapshot.standbys if each.up and not _deleted_pvc(snapshot, each)]
    sync = snapshot.cluster.postgres.synchronous
    if not sound:
        return advise(
            f"No standby can take over. While {name} runs, copy it into a new Cluster, by a backup or by pg_basebackup."
        )
    if sync and sync.required and len(sound) - 1 < sync.number:
        return advise(
            f"After a switchover {name} would not stream, and commits would wait until it is replaced. Set "
            "dataDurability: preferred for that time, then run explain again."
        )
    target = min(sound, key=snapshot.switchover_rank).name
    return offer(
        f"When you can do with one standby fewer, switch over to {target}. {name} will not follow it. Run explain "
        f"again at once, to replace {name}.",
        promote(snapshot.cluster, target),
    )
