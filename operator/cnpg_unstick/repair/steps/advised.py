"""The states that advised commands leave behind."""

from dataclasses import replace

from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.step import Step
from cnpg_unstick.repair.steps.fresh_pod import fresh_pod


def without_pod(snapshot: Snapshot, step: Step) -> Snapshot:
    return replace(snapshot, instances=tuple(i for i in snapshot.instances if i.name != step.pod))


def fenced(snapshot: Snapshot, step: Step) -> Snapshot:
    return snapshot.with_cluster(fenced=snapshot.cluster.fenced | {step.pod})


def unfenced(snapshot: Snapshot, step: Step) -> Snapshot:
    return snapshot.with_cluster(fenced=snapshot.cluster.fenced - {step.pod})


def with_room(snapshot: Snapshot, step: Step) -> Snapshot:
    pod = snapshot.instance(step.pod)
    return snapshot.with_instances(replace(pod, trouble=None)) if pod else snapshot


def reusing_pvcs(snapshot: Snapshot, _: Step) -> Snapshot:
    return snapshot.with_cluster(discards_volumes=False)


def with_volumes_retained(snapshot: Snapshot, step: Step) -> Snapshot:
    own = snapshot.pvcs_of(step.pod)
    pvcs = snapshot.pvcs and tuple(replace(pvc, retained=pvc.retained or pvc in own) for pvc in snapshot.pvcs)
    return replace(snapshot, pvcs=pvcs)


def with_primary_ready(snapshot: Snapshot) -> Snapshot:
    if snapshot.primary_is_up:
        return snapshot
    return snapshot.with_instances(fresh_pod(snapshot, snapshot.cluster.current_primary))
