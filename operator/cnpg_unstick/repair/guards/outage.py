"""Is the database really down, with nothing to lose by this step and nothing else about to end that?"""

from datetime import timedelta

from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.repair.guards.context import Answer, CannotTell, GuardContext, Refuse

# A manager that has just started has yet to start PostgreSQL.
_MANAGER_STARTS_WITHIN = timedelta(minutes=1)


def data_outlives_pod(s: GuardContext) -> Answer:
    snapshot, name = s.snapshot, s.snapshot.cluster.current_primary
    if snapshot.pvcs is None:
        return CannotTell(snapshot.why_unknown(Subject.PVCS))
    usable = {claim.name for claim in snapshot.pvcs if claim.usable and claim.is_owned}
    pod = snapshot.primary
    for storage in snapshot.cluster.storage:
        claim = name + storage.suffix
        if claim not in usable:
            return Refuse(
                f"The Cluster has no PVC {claim} that is bound and ready. Find out why.", proven=True
            )
        if pod and storage.volume == "pgdata" and claim not in pod.pvcs:
            return Refuse(f"{name} does not mount PVC {claim}, so its data may go with it.", proven=True)
    return None


def postgres_stopped(s: GuardContext) -> Answer:
    snapshot, pod = s.snapshot, s.pod
    if pod is None or pod is not snapshot.primary or pod.terminating:
        return Refuse(f"{s.step.pod} is not the primary's pod, or is on its way out. Wait.")
    if pod.ready:
        return Refuse(f"{pod.name} is ready, and may be taking writes.", proven=True)
    return _node_is_silent(snapshot, pod) or _may_run(snapshot, pod)


def _node_is_silent(snapshot: Snapshot, pod: Instance) -> Answer:
    """A pod's status is only what its kubelet last said."""
    if pod.node is None:
        return None
    if snapshot.nodes is None:
        return CannotTell(snapshot.why_unknown(Subject.NODES))
    if any(node.name == pod.node and node.ready for node in snapshot.nodes):
        return None
    return Refuse(
        f"Node {pod.node} does not answer, so PostgreSQL may still run in {pod.name}. Restore the node."
    )


def _may_run(snapshot: Snapshot, pod: Instance) -> Answer:
    """A postmaster has its socket from before crash recovery begins until it exits."""
    if pod.container_stopped and pod.status is None and not pod.postgres_answers:
        return None
    if not pod.has_no_socket:
        if pod.postgres_answers:
            return Refuse(
                f"PostgreSQL runs in {pod.name}, and may be recovering. That is never cut short.", proven=True
            )
        return CannotTell(f"The container of {pod.name} runs, and nothing shows that PostgreSQL does not.")
    if pod.running_since is None or snapshot.now < pod.running_since + _MANAGER_STARTS_WITHIN:
        return Refuse(f"The container of {pod.name} has just started, and PostgreSQL may be about to. Wait.")
    return None


def job_only_joins(s: GuardContext) -> Answer:
    """A join copies the primary, so it holds nothing that the primary lacks. Any other Job may."""
    snapshot, primary = s.snapshot, s.snapshot.cluster.current_primary
    if snapshot.jobs is None:
        return CannotTell(snapshot.why_unknown(Subject.JOBS))
    job = next((job for job in snapshot.jobs if job.name == s.step.pod), None)
    if job is None or job.complete or job.deleting:
        return Refuse(f"Job {s.step.pod} has ended. Wait for the operator to notice.")
    if not job.adds_a_standby(primary) or job.instance in ("", primary):
        return Refuse(
            f"Job {job.name} does more than add a standby, and may be at work on the data.", proven=True
        )
    if snapshot.primary:
        return Refuse(f"The primary, {primary}, has a pod, so Job {job.name} does not keep it away.")
    return None
