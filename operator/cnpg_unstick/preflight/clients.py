"""What clients will see of a rollout that finishes, and the setting that spares them each."""

from collections.abc import Iterator

from cnpg_unstick.cnpg.pod_spec import stop_delay
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.units import format_duration
from cnpg_unstick.model.verdict import GuardName
from cnpg_unstick.preflight.checks import first_refused
from cnpg_unstick.preflight.prediction import Disruption
from cnpg_unstick.preflight.rollout import Rollout
from cnpg_unstick.repair.handback import PrimaryUpdate


def _restarted_primary(rollout: Rollout) -> str | None:
    if rollout.disruption is not Disruption.RESTART:
        return None
    cluster = rollout.start.cluster
    deed = (
        "The operator will delete the primary without a switchover"
        if rollout.update is PrimaryUpdate.DELETE
        else "The primary has to restart"
    )
    # The manager skips the smart shutdown where the pod's grace period would not cover it.
    wait = cluster.smart_shutdown if cluster.smart_shutdown.total_seconds() < stop_delay(cluster) else None
    outage = (
        f"While any client stays connected, new connections are refused for up to {format_duration(wait)} "
        "(smartShutdownTimeout), and then until PostgreSQL is back."
        if wait
        else "Connections are refused until PostgreSQL is back."
    )
    if rollout.lowers_a_limit:
        avoidance = "A limit was lowered, which no switchover can apply."
    elif not rollout.start.standbys:
        avoidance = "To avoid that, set instances: 2 and primaryUpdateMethod: switchover."
    elif cluster.restarts_primary:
        avoidance = "To avoid that, set primaryUpdateMethod: switchover."
    else:
        avoidance = "It lacks the archiver's sidecar, so the operator does this whatever the method."
    return f"{deed}. {outage} {avoidance}" + " A lower smartShutdownTimeout shortens it." * bool(wait)


def _supervision(rollout: Rollout) -> str | None:
    if rollout.update is not PrimaryUpdate.AWAIT_OWNER:
        return None
    deed = "restart the primary" if rollout.lowers_a_limit else "switch over"
    return f"It is supervised: the rollout will wait for you to {deed} (primaryUpdateStrategy)."


def _paused_commits(rollout: Rollout) -> str | None:
    synchronous = rollout.start.cluster.postgres.synchronous
    if synchronous is None or rollout.start.cluster.is_replica:
        return None
    if not first_refused(GuardName.COMMITS_CONTINUE, rollout):
        return None
    return (
        f"Commits will pause while each standby is replaced: synchronous replication requires {synchronous.number}, "
        f"and fewer would stream. To avoid that, set instances: {synchronous.number + 2}, or "
        "postgresql.synchronous.dataDurability: preferred, which lets commits through without a standby."
    )


def _lost_slots(rollout: Rollout) -> str | None:
    context = first_refused(GuardName.NO_LOGICAL_SLOTS, rollout)
    primary = context.snapshot.primary if context else None
    if primary is None or primary.status is None:
        return None
    slots = f"The switchover loses logical slot {listed(primary.status.logical_slots)}"
    if rollout.start.cluster.postgres.synchronized_slot_prefix is not None:
        return f"{slots}, unless a standby's pg_replication_slots shows it: only failover slots are synchronized."
    return (
        f"{slots}, and its subscriber its place. To avoid that, make it a failover slot and set "
        "replicationSlots.highAvailability.synchronizeLogicalDecoding: true, or set primaryUpdateMethod: restart."
    )


def _lag(rollout: Rollout) -> str | None:
    start = rollout.start
    behind = [pod.name for pod in start.standbys if (start.lag(pod) or 0) > start.policy.max_lag]
    if not behind or rollout.disruption is not Disruption.SWITCHOVER:
        return None
    return f"Replay lags on {listed(behind)}. Writes pause until the switchover's target has caught up."


def what_clients_see(rollout: Rollout) -> Iterator[str]:
    for warning in (_restarted_primary, _supervision, _paused_commits, _lost_slots, _lag):
        if message := warning(rollout):
            yield message
