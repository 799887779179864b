"""Why the API server refuses a pod, and what lifts that."""

from dataclasses import replace

from cnpg_unstick.diagnosis.webhooks import matching_webhooks
from cnpg_unstick.model.advice import Advice, advise
from cnpg_unstick.model.commands import look, operator_logs
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.text import excerpt, listed

# The operator watches no quota, class or policy, so it does not notice when a refusal has been lifted.
_BACKS_OFF = "After each refusal the operator waits longer, up to 17 minutes."
TRY_NOW = f"{_BACKS_OFF} Make it try now."
TRY_ONCE_FIXED = f"{_BACKS_OFF} When you have fixed the cause, make it try at once."

_NATIVE_SIDECARS = (1, 29)
_NO_ACCOUNT = "error looking up service account"
# The refusal's words, the cause and the remedy.
_REFUSALS = (
    (
        ("exceeded quota", "failed quota"),
        "A ResourceQuota refuses it.",
        advise("Raise the quota, or set the resources that it demands.", look("describe", "resourcequotas")),
    ),
    (
        ("no PriorityClass with name",),
        "Its PriorityClass does not exist.",
        advise(
            "Create that class, or take priorityClassName out of the spec. See which exist.",
            look("get", "priorityclasses"),
        ),
    ),
    (
        (_NO_ACCOUNT,),
        "Its ServiceAccount does not exist.",
        advise("Create the ServiceAccount, or correct serviceAccountName in the spec."),
    ),
    (
        ("violates PodSecurity",),
        "Pod Security admission refuses it.",
        advise(
            "Make the pod meet the Namespace's label pod-security.kubernetes.io/enforce, or lower that level."
        ),
    ),
    (
        ("failed calling webhook",),
        "An admission webhook does not answer.",
        advise("Restore that webhook, or exempt this namespace from it."),
    ),
    (
        ("denied the request", "ValidatingAdmissionPolicy"),
        "An admission policy refuses it.",
        advise("Make the Cluster meet that policy, or exempt its pods."),
    ),
)


def lacks_own_account(snapshot: Snapshot, refusal: str) -> bool:
    return _NO_ACCOUNT in refusal and not snapshot.cluster.pod_fields.get("serviceAccountName")


def explain_refusal(snapshot: Snapshot, pod: str, refusal: str) -> tuple[str, Advice]:
    if "may not be set for init containers" in refusal:
        return _lost_restart_policy(snapshot, pod)
    if lacks_own_account(snapshot, refusal):
        return "Its ServiceAccount was deleted.", advise("The operator creates that again at its next pass.")
    for words, cause, remedy in _REFUSALS:
        if any(each in refusal for each in words):
            return cause, remedy
    return "The API server refuses it.", advise(
        "Fix what the refusal names. The operator tries again by itself."
    )


def _lost_restart_policy(snapshot: Snapshot, pod: str) -> tuple[str, Advice]:
    kubernetes, suspects = snapshot.kubernetes, matching_webhooks(snapshot, pod)
    if kubernetes and kubernetes < _NATIVE_SIDECARS:
        return (
            f"A plugin adds a native sidecar, which Kubernetes {kubernetes[0]}.{kubernetes[1]} does not have.",
            advise("Upgrade Kubernetes to 1.29 or later, or take the plugin out of the spec until then."),
        )
    remedy = advise(
        "Upgrade that webhook to a build that knows native sidecars, or exempt these pods from it."
    )
    if suspects:
        return (
            f"A mutating webhook drops restartPolicy from a plugin's sidecar. Matching: {listed(suspects)}.",
            remedy,
        )
    culprits = "A mutating webhook" if kubernetes else "Kubernetes before 1.29, or a mutating webhook,"
    unseen = f" {snapshot.why_unknown(Subject.WEBHOOKS)}" if snapshot.webhooks is None else ""
    return (
        f"{culprits} drops restartPolicy from a plugin's sidecar.{unseen}",
        remedy + advise("Find the webhook.", look("get", "mutatingwebhookconfigurations")),
    )


def guess_refusal(snapshot: Snapshot, pod: str) -> tuple[str, Advice]:
    cause = "The API server is probably refusing it."
    if priority := snapshot.cluster.pod_fields.get("priorityClassName"):
        cause += f" It would if PriorityClass {excerpt(str(priority), 80)} is gone."
    if snapshot.cluster.plugins:
        cause += f" A common cause with plugins: {_lost_restart_policy(snapshot, pod)[0]}"
    elif suspects := matching_webhooks(snapshot, pod):
        cause += f" Mutating webhooks that match it: {listed(suspects)}."
    search = replace(operator_logs(snapshot.operator), grep="unable to create")
    return cause, advise("The refusal is in the operator's log.", search)
