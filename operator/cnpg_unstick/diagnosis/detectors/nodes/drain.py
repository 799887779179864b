"""DrainBlocked: the primary's node is being emptied, and the primary's budget allows no eviction."""

from collections.abc import Iterator

from cnpg_unstick.diagnosis.detector import detector
from cnpg_unstick.diagnosis.detectors.nodes.cures import uncordon
from cnpg_unstick.model.advice import Advice, advise, offer
from cnpg_unstick.model.commands import IN_GIT_TOO, RESUMES_OPERATOR, look, patch_spec
from cnpg_unstick.model.finding import Finding, FirstSeen, SinceLastProgress
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.scheduling import Node
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.step import Action, Step
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.verdict import Confidence, Reason, Ref


def _is_drained(snapshot: Snapshot, pod: Instance | None) -> bool:
    node = snapshot.node_of(pod)
    return node is not None and node.draining


def _budgets_if_drained(snapshot: Snapshot) -> list[Subject]:
    return [Subject.BUDGETS] if _is_drained(snapshot, snapshot.primary) else []


@detector(reads=(Subject.NODES,), also_reads=_budgets_if_drained, when_quiet=True)
def blocked(snapshot: Snapshot) -> Iterator[Finding]:
    cluster, node = snapshot.cluster, snapshot.node_of(snapshot.primary)
    if not (snapshot.primary_is_up and node and node.draining):
        return
    budget = next((b for b in snapshot.budgets or () if b.name == f"{cluster.name}-primary"), None)
    if budget is None or budget.disruptions_allowed:
        return
    obstacle, cure = _alone(snapshot) if cluster.instances == 1 else _no_standby_fits(snapshot, node)
    yield Finding(
        reason=Reason.DRAIN_BLOCKED,
        subject=Ref("Node", node.name),
        confidence=Confidence.LIKELY,  # a refused eviction leaves no trace, so a cordon alone looks the same
        onset=SinceLastProgress(node.draining_since) if node.draining_since else FirstSeen(),
        message=f"Node {node.name} is cordoned or being drained, and budget {budget.name} allows no eviction of the "
        f"primary, {cluster.current_primary}. {obstacle}",
        interim=f"Node {node.name} is being drained, and the primary has not moved yet.",
        advice=advise(
            "Do not delete the pod or the budget. See where the pods run.",
            look("get", "pods", "-o", "wide", "-l", f"cnpg.io/cluster={cluster.name}"),
        )
        + cure,
    )


def _alone(snapshot: Snapshot) -> tuple[str, Advice]:
    cluster = snapshot.cluster
    return (
        "With one instance the operator has nowhere to switch over to.",
        offer(
            "You have two choices. Add an instance, and the operator switches over to it, which pauses writes for "
            f"some seconds. {IN_GIT_TOO}",
            patch_spec(cluster, RESUMES_OPERATOR, instances=2),
        )
        + offer(
            "Or accept downtime until the pod runs again. With a local volume it needs this same node.",
            patch_spec(cluster, Step(Action.ALLOW_EVICTION, cluster.current_primary), enablePDB=False),
        ),
    )


def _no_standby_fits(snapshot: Snapshot, node: Node) -> tuple[str, Advice]:
    unfit = [
        standby.name
        for standby in snapshot.standbys
        if not standby.up or _is_drained(snapshot, standby) or snapshot.is_connected(standby) is False
    ]
    names = listed(sorted((*unfit, *snapshot.missing)) or ["a standby"])
    cordoned = sorted({i.node for i in snapshot.standbys if i.node and _is_drained(snapshot, i)})
    for standby in snapshot.standbys:
        own = snapshot.node_of(standby)
        if own and own.ready and not own.schedulable and own is not node:
            why = (
                f"Or uncordon {own.name}, if it may take pods again. The operator then switches over, which "
                "pauses writes."
            )
            advice = advise(f"Make room for {names} on another node.") + offer(
                why, uncordon(snapshot, own.name, [standby])
            )
            break
    else:
        advice = advise(
            f"Make room for {names} on another node, or uncordon {listed(cordoned or [node.name])}."
        )
    return (
        "The operator switches over only when the standbys are ready on other nodes, and one streams.",
        advice,
    )
