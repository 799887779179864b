"""WAL does not reach the archive."""

from collections.abc import Iterator

from cnpg_unstick.diagnosis.checks import ARCHIVING, archivers_complaint, archiving
from cnpg_unstick.diagnosis.detector import detector
from cnpg_unstick.diagnosis.evidence import proven_by
from cnpg_unstick.model.advice import advise
from cnpg_unstick.model.commands import look
from cnpg_unstick.model.finding import Finding, pod_ref, since_or_first_seen
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.verdict import Confidence, Reason


@detector(when_quiet=True)
def failing(snapshot: Snapshot) -> Iterator[Finding]:
    primary, check = snapshot.primary, archiving(snapshot)
    if primary is None or not primary.up:
        return
    read_the_error = look("logs", primary.name, "--all-containers")
    if check.fails:
        yield Finding(
            reason=Reason.ARCHIVING_FAILING,
            subject=pod_ref(primary.name),
            confidence=proven_by(primary.status),
            onset=since_or_first_seen(check.began),
            message=f"{primary.name} cannot archive its WAL. Recent writes are in no backup, WAL piles up until the "
            "disk is full, and after a switchover it could not rejoin.",
            interim="WAL archiving has just failed, and is being retried.",
            evidence=(check.message,),
            advice=advise(
                "Fix WAL archiving: check its credentials, address and bucket, and the network. Never delete WAL "
                "files by hand. Read the archiver's error.",
                read_the_error,
            ),
        )
    elif snapshot.cluster.has_archive and (complaint := archivers_complaint(snapshot)):
        yield Finding(
            reason=Reason.LAST_ARCHIVING_FAILED,
            subject=pod_ref(primary.name),
            confidence=Confidence.PROVEN,
            onset=since_or_first_seen(snapshot.cluster.conditions[ARCHIVING].changed_at),
            message="The last attempt to archive WAL failed. No file waits now, so nothing shows that it works again.",
            evidence=complaint,
            advice=advise(
                "Check the archive's credentials and address. Read the archiver's error.", read_the_error
            ),
        )
