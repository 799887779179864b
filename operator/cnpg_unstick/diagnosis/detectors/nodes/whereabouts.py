"""Which node an instance depends on: the one that its pod is on, or the one that holds its volume."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence

from cnpg_unstick.diagnosis.reported import reported_since
from cnpg_unstick.model.finding import AtOnce, FirstSeen, Onset, Since
from cnpg_unstick.model.instance import Instance, Trouble
from cnpg_unstick.model.scheduling import Node, any_matches, sole_node
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.verdict import Reason

_NODES_TRIED = re.compile(r"0/(\d+) nodes are available")


def is_unschedulable(pod: Instance) -> bool:
    return pod.trouble is not None and pod.trouble.kind == "scheduling" and not pod.terminating


def volumes_if_unschedulable(snapshot: Snapshot) -> list[Subject]:
    """Every node is read with them."""
    troubles = [pod.trouble for pod in snapshot.instances] + [job.trouble for job in snapshot.unfinished_jobs]
    return [Subject.VOLUMES] if any(each and each.kind == "scheduling" for each in troubles) else []


def has_every_node(snapshot: Snapshot, trouble: Trouble | None) -> bool:
    """As many as the scheduler tried. Files may hold only some."""
    tried = _NODES_TRIED.search(trouble.detail) if trouble else None
    return tried is not None and int(tried[1]) <= len(snapshot.nodes or ())


def node_named(snapshot: Snapshot, name: str | None) -> Node | None:
    return next((node for node in snapshot.nodes or () if node.name == name), None)


def volumes_of(snapshot: Snapshot, instance: str) -> list[str]:
    return [pvc.volume for pvc in snapshot.pvcs_of(instance) if pvc.volume]


def reaches_volumes(snapshot: Snapshot, volumes: Sequence[str], node: Node) -> bool:
    return all(any_matches(snapshot.volume_affinity.get(volume, ()), node.labels) for volume in volumes)


def pinned_to(snapshot: Snapshot, instance: str) -> str | None:
    """The node that holds a local volume of it, whether or not that Node still exists."""
    if snapshot.nodes is None:
        return None
    for volume in volumes_of(snapshot, instance):
        if label := sole_node(snapshot.volume_affinity.get(volume, ())):
            return next((n.name for n in snapshot.nodes if reaches_volumes(snapshot, [volume], n)), label)
    return None


def can_move(snapshot: Snapshot, pod: Instance) -> bool:
    """A CSI driver or the volume itself has to say so: a hostPath names no node, and no other has its data."""
    volumes = volumes_of(snapshot, pod.name)
    others = (node for node in snapshot.nodes or () if node.name != pod.node and node.in_service)
    return (
        len(volumes) == len(snapshot.cluster.storage)
        and all(
            volume in snapshot.volume_handles or snapshot.volume_affinity.get(volume) for volume in volumes
        )
        and any(reaches_volumes(snapshot, volumes, node) for node in others)
    )


def lost_node_of(snapshot: Snapshot, pod: Instance) -> str | None:
    if is_unschedulable(pod):
        name = pinned_to(snapshot, pod.name)
        home = node_named(snapshot, name)
        return None if home and home.ready else name
    if pod.up:
        return None
    if node := snapshot.node_of(pod):
        return None if node.ready else node.name
    # A pod outlives its Node by a minute. Files may just lack the Node, so only a reported loss goes on.
    is_orphan = snapshot.nodes is not None and not (pod.trouble or pod.status)
    return pod.node if is_orphan and reported_since(snapshot, Reason.NODE_LOST) else None


def closed_node_of(snapshot: Snapshot, pod: Instance) -> str | None:
    """It works and holds the pod's volume, but a cordon or a taint keeps the pod off it."""
    home = node_named(snapshot, pinned_to(snapshot, pod.name)) if is_unschedulable(pod) else None
    if home is None or not home.ready:
        return None
    is_closed = not home.schedulable or snapshot.cluster.placement.repelling_taint(home, pod.tolerations)
    return home.name if is_closed else None


def by_node(
    snapshot: Snapshot, node_of: Callable[[Snapshot, Instance], str | None]
) -> dict[str, list[Instance]]:
    pods = defaultdict(list)
    for pod in snapshot.instances:
        if name := node_of(snapshot, pod):
            pods[name].append(pod)
    return pods


def since_first_down(snapshot: Snapshot, pods: Sequence[Instance], reason: Reason) -> Onset:
    """A stall that was reported does not begin again because a pod was replaced by one that waits as well."""
    moments = (pod.deletion_began if pod.ready else pod.ready_changed_at or pod.created_at for pod in pods)
    began = min(filter(None, moments), default=None)
    if reported := reported_since(snapshot, reason):
        return AtOnce(min(began or reported, reported))
    return Since(began) if began else FirstSeen()
