"""NodeCordoned: a pod's volume is on a node that works, and that takes no pods."""

from collections.abc import Iterator

from cnpg_unstick.diagnosis.detector import detector
from cnpg_unstick.diagnosis.detectors.nodes.cures import abandon, uncordon
from cnpg_unstick.diagnosis.detectors.nodes.whereabouts import (
    by_node,
    closed_node_of,
    since_first_down,
    volumes_if_unschedulable,
)
from cnpg_unstick.diagnosis.primary_first import primary_first
from cnpg_unstick.model.advice import Advice, advise, offer
from cnpg_unstick.model.commands import look
from cnpg_unstick.model.finding import Finding, pod_ref
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.scheduling import Node
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.verdict import Confidence, Reason, Ref


@detector(reads=(Subject.NODES, Subject.PVCS), also_reads=volumes_if_unschedulable)
def holds_a_volume(snapshot: Snapshot) -> Iterator[Finding]:
    waiting = by_node(snapshot, closed_node_of)
    for node in (node for node in snapshot.nodes or () if node.name in waiting):
        pods = waiting[node.name]
        names = listed(pod.name for pod in pods)
        taint = snapshot.cluster.placement.repelling_taint(node, pods[0].tolerations)
        state = f"has the taint {taint.key}" if taint and node.schedulable else "is cordoned"
        yield Finding(
            reason=Reason.NODE_CORDONED,
            subject=Ref("Node", node.name),
            confidence=Confidence.PROVEN,
            onset=since_first_down(snapshot, pods, Reason.NODE_CORDONED),
            message=f"Node {node.name} {state}, and the volume of {names} can be used nowhere else. The operator "
            "creates no other pod meanwhile.",
            interim=f"Waiting for node {node.name} to take {names} again.",
            advice=_reopen(snapshot, node, pods) + _do_without(snapshot, node, pods),
            explains=tuple(pod_ref(pod.name) for pod in pods),
        )


def _reopen(snapshot: Snapshot, node: Node, pods: list[Instance]) -> Advice:
    if node.schedulable:
        return advise(
            "Remove the taint, or tolerate it in spec.affinity.tolerations. See who set it.",
            look("describe", "node", node.name),
        )
    why = f"Once the work on {node.name} is over, uncordon it."
    return primary_first(snapshot, offer(why, uncordon(snapshot, node.name, pods)))


def _do_without(snapshot: Snapshot, node: Node, pods: list[Instance]) -> Advice:
    if snapshot.primary in pods or not snapshot.primary_is_up:
        return advise(f"Discard nothing, and do not retire {node.name}: it may hold the best copy.")
    return abandon(snapshot, pods[0], f"Or, if {node.name} is being retired")
