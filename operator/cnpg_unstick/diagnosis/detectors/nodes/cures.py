"""What the owner can do about a node. Each rests on something that only the owner knows."""

from collections.abc import Sequence

from cnpg_unstick.diagnosis.detectors.nodes.fit import exclusion
from cnpg_unstick.diagnosis.detectors.nodes.whereabouts import volumes_of
from cnpg_unstick.diagnosis.rebuild import retain_volumes
from cnpg_unstick.model.advice import Advice, Command, Performs, advise, offer
from cnpg_unstick.model.commands import IN_GIT_TOO, change, reuse_pvcs
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.step import Action, Step

_OUT_OF_SERVICE = "node.kubernetes.io/out-of-service=nodeshutdown:NoExecute"


def uncordon(snapshot: Snapshot, node: str, pods: Sequence[Instance]) -> Command:
    """If the primary's node is being drained too, the operator switches over as soon as a standby can take it."""
    steps = [Step(Action.UNCORDON, pod.name) for pod in pods]
    primarys = snapshot.node_of(snapshot.primary)
    if primarys and primarys.draining and primarys.name != node:
        steps += [Step(Action.INVITE_SWITCHOVER, pod.name) for pod in pods]
    return Command(("kubectl", "uncordon", node), Performs(steps[0], tuple(steps[1:])))


def reuse_pvcs_first(snapshot: Snapshot, node: str) -> Advice:
    """No guard sees what is advised in words alone, such as to bring a node back or to delete it."""
    return offer(
        f"Before you do anything about {node}, set reusePVC: true, then run explain again. Otherwise the operator "
        f"deletes the volumes of any pod that cannot be scheduled, even the primary's. {IN_GIT_TOO}",
        reuse_pvcs(snapshot.cluster),
    )


def declare_off(node: str, pods: Sequence[Instance], gain: str) -> Advice:
    first, *others = (Step(Action.DECLARE_NODE_OFF, pod.name) for pod in pods)
    return offer(
        f"Only if you have confirmed that {node} is powered off, mark it out of service, and {gain}. If it still "
        "runs, two servers could write to one volume. This evicts every pod on it, so no other Cluster there may "
        "have reusePVC: false. Remove the taint once the node has restarted.",
        Command(("kubectl", "taint", "node", node, _OUT_OF_SERVICE), Performs(first, tuple(others))),
    )


def abandon(snapshot: Snapshot, standby: Instance, condition: str) -> Advice:
    """The PVCs go before the pod, or the operator would make a new pod for them.

    The annotation `unrecoverable` does nothing to a pod that is pending or terminating.
    """
    name, pvcs = standby.name, [pvc.name for pvc in snapshot.pvcs_of(standby.name)]
    if len(volumes_of(snapshot, name)) < len(snapshot.cluster.storage):
        return ()
    if all(exclusion(snapshot, name, node, cloned=True) for node in snapshot.nodes or ()):
        return advise(f"No other node suits a new standby. To replace {name}, add one and run explain again.")
    force = ("--force", "--grace-period=0") if standby.node else ()
    return offer(
        f"{condition}, give {name} up, and the operator creates a new standby elsewhere. Its volume is set to "
        "Retain first, in case it holds writes that the primary lacks.",
        *retain_volumes(snapshot, name),
        change(Step(Action.ABANDON, name), "delete", "pvc", *pvcs, "--wait=false"),
        change(Step(Action.CLEAR_POD, name), "delete", "pod", name, *force),
    )
