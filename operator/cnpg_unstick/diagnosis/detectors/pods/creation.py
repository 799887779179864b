"""PodCreationRefused: the API server turns the operator's pod away, and only the operator's log says so."""

from collections.abc import Iterator

from cnpg_unstick.cnpg.operator import plugin_outage
from cnpg_unstick.cnpg.waits import what_keeps_a_pod_away
from cnpg_unstick.diagnosis.detector import THE_LOOP, detector
from cnpg_unstick.diagnosis.detectors.pods.absent import unnoticed
from cnpg_unstick.diagnosis.detectors.storage.pvcs import log_for_a_new_instance, orphaned_pvcs
from cnpg_unstick.diagnosis.evidence import operator_says, quote_operator
from cnpg_unstick.diagnosis.primary_first import primary_first
from cnpg_unstick.diagnosis.refusals import TRY_NOW, TRY_ONCE_FIXED, explain_refusal, guess_refusal
from cnpg_unstick.model.advice import advise, offer
from cnpg_unstick.model.commands import reload
from cnpg_unstick.model.finding import Finding, FirstSeen, SinceLastProgress, pod_ref
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.needs import Need, TryReplacement
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.verdict import Confidence, Reason, Ref


def awaited_pod(snapshot: Snapshot) -> str | None:
    """The pod that the operator should be creating right now."""
    cluster = snapshot.cluster
    if cluster.is_hibernating or cluster.loop_disabled or cluster.deleting or plugin_outage(snapshot):
        return None
    if unfinished := snapshot.unfinished_jobs:
        return next((job.name for job in unfinished if not job.has_pod and not job.failure), None)
    # It creates none while another is pending, terminating, fenced or restarting.
    if any(not i.active or (not i.ready and _is_held_back(snapshot, i)) for i in snapshot.instances):
        return None
    if cluster.is_changing_primary or isinstance(what_keeps_a_pod_away(snapshot), str):
        return None
    orphan = orphaned_pvcs(snapshot)
    not_its_turn = (*cluster.resizing_pvcs, *unnoticed(snapshot), orphan and orphan[0])
    return next((name for name in snapshot.missing if name not in not_its_turn), None)


def _is_held_back(snapshot: Snapshot, pod: Instance) -> bool:
    return snapshot.cluster.is_fenced(pod.name) or (pod.status is not None and pod.status.restarting)


def _confirms_with(snapshot: Snapshot) -> Iterator[Need]:
    yield from (Subject.WEBHOOKS, Subject.OPERATOR_LOG)
    if (pod := awaited_pod(snapshot)) and pod in snapshot.missing:
        yield TryReplacement(pod)


@detector(reads=(Subject.EVENTS, *THE_LOOP), also_reads=log_for_a_new_instance, confirms_with=_confirms_with)
def refused(snapshot: Snapshot) -> Iterator[Finding]:
    pod = awaited_pod(snapshot)
    if pod is None:
        yield from _job_refused(snapshot)
        return
    refusal, source, confidence = _refusal(snapshot, pod)
    cause, remedy = explain_refusal(snapshot, pod, refusal) if refusal else guess_refusal(snapshot, pod)
    is_job = pod not in snapshot.missing
    advice = advise("Delete no other pod: it would not come back either.") + remedy
    if refusal and (probe := snapshot.admission.get(pod)) and probe.accepted:
        again = advise(f"If it is refused again, the refusal depends on who asks. {cause}")
        advice = primary_first(snapshot, advise(TRY_NOW, reload(snapshot.cluster))) + again + advice
        cause = "The API server refused it, but accepts a dry run now."
    yield Finding(
        reason=Reason.POD_CREATION_REFUSED,
        subject=Ref("Job", pod) if is_job else pod_ref(pod),
        confidence=confidence,
        onset=SinceLastProgress() if is_job else FirstSeen(),
        message=(f"Job {pod} has no pod. " if is_job else f"{pod} has its volumes but no pod. ") + cause,
        evidence=(f"{source}: {refusal}" if refusal else source,),
        advice=advice,
    )


def _job_refused(snapshot: Snapshot) -> Iterator[Finding]:
    is_due = len(snapshot.cluster.instance_names) < snapshot.cluster.instances and not snapshot.jobs
    line = operator_says(snapshot, "Unable to create Job", "unable to create Job") if is_due else None
    if line is None:
        return
    cause, remedy = explain_refusal(snapshot, snapshot.cluster.name, line.detail)
    yield Finding(
        reason=Reason.POD_CREATION_REFUSED,
        subject=snapshot.ref,
        confidence=Confidence.PROVEN,
        onset=FirstSeen(),
        message=f"The operator cannot create the Job of a new instance. {cause}",
        evidence=quote_operator(snapshot, line),
        advice=remedy + offer(TRY_ONCE_FIXED, reload(snapshot.cluster)),
    )


def _refusal(snapshot: Snapshot, pod: str) -> tuple[str | None, str, Confidence]:
    """The API server's own words, and where they came from; or why there are none."""
    for event in snapshot.events or ():
        if event.reason == "FailedCreate" and event.about == pod:
            return event.message, "The Job's Event says", Confidence.PROVEN
    probe = snapshot.admission.get(pod)
    if probe and probe.accepted is False:
        return probe.message, "A dry run of that pod is refused", Confidence.PROVEN
    line = operator_says(snapshot, *(f"unable to create {kind}" for kind in ("Pod", "pod", "Job", "job")))
    if line and line.detail:
        return line.detail, "The operator's log says", Confidence.LIKELY
    if probe and probe.accepted:
        return None, "A dry run is accepted, so the refusal may depend on who asks.", Confidence.LIKELY
    return None, f"No dry run was made{f': {probe.message}' if probe else ''}.", Confidence.LIKELY
