"""JobFailed, for a restore: its Job tries again and again, and between two attempts nothing looks wrong."""

from collections.abc import Iterator

from cnpg_unstick.diagnosis.detector import LOGS, detector
from cnpg_unstick.diagnosis.evidence import Log, log_of, proven_by
from cnpg_unstick.diagnosis.progress import is_advancing
from cnpg_unstick.model.advice import advise
from cnpg_unstick.model.commands import look
from cnpg_unstick.model.finding import AtOnce, Finding, SinceLastProgress, pod_ref
from cnpg_unstick.model.log import InstanceLine, Sign
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.verdict import Reason, Ref

_NO_ACCIDENT = 2  # attempts
_CREATE_AGAIN = "A Job keeps the spec that it was made from, so then create the Cluster again."
_CURES = {
    "no target backup found": "The archive has no base backup under that name that ends before the recovery target. "
    "Check serverName in externalClusters, which has to be the name that the source archived under, and "
    f"recoveryTarget. {_CREATE_AGAIN}",
    "recovery ended before configured recovery target was reached": "The archive ends before the recovery target. "
    f"Choose an earlier recoveryTarget, or none to restore all that there is. {_CREATE_AGAIN}",
    "Barman cloud": "Correct the archive's credentials or address. If the Job has given up by then, create the "
    "Cluster again.",
}


@detector(confirms_with=LOGS, when_quiet=True)
def keeps_failing(snapshot: Snapshot) -> Iterator[Finding]:
    for job in snapshot.unfinished_jobs:
        if not job.restores or job.failed_attempts < _NO_ACCIDENT or is_advancing(snapshot, job):
            continue
        log = log_of(snapshot, job.name)
        line, cure = _known_cause(log)
        if log.last(Sign.ARCHIVE_NOT_EMPTY) or (not cure and (job.running or job.failure or job.trouble)):
            continue  # what is said of any Job says more
        subject = Ref("Job", job.name)
        yield Finding(
            reason=Reason.JOB_FAILED,
            subject=subject,
            confidence=proven_by(line),
            onset=AtOnce(job.failed_at) if job.failure else SinceLastProgress(job.changed_at),
            message=f"The restore does not finish: {job.failed_attempts} attempts of Job {job.name} have failed.",
            interim=f"Job {job.name} tries the restore again.",
            evidence=log.quote(line),
            advice=advise(
                f"{cure} Delete nothing in the archive. Read the Job's error.".lstrip(),
                look("logs", job.failed_pod or f"job/{job.name}", "--all-containers"),
            ),
            explains=(subject, pod_ref(job.instance)),
        )


def _known_cause(log: Log) -> tuple[InstanceLine | None, str]:
    cause = log.cause
    of_the_last_attempt = [line for line in log.faults if cause and line.at >= cause.at]
    known = (
        (line, cure) for words, cure in _CURES.items() for line in of_the_last_attempt if words in line.text
    )
    return next(known, (cause, ""))
