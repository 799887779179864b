"""WAL does not reach the archive."""

from collections.abc import Iterator

from cnpg_unstick.diagnosis.checks import ARCHIVING, archivers_complaint, archiving
from cnpg_unstick.diagnosis.detector import LOGS, detector
from cnpg_unstick.diagnosis.evidence import archivers_error, proven_by, quote_archiver
from cnpg_unstick.diagnosis.progress import is_replaying
from cnpg_unstick.model.advice import advise
from cnpg_unstick.model.commands import look
from cnpg_unstick.model.finding import Finding, pod_ref, since_or_first_seen
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.verdict import Confidence, Reason


@detector(confirms_with=LOGS, when_quiet=True)
def failing(snapshot: Snapshot) -> Iterator[Finding]:
    primary, check = snapshot.primary, archiving(snapshot)
    if primary is None or not primary.up:
        return
    read_the_error = look("logs", primary.name, "--all-containers")
    if check.fails:
        yield Finding(
            reason=Reason.ARCHIVING_FAILING,
            subject=pod_ref(primary.name),
            confidence=proven_by(primary.status and check.began),
            onset=since_or_first_seen(check.began),
            message=f"{primary.name} cannot archive its WAL. Recent writes are in no backup, WAL piles up until the "
            "disk is full, and after a switchover it could not rejoin.",
            interim="WAL archiving has just failed, and is being retried.",
            evidence=(check.message, *quote_archiver(snapshot, primary.name)),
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
            evidence=(*complaint, *quote_archiver(snapshot, primary.name)),
            advice=advise(
                "Check the archive's credentials and address. Read the archiver's error.", read_the_error
            ),
        )


@detector(confirms_with=LOGS)
def holds_switchover(snapshot: Snapshot) -> Iterator[Finding]:
    """A primary that shuts down ends its sessions, then waits for its WAL senders and its archiver."""
    cluster, old = snapshot.cluster, snapshot.primary
    target = snapshot.instance(cluster.target_primary)
    if not (cluster.has_archive and cluster.is_changing_primary and old and target and target.status):
        return
    if "is shutting down" not in old.connection_error or target.status.receiving_wal or is_replaying(target):
        return
    complaint, error = archivers_complaint(snapshot), archivers_error(snapshot, old.name)
    waits = "waits" if complaint or error else "seems to wait"
    yield Finding(
        reason=Reason.ARCHIVER_BLOCKS_SWITCHOVER,
        subject=pod_ref(old.name),
        confidence=proven_by(complaint or error),
        onset=since_or_first_seen(cluster.target_changed_at),
        message=f"The switchover to {target.name} is held up, and no instance takes writes. {old.name} has closed its "
        f"connections, and {waits} for its WAL archiver, for up to switchoverDelay.",
        interim=f"Waiting for {old.name} to shut down, so that {target.name} can take over.",
        evidence=(*complaint, *quote_archiver(snapshot, old.name)),
        advice=advise(
            "Fix WAL archiving: check the network, and its credentials, address and bucket. The switchover then "
            f"finishes by itself. Delete no pod: {old.name} has WAL that is in no archive. Read the archiver's error.",
            look("logs", old.name, "--all-containers"),
        ),
        explains=(pod_ref(old.name), pod_ref(target.name)),
    )
