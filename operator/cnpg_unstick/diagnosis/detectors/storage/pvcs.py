"""PVCs that hold the operator up: one that it cannot grow, cannot create, or waits for in vain."""

from collections.abc import Iterator

from cnpg_unstick.cnpg import phases
from cnpg_unstick.cnpg.filling import resumes_filling
from cnpg_unstick.cnpg.waits import primary_unheard, wanted_pvcs
from cnpg_unstick.diagnosis.detector import OPERATOR_LOG, detector
from cnpg_unstick.diagnosis.evidence import last_event, operator_says, proven_by, quote_event, quote_operator
from cnpg_unstick.diagnosis.primary_first import primary_first
from cnpg_unstick.diagnosis.refusals import TRY_ONCE_FIXED
from cnpg_unstick.model.advice import Advice, advise, offer
from cnpg_unstick.model.commands import (
    IN_GIT_TOO,
    RESUMES_OPERATOR,
    change,
    look,
    patch_spec,
    promote,
    reload,
    restart,
)
from cnpg_unstick.model.finding import Finding, FirstSeen, SinceLastProgress, pod_ref
from cnpg_unstick.model.related import PVC
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.step import Action, Step
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.units import is_less
from cnpg_unstick.model.verdict import Confidence, Reason, Ref

_PVC = "PersistentVolumeClaim"


def _gets_to_the_pvcs(snapshot: Snapshot) -> bool:
    cluster = snapshot.cluster
    is_held_up = cluster.phase in phases.AHEAD_OF_POD_CREATION or cluster.is_changing_primary
    awaits_a_job = any(not job.complete for job in snapshot.jobs or ())
    return (
        snapshot.pvcs is not None
        and not (is_held_up or awaits_a_job)
        and all(i.active for i in snapshot.instances)
    )


@detector(reads=(Subject.PVCS,), confirms_with=OPERATOR_LOG, when_quiet=True)
def resize_refused(snapshot: Snapshot) -> Iterator[Finding]:
    cluster, primary = snapshot.cluster, snapshot.primary
    if not (cluster.resizes_in_use and _gets_to_the_pvcs(snapshot)):
        return
    short = [(s, pvc) for _, s, pvc in wanted_pvcs(snapshot) if pvc and is_less(pvc.request, s.size)]
    line = operator_says(snapshot, "error while changing PVC")
    # A primary that hangs stops the loop earlier, so that the operator has not even tried.
    if not short or (primary and not line and (not primary.ready or primary_unheard(snapshot))):
        return
    storage, pvc = short[0]
    leave = patch_spec(cluster, RESUMES_OPERATOR, storage={"resizeInUseVolumes": False})
    yield Finding(
        reason=Reason.VOLUME_RESIZE_REFUSED,
        subject=Ref(_PVC, pvc.name),
        confidence=proven_by(line),
        onset=FirstSeen(),
        message=f"PVC {pvc.name} requests {pvc.request} and the spec {storage.size}, and the operator cannot "
        "grow it. Until it can, it rolls nothing out, and no deleted pod comes back.",
        interim=f"The operator has not grown PVC {pvc.name} yet.",
        evidence=quote_operator(snapshot, line),
        advice=primary_first(
            snapshot,
            advise(
                f"Remove no pod. Let the PVC grow: allowVolumeExpansion in class {pvc.storage_class}, or the quota."
            )
            + advise(
                f"Or make the operator leave existing PVCs as they are, now and later. {IN_GIT_TOO}", leave
            ),
        ),
    )


def log_for_a_new_instance(snapshot: Snapshot) -> list[Subject]:
    """If its PVC or its Job is refused, nothing exists to show that."""
    is_short = len(snapshot.cluster.instance_names) < snapshot.cluster.instances
    return [Subject.OPERATOR_LOG] if is_short and not snapshot.jobs else []


@detector(
    reads=(Subject.PVCS,), also_reads=log_for_a_new_instance, confirms_with=OPERATOR_LOG, when_quiet=True
)
def creation_refused(snapshot: Snapshot) -> Iterator[Finding]:
    if not _gets_to_the_pvcs(snapshot):
        return
    line = operator_says(snapshot, "unable to create a PVC")
    lacking = [name for name, _, pvc in wanted_pvcs(snapshot) if pvc is None]
    is_short = len(snapshot.cluster.instance_names) < snapshot.cluster.instances
    if not (lacking and snapshot.pvcs) and not (line and is_short):
        return
    what = f"PVC {listed(lacking)}" if lacking else "the PVCs of a new instance"
    advice = advise(
        "Remove no pod. Lift what refuses the PVC, most often a quota.",
        look("describe", "resourcequotas,limitranges"),
    )
    yield Finding(
        reason=Reason.VOLUME_CREATION_REFUSED,
        subject=Ref(_PVC, lacking[0]) if lacking else snapshot.ref,
        confidence=proven_by(line),
        onset=FirstSeen(),
        message=f"The operator cannot create {what}, and creates no pod until it can.",
        evidence=quote_operator(snapshot, line),
        advice=advice + offer(TRY_ONCE_FIXED, reload(snapshot.cluster)),
    )


@detector(reads=(Subject.PVCS,))
def kept(snapshot: Snapshot) -> Iterator[Finding]:
    """From 1.30 a new instance takes the lowest free number, and with it a PVC that `destroy --keep-pvc` left."""
    for job in snapshot.jobs or ():
        if names := [
            job.instance + s.suffix
            for s in snapshot.cluster.storage
            if job.instance + s.suffix in snapshot.kept_pvcs
        ]:
            yield Finding(
                reason=Reason.VOLUME_KEPT,
                subject=Ref(_PVC, names[0]),
                confidence=Confidence.PROVEN,
                onset=SinceLastProgress(job.changed_at),
                message=f"PVC {listed(names)} was kept from a destroyed instance, and the new {job.instance} needs "
                "that name. The Cluster does not own the PVC, so the operator never finishes the instance.",
                advice=advise(
                    f"Discard nothing that you still need. To keep the data, set the volume of PVC {listed(names)} "
                    f"to Retain. Then delete Job {job.name} and that PVC. See which volume it is.",
                    look("get", "pvc", *names),
                ),
                explains=(Ref("Job", job.name), pod_ref(job.instance)),
            )


def orphaned_pvcs(snapshot: Snapshot) -> tuple[str, list[PVC]] | None:
    """Of an instance whose Job never finished, and is gone."""
    if snapshot.jobs is None or not _gets_to_the_pvcs(snapshot) or resumes_filling(snapshot):
        return None
    for instance in snapshot.missing:
        if any(job.instance == instance or job.name.startswith(f"{instance}-") for job in snapshot.jobs):
            continue  # it has finished, and the operator has yet to mark the PVC
        if (pvcs := snapshot.pvcs_of(instance)) and all(pvc.initializing for pvc in pvcs):
            return instance, pvcs
    return None


@detector(reads=(Subject.PVCS,))
def orphaned(snapshot: Snapshot) -> Iterator[Finding]:
    if (orphans := orphaned_pvcs(snapshot)) is None:
        return
    instance, names = orphans[0], [pvc.name for pvc in orphans[1]]
    delete = change(Step(Action.DELETE_UNFINISHED_PVCS, instance), "delete", "pvc", *names)
    yield Finding(
        reason=Reason.VOLUME_ORPHANED,
        subject=Ref(_PVC, names[0]),
        confidence=Confidence.PROVEN,
        onset=FirstSeen(),
        message=f"PVC {listed(names)} of {instance} is still initializing, but the Job that was to fill it is gone. "
        "The operator waits for it.",
        advice=advise(
            "It holds an unfinished copy at most. Delete it, and the operator starts again.", delete
        )
        if snapshot.cluster.current_primary
        else advise("No instance has ever run. Create the Cluster again."),
    )


@detector(reads=(Subject.PVCS, Subject.EVENTS), without_pods=True)
def resize_pending(snapshot: Snapshot) -> Iterator[Finding]:
    pvcs = [pvc for pvc in snapshot.pvcs or () if pvc.resizing]
    names = sorted({*snapshot.cluster.resizing_pvcs, *(pvc.name for pvc in pvcs)})
    if not names:
        return
    offline = [
        pvc.name
        for pvc in pvcs
        if pvc.awaits_remount or last_event(snapshot, pvc.name, "VolumeResizeFailed", saying="ffline")
    ]
    message = f"The resize of {listed(names)} has not finished."
    if offline:
        message += " This storage finishes it only while no pod uses the volume."
    yield Finding(
        reason=Reason.VOLUME_RESIZE_PENDING,
        subject=Ref(_PVC, names[0]),
        confidence=Confidence.PROVEN,
        onset=SinceLastProgress(max(filter(None, (pvc.resizing_since for pvc in pvcs)), default=None)),
        message=message,
        evidence=quote_event(
            last_event(snapshot, names[0], "VolumeResizeFailed", "FileSystemResizeRequired")
        ),
        advice=_remount(snapshot, offline)
        or advise("See what the storage driver says.", look("describe", "pvc", names[0])),
    )


def _remount(snapshot: Snapshot, pvcs: list[str]) -> Advice:
    cluster = snapshot.cluster
    pods = [pod for pod in snapshot.instances if not set(pod.pvcs).isdisjoint(pvcs)]
    if standby := next((pod for pod in pods if pod is not snapshot.primary), None):
        return advise("Restart one standby, then run explain again.", restart(cluster, standby.name))
    if pods and snapshot.standbys:
        target = min(snapshot.standbys, key=snapshot.switchover_rank)
        return advise(
            "Only the primary is left. Switch over, then run explain again.", promote(cluster, target.name)
        )
    return (
        advise("The only instance has to be restarted, which is downtime. Choose the time.") if pods else ()
    )
