"""The waits that the owner has chosen."""

from cnpg_unstick.cnpg import phases
from cnpg_unstick.diagnosis import configuration
from cnpg_unstick.diagnosis.evidence import log_of
from cnpg_unstick.model.finding import AtOnce, Finding
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.verdict import Confidence, Reason, State


def _wait(reason: Reason, message: str, next_step: str) -> Finding:
    return Finding(
        reason=reason,
        confidence=Confidence.PROVEN,
        state=State.WAITING,
        message=message,
        next_step=next_step,
        onset=AtOnce(),
    )


def reconciliation_disabled(snapshot: Snapshot) -> Finding | None:
    if not snapshot.cluster.loop_disabled:
        return None
    return _wait(
        Reason.RECONCILIATION_DISABLED,
        "cnpg.io/reconciliationLoop is disabled: no rollout, no failover, and no deleted pod comes back.",
        "When that has served its purpose: " + snapshot.annotate("cnpg.io/reconciliationLoop-"),
    )


def hibernated(snapshot: Snapshot) -> Finding | None:
    cluster = snapshot.cluster
    is_about_to = cluster.hibernation_requested and cluster.phase == phases.HEALTHY and snapshot.all_up
    is_overdue = any(i.deletion_deadline and i.deletion_deadline <= snapshot.now for i in snapshot.instances)
    if not (cluster.is_hibernating or is_about_to) or is_overdue:
        return None
    return _wait(
        Reason.HIBERNATED,
        "The Cluster is hibernated: its volumes are kept, and its pods are not.",
        "To wake it: " + snapshot.annotate("cnpg.io/hibernation=off"),
    )


def fenced(snapshot: Snapshot) -> Finding | None:
    names = [name for name in snapshot.cluster.instance_names if snapshot.cluster.is_fenced(name)]
    if not names or snapshot.cluster.becoming_replica:  # the operator has then fenced it itself
        return None
    kept_away = f" Nor does the operator create the pod of {listed(snapshot.missing)}." * bool(
        snapshot.missing
    )
    which = "*" if "*" in snapshot.cluster.fenced else names[0]
    return _wait(
        Reason.FENCED,
        f"PostgreSQL is fenced on {listed(names)}, and no rollout goes on until every instance is ready.{kept_away}",
        "To lift it: "
        + snapshot.command("kubectl", "cnpg", "fencing", "off", snapshot.cluster.name, which).optional(),
    )


def _rollout_rests_in(phase: str, snapshot: Snapshot) -> bool:
    """Behind a gate that is shut, the phase is stale, or an instance manager's."""
    return snapshot.cluster.phase == phase and snapshot.all_up and configuration.find(snapshot) is None


def rollout_delayed(snapshot: Snapshot) -> Finding | None:
    if not _rollout_rests_in(phases.UPGRADE_DELAYED, snapshot):
        return None
    return _wait(
        Reason.ROLLOUT_DELAYED,
        "The operator spaces rollouts out, and it is not yet this Cluster's turn.",
        "Wait, or lower CLUSTERS_ROLLOUT_DELAY and INSTANCES_ROLLOUT_DELAY in the operator's configuration.",
    )


def has_lowered_limit(snapshot: Snapshot) -> bool:
    return any(i.status and i.status.pending_decrease for i in snapshot.instances)


def supervised_restart(snapshot: Snapshot) -> Finding | None:
    cluster, primary = snapshot.cluster, snapshot.primary
    if not (
        cluster.supervised
        and snapshot.all_up
        and primary
        and primary.status
        and primary.status.pending_decrease
    ):
        return None
    if configuration.find(snapshot):  # that holds the operator up first
        return None
    restart = snapshot.restart(primary.name)
    if log_of(snapshot, primary.name):
        advice = "Restart the primary in place when it suits you: " + restart
    else:
        advice = (
            "It would not start again if it has rejected a setting, which only its log shows: "
            + snapshot.logs(primary.name)
            + " If it has not, restart it in place when it suits you: "
            + restart.optional()
        )
    return _wait(
        Reason.SUPERVISED_RESTART,
        f"A limit such as max_connections was lowered, so the primary, {primary.name}, has to restart "
        "before the standbys can, and primaryUpdateStrategy is supervised.",
        "Promote nothing: the former primary could not start as a standby. " + advice,
    )


def supervised_switchover(snapshot: Snapshot) -> Finding | None:
    cluster = snapshot.cluster
    if not _rollout_rests_in(phases.WAITING_FOR_USER, snapshot) or not snapshot.standbys:
        return None
    if has_lowered_limit(snapshot):
        return None
    target = min(snapshot.standbys, key=snapshot.switchover_rank)
    return _wait(
        Reason.SUPERVISED_SWITCHOVER,
        f"Only the primary, {cluster.current_primary}, is left, and primaryUpdateStrategy is supervised.",
        "Switch over when it suits you: " + snapshot.promote(target.name),
    )
