"""One pass of the operator over a Cluster: a row of gates, of which any may end the pass."""

from collections.abc import Callable

from cnpg_unstick.sandbox.model import cloning, phases, reporting, rollout
from cnpg_unstick.sandbox.model.cluster import Cluster
from cnpg_unstick.sandbox.model.history import FAILOVER, OPERATOR
from cnpg_unstick.sandbox.model.instance import EXCUSED
from cnpg_unstick.sandbox.model.releases import Family

_HIBERNATION = "cnpg.io/hibernation"
_NO_TARGET_YET = "pending"


def reconcile(cluster: Cluster) -> None:
    cluster.held_at = next((name for name, stops in _GATES.items() if stops(cluster)), None)
    # After an in-place restart the manager has said why all is well, and that stays.
    if cluster.held_at is None and cluster.phase not in (phases.HEALTHY, phases.RESTARTING_IN_PLACE):
        cluster.set_phase(phases.HEALTHY)


def _operator_is_down(cluster: Cluster) -> bool:
    operator = cluster.environment.operator
    return not (cluster.reached(operator.leads_from) and operator.runs_at(cluster.now))


def _plugin_is_down(cluster: Cluster) -> bool:
    if cluster.faults.plugin_down and cluster.environment.operator.release.family >= Family.B:
        reason = "Error while discovering plugins: while getting plugin connection: context deadline exceeded"
        cluster.set_phase(phases.PLUGIN_FAILING, reason)
    return cluster.faults.plugin_down


def _loop_is_disabled(cluster: Cluster) -> bool:
    return cluster.annotations.get("cnpg.io/reconciliationLoop") == "disabled"


def _status_is_refreshed(cluster: Cluster) -> bool:
    reporting.refresh_status(cluster)
    target = cluster.instances.get(cluster.target)
    # This takes back "pending" too, which is why it flaps for as long as a failover waits.
    is_taken_back = target is not cluster.primary and not (target and target.pod and target.pod.active)
    if is_taken_back:
        cluster.set_target(cluster.primary.name, OPERATOR)
    return is_taken_back


def _object_store_is_missing(cluster: Cluster) -> bool:
    return cluster.lacks_object_store


def _primary_is_moving(cluster: Cluster) -> bool:
    if cluster.target != cluster.primary.name:
        return True
    return not cluster.reached(cluster.promoted_at + cluster.durations.relabelling)


def _no_ready_pod_answers(cluster: Cluster) -> bool:
    reporting.note_instance_states(cluster)
    reporting.label_pods(cluster)
    ready = [each for each in cluster.instances.values() if each.counts_as_ready]
    if not ready or any(each.answers_operator for each in ready):
        return False
    reason = "Communication issue detected: the operator was unable to receive the status of any instance."
    cluster.set_phase(phases.UNREACHABLE, reason)
    return True


def _disk_is_full(cluster: Cluster) -> bool:
    is_full = any(each.has_stopped_for_space for each in cluster.instances.values())
    if is_full:
        cluster.set_phase(phases.DISK_FULL, "Insufficient disk space detected in one or more pods.")
    return is_full


def _readiness_is_stale(cluster: Cluster) -> bool:
    primary = cluster.primary
    if primary.answers_operator:
        return not primary.counts_as_ready
    if primary.counts_as_ready and cluster.environment.operator.release.family is Family.D:
        return True
    return any(best.answers_operator and not best.counts_as_ready for best in rollout.ranked(cluster)[:1])


def _hibernate(cluster: Cluster) -> bool:
    begun = cluster.condition(_HIBERNATION)
    if cluster.annotations.get(_HIBERNATION) != "on":
        if begun:
            cluster.write_status(conditions=[each for each in cluster.status["conditions"] if each != begun])
        return False
    if not begun and cluster.phase != phases.HEALTHY:
        return False
    remaining = [each for each in (cluster.primary, *cluster.instances.values()) if each.pod]
    if remaining:
        cluster.set_condition(_HIBERNATION, False, "DeletingPods", "Hibernation is in progress")
        cluster.delete_pod(remaining[0].name, OPERATOR)
    else:
        cluster.set_condition(_HIBERNATION, True, "Hibernated", "Cluster has been hibernated")
    return True


def _fail_over(cluster: Cluster) -> bool:
    primary = cluster.primary
    if cluster.phase == phases.RECREATING_PRIMARY:
        if cluster.status.get("readyInstances") == len(cluster.instances):
            cluster.set_phase(phases.HEALTHY)
        return False
    excused = primary.name in cluster.fenced or primary.answers_operator
    successor = None if excused else next(iter(rollout.ranked(cluster)), None)
    if successor is None or not successor.answers_operator:
        cluster.primary_failing_since = None
        return False

    if cluster.primary_failing_since is None:
        cluster.primary_failing_since = cluster.now
    if not cluster.reached(cluster.primary_failing_since + cluster.spec.get("failoverDelay", 0)):
        return True
    if any(each.streaming for each in cluster.instances.values()):
        cluster.set_phase(phases.FAILOVER, f"Initiating a failover from {primary.name}")
        cluster.set_target(_NO_TARGET_YET, FAILOVER)
    else:
        reason = f"Failing over from {primary.name} to {successor.name}"
        cluster.record_event("FailoverTarget", reason)
        cluster.set_phase(phases.FAILOVER, reason)
        cluster.set_target(successor.name, FAILOVER)
    return True


def _leave_a_cordoned_node(cluster: Cluster) -> bool:
    if successor := rollout.successor_off_a_cordoned_node(cluster):
        cluster.switch_over(successor.name, OPERATOR)
    return successor is not None


def _job_is_running(cluster: Cluster) -> bool:
    joined = [cloning.has_joined(cluster, each) for each in cluster.instances.values()]
    return cluster.faults.job_running or not all(joined)


def _pod_is_inactive(cluster: Cluster) -> bool:
    if all(each.pod is None or each.pod.active for each in cluster.instances.values()):
        return False
    if cluster.phase not in (phases.RESTARTING_IN_PLACE, phases.RECREATING_PRIMARY):
        cluster.set_phase(phases.WAITING_FOR_INSTANCES, "Some instances are not yet active. Please wait.")
    return True


def _grow_claims(cluster: Cluster) -> bool:
    if not cluster.cannot_grow_claims and cluster.spec["storage"].get("resizeInUseVolumes", True):
        for instance in cluster.instances.values():
            instance.claim_size = cluster.spec["storage"]["size"]
    return cluster.cannot_grow_claims


def _recreate_pod(cluster: Cluster) -> bool:
    instance = next((each for each in (cluster.primary, *cluster.instances.values()) if not each.pod), None)
    if instance is None:
        return False
    # A fenced instance answers without being ready, and the operator waits for the two counts to agree.
    miscounted = any(
        each.stage in EXCUSED and not each.counts_as_ready for each in cluster.instances.values()
    )
    if miscounted or cluster.faults.creation_refused:
        instance.proposed_pod = None
        return True
    if instance.proposed_pod is None or instance.proposed_pod.template != cluster.template():
        instance.proposed_pod = cluster.make_pod(instance, cluster.template())
    if not cluster.environment.external_admission:
        cluster.admit(instance.name)
    return True


def _pod_is_unready(cluster: Cluster) -> bool:
    return not all(each.counts_as_ready for each in cluster.instances.values())


def _pod_is_silent(cluster: Cluster) -> bool:
    return not all(each.answers_operator for each in cluster.instances.values())


def _hashes_differ(cluster: Cluster) -> bool:
    return cluster.split


_GATES: dict[str, Callable[[Cluster], bool]] = {
    "operator-down": _operator_is_down,
    "plugin-down": _plugin_is_down,
    "loop-disabled": _loop_is_disabled,
    "target-taken-back": _status_is_refreshed,
    "object-store-missing": _object_store_is_missing,
    "primary-moving": _primary_is_moving,
    "no-answer": _no_ready_pod_answers,
    "disk-full": _disk_is_full,
    "readiness-stale": _readiness_is_stale,
    "hibernation": _hibernate,
    "failover": _fail_over,
    "drain": _leave_a_cordoned_node,
    "job-running": _job_is_running,
    "pod-inactive": _pod_is_inactive,
    "resize-refused": _grow_claims,
    "pod-missing": _recreate_pod,
    "unrecoverable": cloning.discard_a_marked_standby,
    "pod-unready": _pod_is_unready,
    "pod-silent": _pod_is_silent,
    "hashes-differ": _hashes_differ,
    "rollout": rollout.roll_one_pod,
    "manager-upgrade": rollout.upgrade_managers_in_place,
}
