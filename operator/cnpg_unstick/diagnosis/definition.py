"""InvalidDefinition: the operator cannot act on the spec."""

from cnpg_unstick.cnpg import phases
from cnpg_unstick.model.finding import Finding, SinceLastProgress
from cnpg_unstick.model.snapshot import CLUSTERS, Snapshot
from cnpg_unstick.model.verdict import Confidence, Reason


def find(snapshot: Snapshot) -> Finding | None:
    cluster = snapshot.cluster
    has, wanted = cluster.postgres.major, cluster.requested_major
    if has and wanted and wanted < has:
        return Finding(
            reason=Reason.INVALID_DEFINITION,
            confidence=Confidence.PROVEN,
            onset=SinceLastProgress(),
            message=f"The spec asks for PostgreSQL {wanted}, and the data is of {has}. The operator never downgrades, "
            "and does nothing else meanwhile.",
            next_step=f"Ask for PostgreSQL {has} again"
            + (
                snapshot.patch_spec(imageName=cluster.data_image)
                if cluster.requested_image and cluster.data_image
                else "."
            ),
        )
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
