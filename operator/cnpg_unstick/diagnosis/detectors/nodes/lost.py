"""NodeLost: a node is off, cut off or deleted, and instances cannot do without it."""

from collections.abc import Iterator

from cnpg_unstick.cnpg import phases
from cnpg_unstick.cnpg.filling import JOIN
from cnpg_unstick.diagnosis.detector import detector, reading
from cnpg_unstick.diagnosis.detectors.nodes.cures import abandon, declare_off, reuse_pvcs_first
from cnpg_unstick.diagnosis.detectors.nodes.fit import exclusion
from cnpg_unstick.diagnosis.detectors.nodes.whereabouts import (
    by_node,
    can_move,
    has_every_node,
    lost_node_of,
    node_named,
    pinned_to,
    since_first_down,
    volumes_if_unschedulable,
)
from cnpg_unstick.diagnosis.detectors.pods.rejoin import was_demoted
from cnpg_unstick.diagnosis.evidence import proven_by
from cnpg_unstick.diagnosis.primary_first import primary_first
from cnpg_unstick.model.advice import Advice, advise
from cnpg_unstick.model.commands import look
from cnpg_unstick.model.finding import Finding, pod_ref
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.verdict import Reason, Ref


@detector(
    reads=(Subject.NODES, Subject.PVCS),
    also_reads=volumes_if_unschedulable,
    confirms_with=reading(Subject.VOLUMES),
)
def lost(snapshot: Snapshot) -> Iterator[Finding]:
    for name, pods in by_node(snapshot, lost_node_of).items():
        exists = node_named(snapshot, name) is not None
        yield Finding(
            reason=Reason.NODE_LOST,
            subject=Ref("Node", name),
            confidence=proven_by(exists or has_every_node(snapshot, pods[0].trouble)),
            onset=since_first_down(snapshot, pods, Reason.NODE_LOST),
            message=f"Node {name} {'is not ready' if exists else 'has been deleted'}, and has taken "
            f"{listed(pod.name for pod in pods)} with it. {_consequence(snapshot, pods)}",
            interim=f"Waiting for node {name} to come back.",
            evidence=tuple(fact for pod in pods for fact in _facts(snapshot, pod, name)),
            advice=reuse_pvcs_first(snapshot, name)
            if snapshot.cluster.discards_volumes
            else _bring_back(snapshot, name, pods, exists=exists) + _do_without(snapshot, name, pods),
            explains=tuple(pod_ref(pod.name) for pod in pods),
        )


def _consequence(snapshot: Snapshot, pods: list[Instance]) -> str:
    cluster, primary = snapshot.cluster, snapshot.cluster.current_primary
    if snapshot.primary not in pods:
        if snapshot.primary_is_up and any(_was_primary(snapshot, pod) for pod in pods):
            return f"The operator has failed over to {primary}, and does not replace the lost instance."
        if primary in snapshot.missing and not all(pod.active for pod in pods):
            return f"The primary, {primary}, has no pod, and the operator creates none meanwhile."
        return "The operator does not replace a lost instance."
    if {*cluster.instance_names, *(i.name for i in snapshot.instances)} <= {pod.name for pod in pods}:
        return "That is the only copy of the data, so there is nothing to fail over to."
    if cluster.is_changing_primary:
        return f"A failover from {primary} has begun, and has not finished."
    if cluster.phase in (phases.RECREATING_PRIMARY, phases.DISK_FULL):
        return f'The operator does not fail over while the phase is "{cluster.phase}".'
    if any(standby.up for standby in snapshot.standbys):
        return "The operator has not failed over yet. spec.failoverDelay or a failover quorum can hold that back."
    return "No standby is ready to take over. The first that is will be promoted, however far behind."


def _was_primary(snapshot: Snapshot, pod: Instance) -> bool:
    """And has not been seen to step down."""
    return pod.role in ("primary", "unhealthy") or was_demoted(snapshot, pod)


def _may_take_writes(snapshot: Snapshot, pod: Instance) -> bool:
    """That the next primary will lack."""
    is_replaced = pod.name != snapshot.cluster.target_primary and not snapshot.cluster.is_replica
    return is_replaced and pod.node is not None and _was_primary(snapshot, pod)


def _facts(snapshot: Snapshot, pod: Instance, node: str) -> Iterator[str]:
    if pod.terminating:
        yield (
            f"{pod.name} stays terminating, since only the kubelet of {node} can end it. The operator creates no "
            "pod meanwhile."
        )
    if pod.node and (pod.status or pod.postgres_answers):
        yield f"{pod.name} still answers, so {node} is not off."
    if pinned_to(snapshot, pod.name):
        yield f"The volume of {pod.name} can be used only on {node}."
    elif can_move(snapshot, pod):
        yield f"The volume of {pod.name} can move to another node, once {node} has let go of it."
    elif Subject.VOLUMES in snapshot.gaps:
        yield f"Whether the volume of {pod.name} can move is unknown. {snapshot.why_unknown(Subject.VOLUMES)}"
    if _may_take_writes(snapshot, pod):
        yield (
            f"If {node} is cut off and not off, {pod.name} may still take writes from clients that reach it. "
            + (
                "Its isolation check stops it once it has lost both the API server and another instance."
                if snapshot.cluster.checks_isolation
                else "No isolation check is on, so only powering the node off stops it."
            )
        )


def _bring_back(snapshot: Snapshot, node: str, pods: list[Instance], *, exists: bool) -> Advice:
    advice: Advice = ()
    if former := [pod.name for pod in pods if _may_take_writes(snapshot, pod)]:
        advice += advise(
            f"Keep clients away from {listed(former)}. It is rewound as soon as {node} is back, and writes that only "
            "it holds are then lost. If you need those, first copy its volume, on the node or by a snapshot."
        )
    if snapshot.primary in pods and any(i.status and i.status.receiving_wal for i in snapshot.standbys):
        advice += advise(
            f"PostgreSQL still sends WAL from {node}, and a failover waits until it stops. Powering the node off ends "
            "that wait."
        )
    if first := [pod.name for pod in pods if pod.filler and pod.filler.done and pod.filler.task != JOIN]:
        advice += advise(
            f"If {node} restarts, so does the init container that filled the volume of {listed(first)}, and it may "
            "replace the data. First copy that volume, on the node or by a snapshot."
        )
    if exists:
        return advice + advise(
            f"Bring node {node} back. Force no pod away while PostgreSQL may still run in it.",
            look("describe", "node", node),
        )
    return advice + advise(f"Bring node {node} back, with its name and its disks.", look("get", "nodes"))


def _do_without(snapshot: Snapshot, node: str, pods: list[Instance]) -> Advice:
    if any(pod.status or pod.postgres_answers for pod in pods):
        return ()
    bound = [pod for pod in pods if pod.node]
    if bound and all(can_move(snapshot, pod) for pod in pods):
        nodes = snapshot.nodes or ()
        if homeless := [
            pod.name for pod in pods if all(exclusion(snapshot, pod.name, each) for each in nodes)
        ]:
            return advise(
                f"No other node suits {listed(homeless)}. To move it, add one and run explain again."
            )
        return primary_first(snapshot, declare_off(node, bound, "its pods start elsewhere on their volumes"))
    if snapshot.primary in pods:
        return advise(
            "Discard nothing: the volume may hold the only copy of some writes. If it is lost for good and no "
            "standby can take over, restore a backup into a new Cluster."
        )
    if not snapshot.primary_is_up:
        is_in_the_way = bound and snapshot.cluster.current_primary in snapshot.missing
        gain = "the operator can create the primary's pod"
        return primary_first(snapshot, declare_off(node, bound, gain)) if is_in_the_way else ()
    if any(_may_take_writes(snapshot, pod) for pod in pods):
        return advise(
            f"Discard nothing. If {node} is off and gone for good, take it out of Kubernetes, and run explain again."
        )
    if not pinned_to(snapshot, pods[0].name):
        return ()
    return abandon(snapshot, pods[0], f"Only if you have confirmed that {node} is off and gone for good")
