"""Label selectors, taints, and which nodes a pod may run on."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from fractions import Fraction

# By default, the operator moves a primary off a node that has one of these.
_DRAIN_TAINTS = (
    "node.kubernetes.io/unschedulable",
    "ToBeDeletedByClusterAutoscaler",
    "karpenter.sh/disrupted",
    "karpenter.sh/disruption",
)
# How the keys end by which drivers of local volumes name a node.
_NAMES_OF_A_NODE = ("/hostname", "/node", "/nodename", "/nodeid", "metadata.name")


@dataclass(frozen=True, slots=True)
class Requirement:
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        match self.operator:
            case "In":
                return labels.get(self.key) in self.values
            case "NotIn":
                return labels.get(self.key) not in self.values
            case "Exists":
                return self.key in labels
            case "DoesNotExist":
                return self.key not in labels
            case "Gt" | "Lt":
                with suppress(KeyError, IndexError, ValueError):
                    actual, bound = int(labels[self.key]), int(self.values[0])
                    return actual > bound if self.operator == "Gt" else actual < bound
        return False


@dataclass(frozen=True, slots=True)
class Selector:
    requirements: tuple[Requirement, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(requirement.matches(labels) for requirement in self.requirements)


def any_matches(terms: tuple[Selector, ...], labels: Mapping[str, str]) -> bool:
    """Node selector terms: one must match, unless there are none."""
    return not terms or any(term.matches(labels) for term in terms)


def sole_node(terms: tuple[Selector, ...]) -> str | None:
    """What they call the one node that they allow. A zone is no node, even while it has only one."""
    for rule in terms[0].requirements if len(terms) == 1 else ():
        if rule.operator == "In" and len(rule.values) == 1 and rule.key.lower().endswith(_NAMES_OF_A_NODE):
            return rule.values[0]
    return None


@dataclass(frozen=True, slots=True)
class Taint:
    key: str
    value: str
    effect: str
    added_at: datetime | None = None


@dataclass(frozen=True, slots=True)
class Toleration:
    key: str
    value: str | None  # None tolerates any value
    effect: str

    def tolerates(self, taint: Taint) -> bool:
        return (
            self.key in ("", taint.key)
            and self.value in (None, taint.value)
            and self.effect in ("", taint.effect)
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class Node:
    name: str
    labels: Mapping[str, str] = field(default_factory=dict)
    ready: bool = True  # its kubelet answers
    schedulable: bool = True  # ready, and not cordoned
    taints: tuple[Taint, ...] = ()
    allocatable: Mapping[str, Fraction] = field(default_factory=dict)
    attached: tuple[str, ...] = ()  # volumes, by their handles

    @property
    def in_service(self) -> bool:
        return self.schedulable and not any(taint.key in _DRAIN_TAINTS for taint in self.taints)

    @property
    def draining(self) -> bool:
        return self.ready and not self.in_service

    @property
    def draining_since(self) -> datetime | None:
        return min((t.added_at for t in self.taints if t.key in _DRAIN_TAINTS and t.added_at), default=None)


@dataclass(frozen=True, slots=True, kw_only=True)
class Placement:
    node_selector: Mapping[str, str] = field(default_factory=dict)
    node_affinity: tuple[Selector, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    exclusive_label: str | None = None  # the topology key of a required anti-affinity

    def objection(self, node: Node, more_tolerations: tuple[Toleration, ...]) -> str | None:
        """Completes "node-a is ruled out by …"."""
        if not node.schedulable:
            return "a cordon" if node.ready else "not being ready"
        if not self.node_selector.items() <= node.labels.items():
            return "spec.affinity.nodeSelector"
        if not any_matches(self.node_affinity, node.labels):
            return "spec.affinity.nodeAffinity"
        taint = self.repelling_taint(node, more_tolerations)
        return f"the taint {taint.key}" if taint else None

    def repelling_taint(self, node: Node, more_tolerations: tuple[Toleration, ...]) -> Taint | None:
        tolerations = self.tolerations + more_tolerations
        binding = (taint for taint in node.taints if taint.effect != "PreferNoSchedule")
        return next((taint for taint in binding if not any(t.tolerates(taint) for t in tolerations)), None)
