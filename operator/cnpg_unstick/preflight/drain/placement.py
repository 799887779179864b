"""Where the scheduler could put an instance's next pod, once the drained nodes are cordoned."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from enum import StrEnum
from fractions import Fraction

from cnpg_unstick.model.scheduling import Node, Taint, any_matches
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.text import listed, some
from cnpg_unstick.preflight.drain.facts import Amounts, Drain, Facts, Room, Spread, Volume

Positions = Mapping[str, str]  # the node of each instance that has one

_HOSTNAME = "kubernetes.io/hostname"
_CORDONED = Node(name="", taints=(Taint("node.kubernetes.io/unschedulable", "", "NoSchedule"),))


class Exclusion(StrEnum):
    """Each completes "… rules out node-a"."""

    OUT_OF_SERVICE = "a cordon or an outage"
    NODE_AFFINITY = "the node selector or node affinity"
    TAINT = "a taint"
    VOLUME = "the volume's node affinity"
    ROOM = "lack of room"
    ANTI_AFFINITY = "required pod anti-affinity"
    SPREAD = "a topology spread constraint"


class Placer:
    """For one instance. `cloned`: it gets new volumes."""

    def __init__(self, snapshot: Snapshot, facts: Facts, drain: Drain, name: str, *, cloned: bool) -> None:
        self._snapshot, self._drain, self.name = snapshot, drain, name
        self.demands, self._placement = facts.demands[name], snapshot.cluster.placement
        self._admitted_with = pod.tolerations if (pod := snapshot.instance(name)) else ()
        self._volumes = {} if cloned else _volumes_of(snapshot, facts, name)
        self._exclusive = {*self.demands.exclusive_labels, *filter(None, [self._placement.exclusive_label])}
        # A cordoned node still counts as a place to spread over.
        self._spread_over = {
            node.name
            for node in (drain.nodes.values() if self.demands.spreads else ())
            if self._is_selected(node) and all(spread.key in node.labels for spread in self.demands.spreads)
        }
        self._domains = {
            spread.key: {drain.nodes[name].labels[spread.key] for name in self._spread_over}
            for spread in self.demands.spreads
        }
        self._excluded = {
            node.name: self._exclusion(node) for node in drain.nodes.values() if node.name not in drain.names
        }
        self.suitable = [name for name, why in self._excluded.items() if why is None]

    @property
    def topology_keys(self) -> set[str]:
        """The labels by which two suitable nodes may differ for the other instances."""
        return {*self._exclusive, *self._domains} - {_HOSTNAME}

    @property
    def tolerates_a_cordon(self) -> bool:
        return self._placement.repelling_taint(_CORDONED, self._admitted_with) is None

    @property
    def has_unseen_volumes(self) -> bool:
        return None in self._volumes.values()

    def _reaches_volumes_from(self, name: str) -> bool:
        labels = self._drain.nodes[name].labels
        known = filter(None, self._volumes.values())
        return all(any_matches(terms, labels) for volume in known for terms in volume.node_terms)

    def could_use_a_drained_node(self, others: Positions) -> bool:
        drained = (self._drain.nodes[name] for name in self._drain.names)
        return any(
            self._exclusion(replace(node, schedulable=True, taints=())) in (None, Exclusion.ROOM)
            and self._clash(node.name, others) is None
            for node in drained
        )

    def fits(self, node: str, others: Positions) -> bool:
        return self._excluded[node] is None and self._clash(node, others) is None

    def pinned_to(self) -> list[str] | None:
        """The nodes that its volumes can be used on, if that is not all and none of them stays in service."""
        nodes = self._drain.nodes
        reached = [name for name in nodes if self._reaches_volumes_from(name)]
        stays = any(nodes[name].schedulable and name not in self._drain.names for name in reached)
        return None if stays or len(reached) == len(nodes) else reached

    def why_nowhere(self, others: Positions) -> str:
        """Completes "it would stay Pending: …"."""
        if (homes := self.pinned_to()) is not None:
            return f"its volume can be used only on {some(homes) if homes else 'a node that is gone'}"
        by_rule = defaultdict(list)
        for name, why in self._excluded.items():
            if rule := why or self._clash(name, others):
                by_rule[rule].append(name)
        rules = [f"{rule} rules out {some(by_rule[rule])}" for rule in Exclusion if rule in by_rule]
        return listed(rules) if rules else "no other node is left"

    def doubts(self, others: Positions) -> Iterator[str]:
        """Why a node that seems to fit may not."""
        for pvc, volume in self._volumes.items():
            if volume is None:
                subject = Subject.PVCS if self._snapshot.pvcs is None else Subject.VOLUMES
                why = self._snapshot.gaps.get(subject, "its PersistentVolume was not seen")
                yield f"On which nodes the volume of PVC {pvc} can be used is unknown: {why}."
            elif volume.is_host_path and not any(volume.node_terms):
                yield f"PVC {pvc} has a hostPath volume that names no node. Another node may not have its data."
        if self.demands.not_judged:
            yield f"Whether another node meets the {listed(self.demands.not_judged)} of {self.name} is not checked."
        room = self._drain.room
        if isinstance(room, Room) and not self._is_sure_of_room(room, others):
            yield f"The pods that the drain evicts may not all fit, and {self.name} may be left without room."

    def _is_selected(self, node: Node) -> bool:
        all_terms = (self._placement.node_affinity, *self.demands.node_terms)
        return self._placement.node_selector.items() <= node.labels.items() and all(
            any_matches(terms, node.labels) for terms in all_terms
        )

    def _exclusion(self, node: Node) -> Exclusion | None:
        room, requests = self._drain.room, self.demands.requests
        if not self._reaches_volumes_from(node.name):
            return Exclusion.VOLUME
        if not node.schedulable:
            return Exclusion.OUT_OF_SERVICE
        if not self._is_selected(node):
            return Exclusion.NODE_AFFINITY
        if self._placement.repelling_taint(node, self._admitted_with):
            return Exclusion.TAINT
        if self.demands.spreads and node.name not in self._spread_over:
            return Exclusion.SPREAD
        if isinstance(room, Room) and not self.demands.may_preempt:
            return None if _left_over(room, node.name, requests) is not None else Exclusion.ROOM
        return None

    def _clash(self, node: str, others: Positions) -> Exclusion | None:
        nodes = self._drain.nodes
        labels, taken = nodes[node].labels, [name for name in others.values() if name in nodes]
        for key in self._exclusive & labels.keys():
            if any(nodes[name].labels.get(key) == labels[key] for name in taken):
                return Exclusion.ANTI_AFFINITY
        if any(self._skew(spread, node, taken) > spread.max_skew for spread in self.demands.spreads):
            return Exclusion.SPREAD
        return None

    def _skew(self, spread: Spread, node: str, taken: list[str]) -> int:
        nodes, domains = self._drain.nodes, self._domains[spread.key]
        counts = Counter(nodes[name].labels[spread.key] for name in taken if name in self._spread_over)
        least = min(counts.values()) if len(counts) == len(domains) >= spread.min_domains else 0
        return counts[nodes[node].labels[spread.key]] + 1 - least

    def _is_sure_of_room(self, room: Room, others: Positions) -> bool:
        """Even if all other evicted pods come first, and go where they are most in the way."""
        pod, requests = self._snapshot.instance(self.name), self.demands.requests
        own = requests if pod and pod.node in self._drain.names else {}
        rivals = {name: room.displaced.get(name, Fraction()) - own.get(name, 0) for name in requests}
        # To fill a node takes a share of what the rivals request of one resource, and they have only one whole of each.
        shares, scarce = Fraction(), set[str]()
        for node in self.suitable:
            left = _left_over(room, node, requests)
            if left is not None and self.fits(node, others):
                ways = {name: left[name] / rivals[name] for name in requests if left[name] < rivals[name]}
                if not ways:
                    return True
                shares += min(ways.values())
                scarce |= ways.keys()
        return shares > len(scarce)


def _left_over(room: Room, node: str, requests: Amounts) -> Amounts | None:
    """None: the pod does not fit."""
    free = room.free.get(node, {})
    left = {name: free.get(name, Fraction()) - amount for name, amount in requests.items()}
    return left if all(amount >= 0 for amount in left.values()) else None


def _volumes_of(snapshot: Snapshot, facts: Facts, instance: str) -> dict[str, Volume | None]:
    """By PVC. None: it was not seen."""
    pod, bound = snapshot.instance(instance), {pvc.name: pvc.volume for pvc in snapshot.pvcs or ()}
    pvcs = (pod and pod.pvcs) or [instance + storage.suffix for storage in snapshot.cluster.storage]
    return {pvc: facts.volumes.get(bound.get(pvc) or "") for pvc in pvcs}
