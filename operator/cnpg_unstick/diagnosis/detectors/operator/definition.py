"""InvalidDefinition: the operator cannot act on the spec."""

from collections.abc import Iterator

from cnpg_unstick.cnpg import phases
from cnpg_unstick.diagnosis.detector import detector
from cnpg_unstick.diagnosis.primary_first import primary_first
from cnpg_unstick.model.advice import Advice, advise
from cnpg_unstick.model.commands import CLUSTERS, IN_GIT_TOO, RESUMES_OPERATOR, look, patch_spec
from cnpg_unstick.model.finding import Finding, SinceLastProgress
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.verdict import Confidence, Reason


@detector(without_pods=True, when_quiet=True)
def invalid(snapshot: Snapshot) -> Iterator[Finding]:
    cluster = snapshot.cluster
    has, wanted = cluster.postgres.major, cluster.requested_major
    evidence: tuple[str, ...] = ()
    if has and wanted and wanted < has:
        message = (
            f"The spec asks for PostgreSQL {wanted}, and the data is of {has}. The operator never downgrades, "
            "and does nothing else meanwhile."
        )
        advice = ask_for_the_datas_major(snapshot)
    elif cluster.phase in phases.INVALID:
        message = f"The operator cannot act on this Cluster's definition: {cluster.phase}."
        evidence = (f"The operator says: {cluster.phase_reason}",)
        advice = advise(
            "Correct the field or the object that the operator's message names.",
            look("describe", CLUSTERS, cluster.name),
        )
    else:
        return
    yield Finding(
        reason=Reason.INVALID_DEFINITION,
        subject=snapshot.ref,
        confidence=Confidence.PROVEN,
        onset=SinceLastProgress(),
        message=message,
        evidence=evidence,
        advice=advice,
    )


def ask_for_the_datas_major(snapshot: Snapshot) -> Advice:
    cluster = snapshot.cluster
    if not (cluster.requested_image and cluster.data_image):
        return advise(f"Ask for PostgreSQL {cluster.postgres.major} again in spec.imageCatalogRef.")
    go_back = patch_spec(cluster, RESUMES_OPERATOR, imageName=cluster.data_image)
    why = f"Go back to the former image, of PostgreSQL {cluster.postgres.major}. {IN_GIT_TOO}"
    return primary_first(snapshot, advise(why, go_back))
