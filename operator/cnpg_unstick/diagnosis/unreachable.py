"""InstanceUnreachable: the operator waits for every pod to answer, and for each one it deleted to go."""

from cnpg_unstick.cnpg import phases
from cnpg_unstick.cnpg.outdated import why_outdated
from cnpg_unstick.model.finding import Finding, SinceLastProgress
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.verdict import Confidence, Reason, State


def silent_pods(snapshot: Snapshot) -> list[Instance]:
    return [instance for instance in snapshot.instances if instance.up and instance.status_error]


def find(snapshot: Snapshot) -> Finding | None:
    return _cut_off(snapshot) or _never_leaves(snapshot) or _silent(snapshot)


def _cut_off(snapshot: Snapshot) -> Finding | None:
    if snapshot.cluster.phase != phases.STATUS_UNREACHABLE:
        return None
    return Finding(
        reason=Reason.INSTANCE_UNREACHABLE,
        confidence=Confidence.PROVEN,
        onset=SinceLastProgress(),
        message="The operator gets no answer from any instance on port 8000.",
        next_step="Let the operator's pods reach that port: "
        + snapshot.command("kubectl", "get", "networkpolicies"),
    )


def _never_leaves(snapshot: Snapshot) -> Finding | None:
    for instance in snapshot.instances:
        if instance.deletion_deadline and instance.deletion_deadline <= snapshot.now:
            return Finding(
                reason=Reason.INSTANCE_UNREACHABLE,
                confidence=Confidence.LIKELY,
                message=f"{instance.name} is still terminating after its time to shut down ran out.",
                next_step=f"Check node {instance.node} and the pod's finalizers. Force nothing while PostgreSQL may "
                "still be running there: " + snapshot.command("kubectl", "describe", "pod", instance.name),
                onset=SinceLastProgress(instance.deletion_deadline),
            )
    return None


def _silent(snapshot: Snapshot) -> Finding | None:
    silent = silent_pods(snapshot)
    # If none answers, the fault is more likely on our own path to them.
    if not silent or not any(instance.status for instance in snapshot.instances):
        return None
    if snapshot.cluster.phase == phases.HEALTHY and not any(
        why_outdated(snapshot, i) for i in snapshot.instances
    ):
        return None  # no rollout is waiting for it
    return Finding(
        reason=Reason.INSTANCE_UNREACHABLE,
        confidence=Confidence.LIKELY,
        message=f"There is no usable /pg/status from {listed(i.name for i in silent)} ({silent[0].status_error}), "
        "and the operator waits until every pod answers.",
        next_step="See why: " + snapshot.command("kubectl", "logs", silent[0].name, "-c", "postgres"),
        onset=SinceLastProgress(snapshot.history.steady_since if snapshot.history else None),
        meanwhile=State.UNKNOWN,
    )
