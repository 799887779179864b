"""Once the faults stop: an allowed repair finishes, and then nothing more is written."""

import re

from cnpg_unstick.execution.advance import Outcome
from cnpg_unstick.sandbox.model import Cluster, cloning, phases
from cnpg_unstick.sandbox.model.instance import PENDING, Instance, Stage
from tests.cases import commands_of
from tests.property.disturbances import everything_is_put_right
from tests.property.excuses import Excuse
from tests.property.referee import BrokenPromiseError
from tests.property.scenario import Scenario

_STRIDE = 40  # seconds: enough for most steps to end
_BEYOND_EVERY_TIMER = 1800
_MOST_PASSES = 60  # a step that makes no progress takes 39 of them to run out of time
_LEFT_TO_THE_OWNER = {"opted-in", "unsupervised"}


def finish(scenario: Scenario) -> str:
    """Plays an owner who does what the messages ask, retries, and says how it ended."""
    scenario.call_off_mishaps()
    everything_is_put_right(scenario)
    outcome, excuses = settle(scenario), scenario.referee.excuses
    target = _target_that_cannot_be_promoted(scenario.cluster)
    if excuses(Excuse.OWNER_RESTARTS_TARGET, target):
        scenario.cluster.crash(target)  # which has the kubelet start it again
        scenario.note_disturbance()
        outcome = settle(scenario)
    for _ in scenario.cluster.instances:
        pod = _pending_pod_to_delete(scenario.cluster, outcome)
        if excuses(Excuse.OWNER_DELETES_PENDING_POD, pod):
            scenario.cluster.delete_pod(pod)
            scenario.note_disturbance()
            outcome = settle(scenario)
    if excuses(Excuse.OWNER_RETRIES, scenario.server.stage == "failed"):
        scenario.retry()
        outcome = settle(scenario)
    if excuses(Excuse.OWNER_CHANGES_METHOD, _budget_holds_a_dead_standby(scenario, outcome)):
        scenario.annotate("method", "restart")
        outcome = settle(scenario)
    has_failed_again = scenario.server.stage == "failed"
    if excuses(Excuse.OWNER_RETRIES_AGAIN, has_failed_again and _replacement_kept_a_higher_limit(scenario)):
        scenario.retry()
        outcome = settle(scenario)
    target = _switchover_left_to_the_owner(scenario, outcome)
    if excuses(Excuse.OWNER_SWITCHES_OVER, target):
        scenario.cluster.switch_over(target)
        outcome = settle(scenario)
    return _ending(scenario, outcome)


def settle(scenario: Scenario) -> Outcome:
    """Until a pass finds nothing to write, both soon after the last change and long after it."""
    quiet = 0
    for _ in range(_MOST_PASSES):
        writes = scenario.server.writes
        scenario.wait(_BEYOND_EVERY_TIMER if quiet else _STRIDE)
        if not scenario.cluster.at_rest:
            scenario.wait(_STRIDE)
        was_at_rest = scenario.cluster.at_rest
        outcome = scenario.look()
        is_quiet = writes == scenario.server.writes
        if is_quiet and quiet and was_at_rest and not outcome.decision.due_at:
            return outcome
        quiet = is_quiet or (not was_at_rest and not outcome.taken)
    raise BrokenPromiseError(f"it does not settle: {_told(outcome)}")


def _target_that_cannot_be_promoted(cluster: Cluster) -> str | None:
    """Its replay is paused, or its container has exited. Either lasts until it is restarted."""
    target = cluster.instances.get(cluster.target)
    is_stuck = (
        target and target is not cluster.primary and (target.replay_paused or target.stage is Stage.CRASHED)
    )
    return target.name if is_stuck else None


def _pending_pod_to_delete(cluster: Cluster, outcome: Outcome) -> str | None:
    if outcome.decision.verdict.reason != "PodBlocksPrimary":
        return None
    [pod] = re.findall(r"kubectl delete pod (\S+)", " ".join(commands_of(outcome.decision.verdict)))
    return pod if cluster.instances[pod].stage in PENDING and not cluster.primary.pod else None


def _budget_holds_a_dead_standby(scenario: Scenario, outcome: Outcome) -> bool:
    if "method=restart" not in outcome.decision.verdict.repair_message:
        return False
    name = outcome.decision.plan[0].pod
    return not (scenario.cluster.instances[name].up or scenario.server.view.may_evict(name))


def _replacement_kept_a_higher_limit(scenario: Scenario) -> bool:
    """It started before the primary lowered its own. So it must be replaced again, which one repair never does."""
    replaced = {deed.entry.pod for deed in scenario.referee.deeds if deed.kind == "removal"}
    return any(each.awaits_decrease for name, each in scenario.cluster.instances.items() if name in replaced)


def _switchover_left_to_the_owner(scenario: Scenario, outcome: Outcome) -> str | None:
    plan, refusing = outcome.decision.plan, _refusing(outcome)
    is_left = (
        "switchover" not in scenario.setup.repair
        or scenario.cluster.spec["primaryUpdateStrategy"] == "supervised"
    )
    if is_left and plan and plan[0].moves_primary and refusing and refusing <= _LEFT_TO_THE_OWNER:
        return plan[0].pod
    return None


def _refusing(outcome: Outcome) -> set[str]:
    return {objection.guard for objection in outcome.decision.verdict.blocked_by}


def _told(outcome: Outcome) -> str:
    verdict = outcome.decision.verdict
    return (
        f"{verdict.state}, {verdict.reason}: {verdict.message} {verdict.repairing}: {verdict.repair_message}"
    )


def _ending(scenario: Scenario, outcome: Outcome) -> str:
    cluster, stage = scenario.cluster, scenario.server.stage
    if stage in ("active", "failed"):
        raise BrokenPromiseError(f"the repair stays {stage}: {_told(outcome)}")
    is_ours_to_end = "supervised" in scenario.setup.repair and not cluster.primary.awaits_decrease
    is_the_owners = cluster.phase == phases.WAITING_FOR_USER and not (
        is_ours_to_end and len(cluster.instances) > 1
    )
    is_whole = not (cluster.split or cluster.down or _paused(cluster) or _without_wal(cluster))
    if is_whole and (cluster.healthy or scenario.referee.excuses(Excuse.AWAITS_OWNER, is_the_owners)):
        if stage == "waiting":
            raise BrokenPromiseError(f"the record stays open after the stall: {_told(outcome)}")
        return "repaired" if scenario.deeds else "rolled through unaided"
    for excuse, applies in _grounds_for_no_repair(scenario, outcome).items():
        if scenario.referee.excuses(excuse, applies):
            return "refused"
    raise BrokenPromiseError(f"an allowed repair does not finish: {_told(outcome)}")


def _grounds_for_no_repair(scenario: Scenario, outcome: Outcome) -> dict[Excuse, object]:
    """A refusal counts only where the model bears it out."""
    cluster, setup, refusing = scenario.cluster, scenario.setup, _refusing(outcome)
    primary, paused, would_move = cluster.primary, _paused(cluster), _primary_would_move(cluster)
    reason, found = (
        outcome.decision.verdict.reason,
        [each.reason for each in outcome.decision.verdict.findings],
    )
    full, cut_off = [each for each in cluster.instances.values() if each.is_full], _without_wal(cluster)
    looks_deliberate = paused and all(_started_under_this_primary(cluster, each) for each in paused)
    has_fresh_manager = any(_is_fresh(cluster, each) for each in cluster.instances.values())
    # Held by a pod that is pending or hangs, the operator never gets to show whether it can grow the claims.
    awaits_resize = cluster.has_short_claims
    names_the_standby = "StandbyWalRemoved" in found or "others-ready" in refusing  # a split reads no log
    return {
        Excuse.REPLICA_CLUSTER: cluster.is_replica,
        Excuse.NOT_OPTED_IN: setup.repair == "none",
        Excuse.OUTAGE_NOT_OPTED_IN: not primary.up and "outage" not in setup.repair,
        Excuse.NOT_NAMED: (full and "resize" not in setup.repair)
        or (cut_off and "rebuild" not in setup.repair),
        Excuse.NO_PROOF_TO_REBUILD: names_the_standby and any(_is_beyond_proof(cluster, i) for i in cut_off),
        Excuse.FRESH_HASH_UNKNOWN: setup.plugin_edits and not has_fresh_manager,
        Excuse.DELIBERATE_PAUSE: reason == "ReplayPaused" and looks_deliberate,
        Excuse.NO_STANDBY_TO_SPARE: "commits-continue" in refusing and _has_no_standby_to_spare(cluster),
        # A limit was lowered under `supervised`, or a failover promoted a standby that still had the old one.
        Excuse.PRIMARY_AWAITS_DECREASE: "gate-shut" in refusing and primary.awaits_decrease,
        Excuse.PRIMARY_WOULD_BE_DELETED: "handback-safe" in refusing
        and _operator_would_delete_primary(cluster),
        Excuse.FAILOVER_POSSIBLE: "no-failover" in refusing and not primary.up and len(cluster.instances) > 1,
        Excuse.SLOT_WOULD_BE_LOST: "no-logical-slots" in refusing and primary.logical_slots and would_move,
        Excuse.RESIZE_PENDING: "operator-would-recreate" in refusing and awaits_resize,
        Excuse.PAUSE_BARS_SWITCHOVER: "settings-compatible" in refusing and paused and would_move,
        Excuse.PAUSE_BARS_STEP: "standbys-caught-up" in refusing and paused,
    }


def _started_under_this_primary(cluster: Cluster, instance: Instance) -> bool:
    """Not so if it has yet to start."""
    return instance.pod.started_at is not None and instance.pod.started_at >= cluster.promoted_at


def _paused(cluster: Cluster) -> list[Instance]:
    return [each for each in cluster.instances.values() if each.replay_paused]


def _without_wal(cluster: Cluster) -> list[Instance]:
    return [each for each in cluster.instances.values() if each.lost_wal_since]


def _is_beyond_proof(cluster: Cluster, standby: Instance) -> bool:
    return standby.timeline != cluster.primary.timeline or not cloning.reads_marks(cluster)


def _is_fresh(cluster: Cluster, instance: Instance) -> bool:
    return cluster.managers.get(instance.name) == cluster.environment.operator.release.version


def _is_odd(cluster: Cluster, instance: Instance) -> bool:
    fresh = cluster.configuration_for(cluster.environment.operator.release)
    return instance.reported_hash != fresh.sha256


def _has_no_standby_to_spare(cluster: Cluster) -> bool:
    stanza = cluster.spec["postgresql"].get("synchronous", {})
    return stanza.get("dataDurability") == "required" and stanza["number"] >= len(cluster.instances) - 1


def _operator_would_delete_primary(cluster: Cluster) -> bool:
    spec = cluster.spec
    restarts = (spec["primaryUpdateMethod"], spec["primaryUpdateStrategy"]) == ("restart", "unsupervised")
    if cluster.down or not _is_odd(cluster, cluster.primary):
        return restarts and (_is_outdated(cluster, cluster.primary) or cluster.primary.awaits_restart)
    standbys = [each for each in cluster.instances.values() if each is not cluster.primary]
    return restarts and any(_is_outdated(cluster, each) and not _is_odd(cluster, each) for each in standbys)


def _is_outdated(cluster: Cluster, instance: Instance) -> bool:
    return instance.pod is not None and instance.pod.template != cluster.template()


def _primary_would_move(cluster: Cluster) -> bool:
    """By our switchover, or by the operator's afterwards."""
    primary = cluster.primary
    return _is_odd(cluster, primary) or _is_outdated(cluster, primary) or primary.awaits_restart
