"""VolumeBeingDeleted: only its running pod keeps a PVC that somebody has deleted."""

from collections.abc import Iterator

from cnpg_unstick.diagnosis.detector import detector
from cnpg_unstick.diagnosis.rebuild import retain_volumes
from cnpg_unstick.model.advice import advise
from cnpg_unstick.model.finding import Finding, Since
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.verdict import Confidence, Reason, Ref


@detector(reads=(Subject.PVCS,), when_quiet=True)
def under_its_pod(snapshot: Snapshot) -> Iterator[Finding]:
    for pod in snapshot.instances:
        for pvc in snapshot.pvcs_of(pod.name):
            if pvc.deleted_at is None or pod.terminating:
                continue
            then = (
                "Then take a backup, and switch over to a standby before that pod stops. If there is none, add one."
                if pod is snapshot.primary
                else "The instance has to be replaced."
            )
            yield Finding(
                reason=Reason.VOLUME_BEING_DELETED,
                subject=Ref("PersistentVolumeClaim", pvc.name),
                confidence=Confidence.PROVEN,
                onset=Since(pvc.deleted_at),  # a standby is given up by deleting its PVC, and then its pod
                message=f"PVC {pvc.name} has been deleted, and goes when the pod {pod.name} does. That cannot be "
                "taken back, and by default its data goes too.",
                advice=advise("Remove no pod yet. Keep the data.", *retain_volumes(snapshot, pod.name))
                + advise(then),
            )
