"""JobFailed: the operator waits for a Job that cannot finish."""

from cnpg_unstick.model.finding import AtOnce, Finding, SinceLastProgress
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.verdict import Confidence, Reason

_THEN = {
    "join": "Once the cause is fixed, remove that instance's Job and claims, and the operator starts afresh.",
    "major-upgrade": "To go back, restore the former image in the spec and delete the Job.",
}


def find(snapshot: Snapshot) -> Finding | None:
    for job in snapshot.jobs or ():
        cause = job.failure or (job.trouble and job.trouble.detail)
        if job.complete or not cause:
            continue
        look = (
            ("logs", f"job/{job.name}") if job.failure else ("describe", "pods", "-l", f"job-name={job.name}")
        )
        return Finding(
            reason=Reason.JOB_FAILED,
            confidence=Confidence.PROVEN,
            message=f"Job {job.name} {'has failed' if job.failure else 'cannot run'}: {cause}.",
            evidence=(
                "The operator neither creates nor replaces a pod while one of its Jobs is incomplete.",
            ),
            next_step=f"{_THEN.get(job.role, '')} Find the cause: ".lstrip()
            + snapshot.command("kubectl", *look),
            onset=AtOnce() if job.failure else SinceLastProgress(),
        )
    return None
