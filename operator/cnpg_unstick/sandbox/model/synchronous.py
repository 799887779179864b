"""Which standbys a commit waits for, under either of the two APIs."""

from typing import NamedTuple

from cnpg_unstick.sandbox.model.documents import Json
from cnpg_unstick.sandbox.model.releases import Release


class Quorum(NamedTuple):
    method: str
    number: int
    names: tuple[str, ...]


def quorum(cluster_name: str, spec: Json, status: Json, manager: Release) -> Quorum | None:
    """None where replication is asynchronous, by design or for want of standbys."""
    primary = status.get("currentPrimary")
    healthy = status.get("instancesStatus", {}).get("healthy", [])
    ready_standbys = sorted(name for name in healthy if name != primary)
    stanza = spec.get("postgresql", {}).get("synchronous")
    if not stanza:
        return _by_replica_counts(spec, status, ready_standbys, len(healthy) - 1)

    method, number, limit = (
        stanza["method"].upper(),
        stanza["number"],
        stanza.get("maxStandbyNamesFromCluster"),
    )
    if stanza.get("dataDurability") == "preferred" and manager.number >= (1, 25):
        names = ready_standbys[:limit]
        return Quorum(method, min(number, len(names)), tuple(names)) if names else None

    # A primary whose pod is gone or going is listed like any other absent instance.
    last = [name for group in status.get("instancesStatus", {}).values() for name in group if name == primary]
    absent = sorted(set(status.get("instanceNames", [])) - {*ready_standbys, *last})
    own = [*ready_standbys, *absent, *last][:limit]
    names = [*stanza.get("standbyNamesPre", []), *own, *stanza.get("standbyNamesPost", [])]
    return Quorum(method, number, tuple(names or [f"{cluster_name}-placeholder"]))


def _by_replica_counts(spec: Json, status: Json, standbys: list[str], ready: int) -> Quorum | None:
    least, most = spec.get("minSyncReplicas", 0), spec.get("maxSyncReplicas", 0)
    constraint = spec.get("postgresql", {}).get("syncReplicaElectionConstraint", {})
    topology = status.get("topology", {})
    if constraint.get("enabled") and topology.get("successfullyExtracted"):
        places = topology.get("instances", {})
        home = places.get(status.get("currentPrimary"))
        standbys = [] if home is None else [name for name in standbys if places.get(name, home) != home]
    number = min(most if ready >= most else least, ready, len(standbys))
    return Quorum("ANY", number, tuple(standbys)) if number > 0 else None
