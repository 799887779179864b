"""The operator makes no pod while one of its Jobs is incomplete: JobBlocksPrimary, JobFailed and JobStuck."""

from cnpg_unstick.cnpg.operator import operator_version
from cnpg_unstick.cnpg.releases import clears_a_failed_upgrade
from cnpg_unstick.diagnosis.evidence import failure_to_set_up, last_event, log_of, proven_by, quote_event
from cnpg_unstick.diagnosis.rebuild import has_sound_primary
from cnpg_unstick.model.advice import Command
from cnpg_unstick.model.finding import AtOnce, Finding, FirstSeen, SinceLastProgress, since_or_first_seen
from cnpg_unstick.model.log import InstanceLine, Sign
from cnpg_unstick.model.related import Event, Job
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.verdict import Action, Confidence, Reason, State, Step

_JOIN, _INITDB, _MAJOR_UPGRADE = "join", "initdb", "major-upgrade"
_NO_POD_MEANWHILE = "The operator neither creates nor replaces a pod while one of its Jobs is incomplete."


def _unfinished(snapshot: Snapshot) -> list[Job]:
    return [job for job in snapshot.jobs or () if not job.complete]


def _logs(snapshot: Snapshot, job: Job) -> str:
    return snapshot.command("kubectl", "logs", f"job/{job.name}", "--all-containers")


def _delete(snapshot: Snapshot, job: Job) -> Command:
    return snapshot.command("kubectl", "delete", "job", job.name)


def blocks_primary(snapshot: Snapshot) -> Finding | None:
    cluster = snapshot.cluster
    job = next((job for job in _unfinished(snapshot) if job.role == _JOIN), None)
    primary = cluster.current_primary
    if job is None or primary not in snapshot.missing or cluster.target_primary != primary:
        return None
    killed = last_event(snapshot, primary, "Killing")
    began = (
        killed.last_at
        if killed and killed.last_at and job.changed_at and killed.last_at > job.changed_at
        else None
    )
    return Finding(
        reason=Reason.JOB_BLOCKS_PRIMARY,
        confidence=Confidence.PROVEN,
        onset=since_or_first_seen(began),
        message=f"The primary, {primary}, has no pod. The operator makes none until Job {job.name} has finished, and "
        "that Job needs the primary.",
        evidence=(_NO_POD_MEANWHILE,),
        next_step="Delete the Job, which holds no data of its own, and the primary comes back: "
        + snapshot.command("kubectl", "delete", "job", job.name, performs=Step(Action.DELETE_JOB, job.name))
        + " Then explain again, for the claim that it leaves.",
    )


def find(snapshot: Snapshot) -> Finding | None:
    for job in _unfinished(snapshot):
        if job.failure:
            return _failed(snapshot, job)
        event = None if job.running else failure_to_set_up(snapshot, job.pod)
        if job.trouble or event:
            return _cannot_run(
                snapshot, job, job.trouble.detail if job.trouble else "its pod does not start", event
            )
    return None


def _failed(snapshot: Snapshot, job: Job) -> Finding:
    log = log_of(snapshot, job.name)
    return Finding(
        reason=Reason.JOB_FAILED,
        confidence=Confidence.PROVEN,
        onset=AtOnce(job.failed_at),
        message=f"Job {job.name} has failed: {job.failure}.",
        evidence=(*log.quote(log.cause), _NO_POD_MEANWHILE),
        next_step=("The whole error is in: " if log.cause else "Find the cause: ")
        + _logs(snapshot, job)
        + " "
        + _way_on(snapshot, job, log.cause),
    )


def _way_on(snapshot: Snapshot, job: Job, cause: InstanceLine | None) -> str:
    if cause and cause.sign is Sign.ARCHIVE_NOT_EMPTY:
        return (
            "This Cluster would archive to a path that already holds WAL, as when it is the one that it restores "
            "from. Choose a new serverName for its own archive, and create the Cluster again. Never skip that check "
            "or empty the archive: it may be your only backup."
        )
    if job.role == _MAJOR_UPGRADE:
        return _undo_upgrade(snapshot, job)
    if job.role == _JOIN or snapshot.cluster.current_primary:
        if not has_sound_primary(snapshot):
            return "Mend the primary first."
        return (
            "Once the cause is fixed, delete the Job, and explain again: " + _delete(snapshot, job).optional()
        )
    return "Nothing retries it. Correct the cause, and create the Cluster again."


def _undo_upgrade(snapshot: Snapshot, job: Job) -> str:
    cluster = snapshot.cluster
    if cluster.requested_major == cluster.postgres.major:
        return "The spec is back at the data's version. If the Job stays, delete it: " + _delete(
            snapshot, job
        )
    if cluster.requested_image and cluster.data_image:
        back = "Go back to the former image" + snapshot.patch_spec(imageName=cluster.data_image)
    else:
        return f"To go back, ask for PostgreSQL {cluster.postgres.major} again in spec.imageCatalogRef."
    if clears_a_failed_upgrade(operator_version(snapshot)):
        return back
    return (
        back
        + " Then delete the Job: "
        + snapshot.command("kubectl", "delete", "job", job.name, "--ignore-not-found")
    )


def _cannot_run(snapshot: Snapshot, job: Job, why: str, event: Event | None) -> Finding:
    crashes = job.trouble is not None and job.trouble.kind == "crash"
    log = log_of(snapshot, job.name)
    return Finding(
        reason=Reason.JOB_FAILED,
        confidence=Confidence.PROVEN,
        onset=SinceLastProgress(job.changed_at),
        message=f"Job {job.name} cannot run: {why}.",
        evidence=(*(log.quote(log.cause) if crashes else quote_event(event)), _NO_POD_MEANWHILE),
        next_step="Find the cause: "
        + (
            _logs(snapshot, job)
            if crashes
            else snapshot.command("kubectl", "describe", "pods", "-l", f"job-name={job.name}")
        )
        + " A Job keeps the spec that it was made from. If you correct that, delete the Job, and explain again.",
    )


def is_advancing(snapshot: Snapshot, job: Job) -> bool:
    """A join shows on the primary. Of any other Job there is only the log to go by."""
    if not job.running or job.complete or job.failure:
        return False
    if job.role == _JOIN:
        return any(i.status and i.status.serving_base_backup for i in snapshot.instances)
    log = log_of(snapshot, job.name)
    recently = snapshot.now - snapshot.policy.stall_after
    # The manager's own polling is no progress, and nor is the same segment fetched again.
    moments = [line.at for line in log.all(Sign.WORKING)] + [
        line.first_at for line in log.all(Sign.REPLAYING)
    ]
    return any(at > recently for at in moments) and not any(line.at > recently for line in log.faults)


def stuck(snapshot: Snapshot) -> Finding | None:
    job = next((job for job in _unfinished(snapshot) if job.running and not job.failure), None)
    if job is None or is_advancing(snapshot, job):
        return None
    log, primary = log_of(snapshot, job.name), snapshot.primary
    cause = log.cause
    is_idle_join = job.role == _JOIN and primary is not None and primary.status is not None
    if cause and cause.sign is Sign.CANNOT_CONNECT:
        message = f"Job {job.name} cannot connect to the server that it copies, and retries for ever."
        cure = "Mend what that error names, and the Job goes on by itself. To follow it: "
    elif cause or is_idle_join or job.role == _INITDB:
        idle = ", and the primary is sending it nothing" if is_idle_join else ""
        message, cure = f"Job {job.name} runs without finishing{idle}.", "See what it waits for: "
    else:
        return _silent(snapshot, job)
    return Finding(
        reason=Reason.JOB_STUCK,
        confidence=proven_by(cause),
        # A join that has copied its data takes a while to flush it, and that moment shows nowhere.
        onset=FirstSeen() if is_idle_join and snapshot.history else SinceLastProgress(job.changed_at),
        message=message,
        interim=f"Job {job.name} is running.",
        evidence=(*log.quote(cause), _NO_POD_MEANWHILE),
        next_step="Delete no pod: it would not come back. " + cure + _logs(snapshot, job),
    )


def _silent(snapshot: Snapshot, job: Job) -> Finding:
    return Finding(
        reason=Reason.JOB_STUCK,
        confidence=Confidence.LIKELY,
        state=State.UNKNOWN,
        onset=SinceLastProgress(job.changed_at),
        message=f"Job {job.name} is running, and nothing shows whether it advances. "
        "A large restore is silent for hours.",
        interim=f"Job {job.name} is running.",
        evidence=log_of(snapshot, job.name).quote(None),
        next_step="Let it run if its volume is filling. See what it does: " + _logs(snapshot, job),
    )
