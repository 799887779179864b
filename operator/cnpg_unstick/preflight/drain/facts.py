"""What a drain depends on, beyond a Cluster's Snapshot."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction

from cnpg_unstick.model.scheduling import Node, Selector

Amounts = Mapping[str, Fraction]  # by the name of a resource
NodeTerms = tuple[Selector, ...]  # a node must match one


@dataclass(frozen=True, slots=True)
class Room:
    free: Mapping[str, Amounts]  # by node
    displaced: Amounts  # what all pods that the drain evicts request together


@dataclass(frozen=True, slots=True)
class Drain:
    """All its nodes are cordoned first, and stay so. Their pods are evicted in any order."""

    names: frozenset[str]
    nodes: Mapping[str, Node]  # every node, by name
    room: Room | str = "The other pods were not read."  # text says why it is unknown


@dataclass(frozen=True, slots=True, kw_only=True)
class EvictionBudget:
    """A PodDisruptionBudget, whoever made it."""

    name: str
    selector: Selector
    minimum: int | None  # of ready pods. None: Kubernetes has not worked it out
    is_operators: bool
    ready: int = 0  # as Kubernetes counts them now


@dataclass(frozen=True, slots=True)
class Spread:
    """A topology spread constraint that the scheduler enforces."""

    key: str
    max_skew: int
    min_domains: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Demands:
    """What an instance's next pod asks of a node, besides the spec's Placement."""

    node_terms: tuple[NodeTerms, ...] = ()  # all must hold
    exclusive_labels: tuple[str, ...] = ()  # no two instances may share a value of these
    spreads: tuple[Spread, ...] = ()
    requests: Amounts = field(default_factory=dict)
    may_preempt: bool = False
    not_judged: tuple[str, ...] = ()  # the fields that may rule out more nodes


@dataclass(frozen=True, slots=True)
class Volume:
    node_terms: tuple[NodeTerms, ...]  # all must hold
    is_host_path: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Facts:
    """Of one Cluster."""

    demands: Mapping[str, Demands]  # by instance
    volumes: Mapping[str, Volume]  # by name
    budgets: tuple[EvictionBudget, ...] | None  # of its namespace. None: not read
    enable_pdb: bool | None  # None: that field was not saved
    in_maintenance: bool  # `nodeMaintenanceWindow.inProgress`
    failover_needs_quorum: bool
