"""Will the new pod start: are its images known to run, and does a node suit it and have room?"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from fractions import Fraction

from cnpg_unstick.cnpg.outdated import fresh_bootstrap_image
from cnpg_unstick.diagnosis.detectors.nodes.fit import exclusion
from cnpg_unstick.diagnosis.detectors.nodes.whereabouts import reaches_volumes
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.needs import LoadOf, Need
from cnpg_unstick.model.scheduling import Node
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.units import parse_quantity
from cnpg_unstick.repair.guards.context import Answer, CannotTell, GuardContext, Refuse

_MOST_NODES_ASKED = 10


def replacement_can_start(s: GuardContext) -> Answer:
    snapshot = s.snapshot
    ready = [instance.template for instance in snapshot.instances if instance.ready]
    running = {image for template in ready for image in (template.image, template.bootstrap_image)}
    if snapshot.operator and snapshot.operator.available:
        running.add(snapshot.operator.image)
    needed = (snapshot.cluster.image, fresh_bootstrap_image(snapshot))
    untried = [image for image in needed if image and image not in running]
    # A pod that is dead already is no worse off on an image that turns out not to start.
    if untried and not (s.removes_a_dead_standby or s.kind.ends_outage):
        return Refuse(
            f"The new pod would use {listed(untried)}, which is not seen running. Check that it can."
        )
    if None in needed or s.pod is None:
        return CannotTell("The new pod's images are unknown.")
    return _finds_a_node(snapshot, s.pod)


def _finds_a_node(snapshot: Snapshot, pod: Instance) -> Answer:
    if snapshot.nodes is None:
        return CannotTell(snapshot.why_unknown(Subject.NODES))
    own = snapshot.node_of(pod)
    if own and not own.ready:
        stays = (
            f"Node {pod.node} does not answer, so {pod.name} would never finish terminating. Bring it back."
        )
        return Refuse(stays, proven=True)
    if _has_to_move(snapshot, pod) and (Subject.VOLUMES in snapshot.gaps or snapshot.pvcs is None):
        return CannotTell(f"{pod.name} would need another node. {snapshot.why_unknown(Subject.VOLUMES)}")
    lacking = {node.name: _lacks(snapshot, pod, node) for node in _candidates(snapshot, pod)}
    if [] in lacking.values():
        return None
    for name, short in lacking.items():
        if short is None:
            why = snapshot.node_loads.get(name) or "they were not read"
            return CannotTell(
                f"Whether {name} has room for {pod.name} is unknown. Cannot see its pods: {why}."
            )
    for name, short in lacking.items():
        return Refuse(
            f"No node that suits {pod.name} has room for it: {name} lacks {listed(short or ())}. Make room, or "
            "lower spec.resources.requests.",
            proven=True,
        )
    return Refuse(
        f"No schedulable node suits {pod.name} and its volumes. Uncordon or restore {pod.node or 'one'}.",
        proven=True,
    )


def nodes_and_loads(s: GuardContext) -> Iterator[Need]:
    """Most pods go back where they were, and need no more there. Then nothing else is read."""
    snapshot, pod = s.snapshot, s.pod
    if snapshot.nodes is None or pod is None:
        return
    if _has_to_move(snapshot, pod):
        yield Subject.VOLUMES
    unknown = [node.name for node in _candidates(snapshot, pod) if _lacks(snapshot, pod, node) is None]
    yield from map(LoadOf, unknown[:_MOST_NODES_ASKED])


def _has_to_move(snapshot: Snapshot, pod: Instance) -> bool:
    own = snapshot.node_of(pod)
    return own is None or not _suits(snapshot, pod, own) or bool(_lacks(snapshot, pod, own))


def _candidates(snapshot: Snapshot, pod: Instance) -> list[Node]:
    if (own := snapshot.node_of(pod)) and not _has_to_move(snapshot, pod):
        return [own]
    volumes = [pvc.volume for pvc in snapshot.pvcs or () if pvc.name in pod.pvcs and pvc.volume]
    suitable = (node for node in snapshot.nodes or () if _suits(snapshot, pod, node))
    return [node for node in suitable if reaches_volumes(snapshot, volumes, node)]


def _suits(snapshot: Snapshot, pod: Instance, node: Node) -> bool:
    """Its volumes aside."""
    return exclusion(snapshot, pod.name, node, cloned=True) is None


def _lacks(snapshot: Snapshot, pod: Instance, node: Node) -> list[str] | None:
    """The resources of which the node has too little for the new pod. None: unknown."""
    had = _requests(pod.template.resources or {}) if pod.node == node.name else {}
    more = {name: amount - had.get(name, 0) for name, amount in _requests(snapshot.cluster.resources).items()}
    more = {name: amount for name, amount in more.items() if amount > 0}
    if not more or (pod.node == node.name and pod.template.resources is None):
        return []
    if not isinstance(load := snapshot.node_loads.get(node.name), Mapping) or not node.allocatable:
        return None
    return [
        name for name, amount in more.items() if load.get(name, 0) + amount > node.allocatable.get(name, 0)
    ]


def _requests(resources: Mapping[str, Mapping[str, str]]) -> dict[str, Fraction]:
    """A limit stands in for a request that is left out."""
    amounts = {}
    for name, text in {**resources.get("limits", {}), **resources.get("requests", {})}.items():
        with suppress(ValueError):  # the API server would refuse it, which another guard sees
            amounts[name] = parse_quantity(text)
    return amounts
