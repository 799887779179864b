"""DrainBlocked: the primary's node is being emptied, and the primary's budget allows no eviction."""

from cnpg_unstick.model.finding import Finding, FirstSeen, SinceLastProgress
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.scheduling import Node
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.verdict import Confidence, Reason


def node_of(snapshot: Snapshot, pod: Instance | None) -> Node | None:
    return next((node for node in snapshot.nodes or () if pod and node.name == pod.node), None)


def _is_drained(snapshot: Snapshot, pod: Instance | None) -> bool:
    node = node_of(snapshot, pod)
    return node is not None and node.draining


def also_needs(snapshot: Snapshot) -> list[Subject]:
    return [Subject.BUDGETS] if _is_drained(snapshot, snapshot.primary) else []


def find(snapshot: Snapshot) -> Finding | None:
    cluster, primary = snapshot.cluster, snapshot.primary
    node = node_of(snapshot, primary)
    if not (primary and primary.up and node and node.draining and cluster.target_primary == primary.name):
        return None
    budget = next((b for b in snapshot.budgets or () if b.name == f"{cluster.name}-primary"), None)
    if budget is None or budget.disruptions_allowed:
        return None
    obstacle, cure = _obstacle(snapshot, node)
    return Finding(
        reason=Reason.DRAIN_BLOCKED,
        confidence=Confidence.LIKELY,  # a refused eviction leaves no trace, so a cordon alone looks the same
        onset=SinceLastProgress(node.draining_since) if node.draining_since else FirstSeen(),
        message=f"Node {node.name} is cordoned or being drained, and budget {budget.name} allows no eviction of the "
        f"primary, {primary.name}. {obstacle}",
        interim=f"Node {node.name} is being drained, and the primary has yet to move.",
        next_step="Do not delete the pod or the budget. See what is left on that node: "
        + snapshot.command("kubectl", "get", "pods", "-o", "wide", "-l", f"cnpg.io/cluster={cluster.name}")
        + cure,
    )


def _obstacle(snapshot: Snapshot, node: Node) -> tuple[str, str]:
    if snapshot.cluster.instances == 1:
        return (
            "With one instance the operator has nowhere to switch over to.",
            " The choice is yours. For no downtime, add an instance, and the operator switches over to it"
            + snapshot.patch_spec(optional=True, instances=2)
            + "\nOr accept downtime until the pod runs again, which on a local volume takes this very node"
            + snapshot.patch_spec(optional=True, enablePDB=False),
        )
    unfit = [
        standby.name
        for standby in snapshot.standbys
        if not standby.up or _is_drained(snapshot, standby) or snapshot.is_connected(standby) is False
    ]
    names = listed(sorted((*unfit, *snapshot.missing)) or ["a standby"])
    return (
        "The operator switches over only once the standbys are ready on other nodes, and one streams.",
        f" Make room for {names} on another node, or uncordon {node.name}.",
    )
