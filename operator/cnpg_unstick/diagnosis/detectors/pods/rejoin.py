"""A former primary does not come back as a standby."""

from datetime import timedelta

from cnpg_unstick.diagnosis.checks import archivers_complaint, archiving
from cnpg_unstick.diagnosis.detectors.pods.never_ready import since_unready
from cnpg_unstick.diagnosis.evidence import archivers_error, log_of, proven_by
from cnpg_unstick.diagnosis.rebuild import rebuild
from cnpg_unstick.model.advice import advise
from cnpg_unstick.model.commands import look
from cnpg_unstick.model.finding import Finding, SinceLastProgress, pod_ref
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.log import Sign
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.verdict import Confidence, Reason

# A primary is unready from before the operator names another, at the latest until that one has been promoted.
_AROUND_A_DEMOTION = timedelta(minutes=5)
# Errors of pg_rewind that no further attempt gets past, unless a fetch from the archive caused them.
_NO_WAY_BACK = (
    "could not find common ancestor",
    "could not find previous WAL record",
    "could not read WAL record",
    "target server needs to use either data checksums",
    "unexpected control file",
)
_SEVERAL_ATTEMPTS = timedelta(seconds=10)


def was_demoted(snapshot: Snapshot, pod: Instance) -> bool:
    """It was there when the primary changed, and has been unready since about then."""
    cluster = snapshot.cluster
    changed_at, unready_at = cluster.primary_changed_at, pod.ready_changed_at
    if pod.name == cluster.current_primary or not (changed_at and unready_at and pod.created_at):
        return False
    asked_at = min(cluster.target_changed_at or changed_at, changed_at)
    latest = changed_at + timedelta(minutes=1)
    return pod.created_at < changed_at and asked_at - _AROUND_A_DEMOTION <= unready_at <= latest


def cannot_rewind(snapshot: Snapshot, pod: Instance) -> Finding | None:
    log = log_of(snapshot, pod.name).after(Sign.ACCEPTING, Sign.REPLAYING)
    errors = log.all(Sign.REWIND_FAILED)
    if not errors or pod.name in (snapshot.cluster.current_primary, snapshot.cluster.target_primary):
        return None
    line = next((e for e in reversed(errors) if e.text.startswith("pg_rewind")), errors[-1])
    fetch_error = log.ongoing(snapshot.now, Sign.CANNOT_RESTORE)
    is_final = (
        any(words in line.text for words in _NO_WAY_BACK) and line.at - line.first_at >= _SEVERAL_ATTEMPTS
    )
    if is_final and not (fetch_error or archiving(snapshot).fails or (pod.status and pod.status.rewinding)):
        advice = rebuild(snapshot, pod, proven=True)
    else:
        advice = advise(
            "Discard nothing: pg_rewind tries again by itself. It reads WAL from the archive, so check that first. "
            "Then fix what its error names.",
            look("logs", pod.name, "--all-containers"),
        )
    return Finding(
        reason=Reason.REWIND_FAILED,
        subject=pod_ref(pod.name),
        confidence=Confidence.PROVEN,
        onset=since_unready(snapshot, pod),
        message=f"{pod.name} was the primary, and cannot rejoin because pg_rewind fails. It may hold committed writes "
        "that are missing from the primary.",
        evidence=(*log.quote(line), *(log.quote(fetch_error) if fetch_error else ())),
        advice=advice,
    )


def cannot_archive(snapshot: Snapshot, pod: Instance) -> Finding | None:
    log = log_of(snapshot, pod.name)
    line = log.after(Sign.ACCEPTING, Sign.REPLAYING).last(Sign.CANNOT_ARCHIVE)
    complaint = archivers_complaint(snapshot)
    if not (line or (complaint and was_demoted(snapshot, pod))) or (
        pod.trouble and pod.trouble.kind != "crash"
    ):
        return None
    return Finding(
        reason=Reason.ARCHIVING_FAILING,
        subject=pod_ref(pod.name),
        confidence=proven_by(line),
        onset=SinceLastProgress(pod.ready_changed_at),
        message=f"{pod.name} has not rejoined since the primary changed. A former primary first archives "
        "its remaining WAL, and archiving is failing.",
        evidence=(*complaint, *log.quote(archivers_error(snapshot, pod.name) or line)),
        advice=advise(
            f"Fix WAL archiving, and {pod.name} rejoins by itself. Deleting the pod does not help, and deleting its "
            "volume loses that WAL.",
            look("logs", pod.name, "--all-containers"),
        ),
    )
