"""InvalidDefinition: the operator cannot act on the spec."""

from cnpg_unstick.cnpg import phases
from cnpg_unstick.model.finding import Finding, SinceLastProgress
from cnpg_unstick.model.snapshot import CLUSTERS, Snapshot
from cnpg_unstick.model.verdict import Confidence, Reason


def find(snapshot: Snapshot) -> Finding | None:
    cluster = snapshot.cluster
    if cluster.phase not in phases.INVALID:
        return None
    return Finding(
        reason=Reason.INVALID_DEFINITION,
        confidence=Confidence.PROVEN,
        onset=SinceLastProgress(),
        message=f"The operator cannot act on this Cluster's definition: {cluster.phase}.",
        evidence=(f"The operator says: {cluster.phase_reason}",),
        next_step="Correct what it names, in the spec or in the object that the spec refers to: "
        + snapshot.command("kubectl", "describe", CLUSTERS, cluster.name),
    )
