"""What all Clusters share: the operator, the nodes and the image registry."""

import math
from dataclasses import dataclass, field

from cnpg_unstick.sandbox.model.durations import Durations
from cnpg_unstick.sandbox.model.releases import Release

ZONE_LABEL = "topology.kubernetes.io/zone"

# Instance N always runs on node N, so the fourth shares a zone with the first.
NODES = {
    f"node-{serial}": {"kubernetes.io/hostname": f"node-{serial}", ZONE_LABEL: f"zone-{zone}"}
    for serial, zone in enumerate("abcab", start=1)
}


def node_address(node: str) -> str:
    return f"198.19.0.{node.removeprefix('node-')}"


@dataclass(frozen=True)
class Operator:
    release: Release
    leads_from: float  # until then its Deployment is rolling out
    stopped_at: float = math.inf
    updates_in_place: bool = False
    generation: int = 1

    def runs_at(self, now: float) -> bool:
        return self.leads_from <= now < self.stopped_at


@dataclass
class Environment:
    durations: Durations
    operator: Operator
    # With a real API server behind the model, a new pod exists only once `Cluster.admit` says so.
    external_admission: bool = False
    missing_images: set[str] = field(default_factory=set)
    crashing_releases: set[str] = field(default_factory=set)
    _addresses_given: int = 0
    missing_secrets: set[str] = field(default_factory=set)
    missing_libraries: set[str] = field(default_factory=set)
    too_little_memory: set[str] = field(default_factory=set)  # limits under which a recovery is killed
    cordoned_nodes: set[str] = field(default_factory=set)
    silent_nodes: set[str] = field(default_factory=set)  # what their pods last reported may no longer hold

    def next_pod_address(self) -> str:
        """From a range that is reserved for benchmarks, and so is nobody's."""
        high, low = divmod(self._addresses_given, 254)
        self._addresses_given += 1
        return f"198.18.{high % 256}.{low + 1}"
