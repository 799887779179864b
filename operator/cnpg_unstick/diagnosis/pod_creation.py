"""PodCreationRefused: the API server turns the operator's pod away, and only the operator's log says so."""

from cnpg_unstick.cnpg.operator import plugin_outage
from cnpg_unstick.cnpg.waits import what_keeps_a_pod_away
from cnpg_unstick.diagnosis.backoff import try_again_now
from cnpg_unstick.diagnosis.bootstrap import unnoticed
from cnpg_unstick.diagnosis.claims import orphaned_claims
from cnpg_unstick.diagnosis.evidence import operator_says, quote_operator
from cnpg_unstick.diagnosis.webhooks import matching_webhooks
from cnpg_unstick.model.advice import Command
from cnpg_unstick.model.finding import Finding, FirstSeen, SinceLastProgress
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.needs import Need, TryReplacement
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.text import excerpt, listed
from cnpg_unstick.model.verdict import Confidence, Reason

_NATIVE_SIDECARS = (1, 29)
_LOST_RESTART_POLICY = "may not be set for init containers"
_NO_ACCOUNT = "error looking up service account"


def awaited_pod(snapshot: Snapshot) -> str | None:
    """The pod that the operator should be creating right now."""
    cluster = snapshot.cluster
    if cluster.is_hibernating or cluster.loop_disabled or cluster.deleting or plugin_outage(snapshot):
        return None
    unfinished = [job for job in snapshot.jobs or () if not job.complete]
    if unfinished:
        return next((job.name for job in unfinished if not job.has_pod and not job.failure), None)
    # It creates none while another is pending, terminating, fenced or restarting.
    if any(not i.active or (not i.ready and _is_held_back(snapshot, i)) for i in snapshot.instances):
        return None
    if cluster.is_changing_primary or isinstance(what_keeps_a_pod_away(snapshot), str):
        return None
    orphan = orphaned_claims(snapshot)
    not_its_turn = (*cluster.resizing_claims, *unnoticed(snapshot), orphan and orphan[0])
    return next((name for name in snapshot.missing if name not in not_its_turn), None)


def _is_held_back(snapshot: Snapshot, pod: Instance) -> bool:
    return snapshot.cluster.is_fenced(pod.name) or (pod.status is not None and pod.status.restarting)


def find(snapshot: Snapshot) -> Finding | None:
    pod = awaited_pod(snapshot)
    if pod is None:
        return _job_refused(snapshot)
    refusal, source, confidence = _refusal(snapshot, pod)
    cause, remedy = explain_refusal(snapshot, pod, refusal) if refusal else _guess(snapshot, pod)
    is_job = pod not in snapshot.missing
    subject = f"Job {pod} has no pod" if is_job else f"{pod} has its volumes but no pod"
    advice = "Delete no other pod: it would not come back either. " + remedy
    if refusal and (probe := snapshot.admission.get(pod)) and probe.accepted:
        advice = (
            try_again_now(snapshot) + f" If it is refused again, that depends on who asks. {cause} " + advice
        )
        cause = "The operator was refused it, but a dry run is accepted now."
    return Finding(
        reason=Reason.POD_CREATION_REFUSED,
        confidence=confidence,
        onset=SinceLastProgress() if is_job else FirstSeen(),
        message=f"{subject}. {cause}",
        evidence=(f"{source}: {refusal}" if refusal else source,),
        next_step=advice,
    )


def _job_refused(snapshot: Snapshot) -> Finding | None:
    is_due = len(snapshot.cluster.instance_names) < snapshot.cluster.instances and not snapshot.jobs
    line = operator_says(snapshot, "Unable to create Job", "unable to create Job") if is_due else None
    if line is None:
        return None
    cause, remedy = explain_refusal(snapshot, snapshot.cluster.name, line.detail)
    return Finding(
        reason=Reason.POD_CREATION_REFUSED,
        confidence=Confidence.PROVEN,
        onset=FirstSeen(),
        message=f"The operator cannot create the Job of a new instance. {cause}",
        evidence=quote_operator(snapshot, line),
        next_step=remedy + " " + try_again_now(snapshot, once_mended=True),
    )


def confirms_with(snapshot: Snapshot) -> list[Need]:
    pod = awaited_pod(snapshot)
    return [
        Subject.WEBHOOKS,
        Subject.OPERATOR_LOG,
        *([TryReplacement(pod)] if pod and pod in snapshot.missing else []),
    ]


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


def lacks_own_account(snapshot: Snapshot, refusal: str) -> bool:
    return _NO_ACCOUNT in refusal and not snapshot.cluster.pod_fields.get("serviceAccountName")


def explain_refusal(snapshot: Snapshot, pod: str, refusal: str) -> tuple[str, str]:
    """The cause behind a refusal, and its remedy."""
    if _LOST_RESTART_POLICY in refusal:
        return _lost_restart_policy(snapshot, pod)
    if "exceeded quota" in refusal or "failed quota" in refusal:
        look = snapshot.command("kubectl", "describe", "resourcequotas")
        return (
            "A ResourceQuota refuses it.",
            "Raise the quota, or give the pod the resources it demands: " + look,
        )
    if "no PriorityClass with name" in refusal:
        return (
            "Its PriorityClass does not exist.",
            "Create that class, or take priorityClassName out of the spec. Those that exist: "
            + snapshot.command("kubectl", "get", "priorityclasses"),
        )
    if lacks_own_account(snapshot, refusal):
        return "Its ServiceAccount was deleted.", "The operator makes that again by itself, at its next pass."
    if _NO_ACCOUNT in refusal:
        return "Its ServiceAccount does not exist.", "Create it, or correct serviceAccountName in the spec."
    if "violates PodSecurity" in refusal:
        return (
            "Pod Security admission refuses it.",
            "Make the pod meet the level in the Namespace's pod-security.kubernetes.io/enforce label, or lower it.",
        )
    if "failed calling webhook" in refusal:
        return (
            "An admission webhook does not answer.",
            "Restore that webhook, or exempt this namespace from it.",
        )
    if "denied the request" in refusal or "ValidatingAdmissionPolicy" in refusal:
        return "An admission policy refuses it.", "Make the Cluster meet that policy, or exempt its pods."
    return "The API server refuses it.", "Fix what the refusal names; the operator retries by itself."


def _lost_restart_policy(snapshot: Snapshot, pod: str) -> tuple[str, str]:
    kubernetes, suspects = snapshot.kubernetes, matching_webhooks(snapshot, pod)
    if kubernetes and kubernetes < _NATIVE_SIDECARS:
        return (
            f"A plugin adds a native sidecar, which Kubernetes {kubernetes[0]}.{kubernetes[1]} does not have.",
            "Upgrade Kubernetes to 1.29 or later, or take the plugin out of the spec until then.",
        )
    remedy = "Upgrade that webhook to a build that knows native sidecars, or exempt these pods from it."
    if suspects:
        return (
            f"A mutating webhook drops restartPolicy from a plugin's sidecar. Matching: {listed(suspects)}.",
            remedy,
        )
    culprits = "A mutating webhook" if kubernetes else "Kubernetes before 1.29, or a mutating webhook,"
    unseen = f" {snapshot.why_unknown(Subject.WEBHOOKS)}" if snapshot.webhooks is None else ""
    return (
        f"{culprits} drops restartPolicy from a plugin's sidecar.{unseen}",
        f"{remedy} To find it: " + snapshot.command("kubectl", "get", "mutatingwebhookconfigurations"),
    )


def _guess(snapshot: Snapshot, pod: str) -> tuple[str, str]:
    cause = "The API server is probably refusing it."
    if priority := snapshot.cluster.pod_fields.get("priorityClassName"):
        cause += f" It would if PriorityClass {excerpt(str(priority), 80)} is gone."
    if snapshot.cluster.plugins:
        cause += f" A common cause with plugins: {_lost_restart_policy(snapshot, pod)[0]}"
    elif suspects := matching_webhooks(snapshot, pod):
        cause += f" Mutating webhooks that match it: {listed(suspects)}."
    return (
        cause,
        "The refusal is in the operator's log: "
        + Command.of(snapshot.operator_command("logs").argv, grep="unable to create"),
    )
