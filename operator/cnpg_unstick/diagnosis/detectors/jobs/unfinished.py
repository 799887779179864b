"""The operator creates no pod while one of its Jobs is incomplete: JobBlocksPrimary, JobFailed and JobStuck."""

from collections.abc import Callable, Iterator
from functools import partial

from cnpg_unstick.cnpg.operator import operator_version
from cnpg_unstick.cnpg.releases import clears_a_failed_upgrade
from cnpg_unstick.diagnosis.detector import LOGS, detector
from cnpg_unstick.diagnosis.detectors.jobs.filling import CHOOSE_ANOTHER_ARCHIVE, hang_of, outlasted_by
from cnpg_unstick.diagnosis.detectors.nodes.fit import make_room, why_nowhere
from cnpg_unstick.diagnosis.detectors.nodes.whereabouts import volumes_if_unschedulable
from cnpg_unstick.diagnosis.detectors.operator.definition import ask_for_the_datas_major
from cnpg_unstick.diagnosis.evidence import (
    failure_to_set_up,
    last_event,
    log_of,
    proven_by,
    quote_event,
    unbound_pvcs,
)
from cnpg_unstick.diagnosis.progress import is_advancing
from cnpg_unstick.diagnosis.rebuild import has_sound_primary
from cnpg_unstick.model.advice import Advice, Command, advise, offer
from cnpg_unstick.model.commands import RESUMES_OPERATOR, change, look
from cnpg_unstick.model.finding import (
    AtOnce,
    Finding,
    FirstSeen,
    SinceLastProgress,
    pod_ref,
    since_or_first_seen,
)
from cnpg_unstick.model.log import InstanceLine, Sign
from cnpg_unstick.model.related import Job
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.step import Action, Step
from cnpg_unstick.model.verdict import Confidence, Reason, Ref

_NO_POD_MEANWHILE = "The operator neither creates nor replaces a pod while one of its Jobs is incomplete."


def _logs(job: Job) -> Command:
    return look("logs", f"job/{job.name}", "--all-containers")


def _found(job: Job) -> Callable[..., Finding]:
    return partial(Finding, subject=Ref("Job", job.name), explains=(pod_ref(job.instance),))


@detector(reads=(Subject.EVENTS,))
def blocks_primary(snapshot: Snapshot) -> Iterator[Finding]:
    primary = snapshot.cluster.current_primary
    job = next((job for job in snapshot.unfinished_jobs if job.adds_a_standby(primary)), None)
    if job is None or primary not in snapshot.missing or snapshot.cluster.target_primary != primary:
        return
    killed = last_event(snapshot, primary, "Killing")
    is_later = killed and killed.last_at and job.changed_at and killed.last_at > job.changed_at
    delete = change(Step(Action.DELETE_JOB, job.name), "delete", "job", job.name)
    yield Finding(
        reason=Reason.JOB_BLOCKS_PRIMARY,
        subject=Ref("Job", job.name),
        confidence=Confidence.PROVEN,
        onset=since_or_first_seen(killed.last_at if killed and is_later else None),
        message=f"The primary, {primary}, has no pod. The operator creates none until Job {job.name} has finished, "
        "and that Job needs the primary.",
        evidence=(_NO_POD_MEANWHILE,),
        advice=advise("Delete the Job, which holds no data of its own, and the primary comes back.", delete)
        + advise("Then run explain again, for the PVC that the Job leaves."),
        explains=(Ref("Job", job.name),),
    )


@detector(
    reads=(Subject.EVENTS, Subject.PVCS, Subject.NODES),
    also_reads=volumes_if_unschedulable,
    confirms_with=LOGS,
    when_quiet=True,
)
def fails(snapshot: Snapshot) -> Iterator[Finding]:
    for job in snapshot.unfinished_jobs:
        log = log_of(snapshot, job.name)
        event = None if job.running else failure_to_set_up(snapshot, job.pod)
        if job.failure:
            yield _found(job)(
                reason=Reason.JOB_FAILED,
                confidence=Confidence.PROVEN,
                onset=AtOnce(job.failed_at),
                message=f"Job {job.name} has failed: {job.failure}.",
                evidence=(*log.quote(log.cause), _NO_POD_MEANWHILE),
                advice=advise("Read the Job's error.", _logs(job))
                + _after_a_failure(snapshot, job, log.cause),
            )
        elif job.trouble or event:
            why = job.trouble.detail if job.trouble else "its pod does not start"
            crashes = job.trouble is not None and job.trouble.kind == "crash"
            where = _logs(job) if crashes else look("describe", "pods", "-l", f"job-name={job.name}")
            yield _found(job)(
                reason=Reason.JOB_FAILED,
                confidence=Confidence.PROVEN,
                onset=SinceLastProgress(job.changed_at),
                message=f"Job {job.name} cannot run: {why}.",
                evidence=(
                    *(log.quote(log.cause) if crashes else quote_event(event)),
                    *why_nowhere(snapshot, job.instance, job.trouble),
                    *unbound_pvcs(snapshot, job.instance),
                    _NO_POD_MEANWHILE,
                ),
                advice=make_room(snapshot, job.instance, job.trouble, job)
                if job.trouble and job.trouble.kind == "scheduling"
                else advise(f"Find out why the pod of {job.name} does not run.", where)
                + advise(
                    "A Job keeps the spec that it was made from. If you correct the spec, delete the Job."
                ),
            )


def _after_a_failure(snapshot: Snapshot, job: Job, cause: InstanceLine | None) -> Advice:
    cluster = snapshot.cluster
    delete = change(RESUMES_OPERATOR, "delete", "job", job.name, "--ignore-not-found")
    if cause and cause.sign is Sign.ARCHIVE_NOT_EMPTY:
        return CHOOSE_ANOTHER_ARCHIVE
    if job.role == "major-upgrade":
        if cluster.requested_major == cluster.postgres.major:
            return advise("The spec is back at the data's version. If the Job stays, delete it.", delete)
        back = advise(
            "If pg_upgrade had begun to link files, the former image does not start: restore a backup then."
        )
        back += ask_for_the_datas_major(snapshot)
        version = operator_version(snapshot)
        if not back[-1].commands or clears_a_failed_upgrade(version):
            return back
        return back + (
            advise("Then delete the Job.", delete)
            if version
            else offer("If the Job stays, delete it.", delete)
        )
    if job.role != "join" and not cluster.current_primary:
        return advise("Nothing retries the Job. Correct the cause, and create the Cluster again.")
    if not has_sound_primary(snapshot):
        return advise("Fix the primary first.")
    return offer("When you have fixed the cause, delete the Job. Then run explain again.", delete)


@detector(confirms_with=LOGS, when_quiet=True)
def stuck(snapshot: Snapshot) -> Iterator[Finding]:
    primary = snapshot.primary
    for job in snapshot.unfinished_jobs:
        if not job.running or job.failure or is_advancing(snapshot, job):
            continue
        log = log_of(snapshot, job.name)
        is_idle_join = job.role == "join" and primary is not None and primary.status is not None
        hang = hang_of("Job", log.cause, is_idle_join=is_idle_join, is_brief=job.role == "initdb")
        if job.held_by:
            hang = outlasted_by(job.held_by)
        yield _found(job)(
            reason=Reason.JOB_STUCK,
            confidence=proven_by(log.cause or job.held_by),
            # A join that has copied its data takes a while to flush it, and that moment shows nowhere.
            onset=FirstSeen() if is_idle_join and snapshot.history else SinceLastProgress(job.changed_at),
            message=f"Job {job.name} {hang.what}",
            interim=f"Job {job.name} is running.",
            evidence=(*log.quote(log.cause), _NO_POD_MEANWHILE),
            advice=advise(hang.cure, _logs(job)),
            is_inconclusive=hang.is_silent,
        )
