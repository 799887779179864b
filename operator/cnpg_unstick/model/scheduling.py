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

    def accepts(self, node: Node, more_tolerations: tuple[Toleration, ...] = ()) -> bool:
        tolerations = self.tolerations + more_tolerations
        repelling = (taint for taint in node.taints if taint.effect != "PreferNoSchedule")
        return (
            node.schedulable
            and self.node_selector.items() <= node.labels.items()
            and any_matches(self.node_affinity, node.labels)
            and all(any(t.tolerates(taint) for t in tolerations) for taint in repelling)
        )
