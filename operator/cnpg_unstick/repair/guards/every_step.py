"""Is the Cluster at rest and sound enough to be disturbed?"""

from dataclasses import replace

from cnpg_unstick.cnpg import phases
from cnpg_unstick.cnpg.operator import operator_outage, operator_version
from cnpg_unstick.cnpg.releases import RELEASES, parse_version
from cnpg_unstick.cnpg.waits import Unseen, is_out_of_space, what_keeps_a_pod_away
from cnpg_unstick.diagnosis.detectors.backups.pending import backups_awaiting_switchover
from cnpg_unstick.diagnosis.detectors.primary.rejected import rejected_line, suspicion
from cnpg_unstick.diagnosis.detectors.replication.replay import resume_replay
from cnpg_unstick.diagnosis.evidence import log_of
from cnpg_unstick.diagnosis.progress import has_rested
from cnpg_unstick.model.advice import advise
from cnpg_unstick.model.commands import ask_us
from cnpg_unstick.model.policy import PREFIX
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.step import Action
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.verdict import Reason
from cnpg_unstick.repair.guards.context import (
    UNKNOWN_OPERATOR,
    Answer,
    CannotTell,
    GuardContext,
    Refuse,
    no_status,
    unrest,
)
from cnpg_unstick.repair.handback import (
    PrimaryUpdate,
    deletes_primary_afterwards,
    may_be_outdated,
    primary_update,
)
from cnpg_unstick.repair.remedies.table import REMEDIES
from cnpg_unstick.repair.steps.delete_job import without_job


def gate_shut(s: GuardContext) -> Answer:
    """An operator whose gate is open acts within seconds, and would take a second instance down."""
    cluster = s.snapshot.cluster
    if not cluster.operator_hash:
        return UNKNOWN_OPERATOR
    if s.pod and s.pod.status and s.pod.status.rewinding:
        return Refuse(
            f"pg_rewind is at work on {s.step.pod}, and cutting it short can ruin the data. Wait for it."
        )
    remedy = REMEDIES.get(s.plan.reason)  # advice has none
    answers = (*(unrest(s.snapshot, other) for other in s.relied_on), remedy.gate_shut(s) if remedy else None)
    if answer := next(filter(None, answers), None):
        return answer
    # The phase stays until every instance is ready, so a restart that fails or a dead standby leaves it behind.
    if cluster.phase in phases.RESTARTING_PRIMARY and not (s.kind.ends_outage or s.removes_a_dead_standby):
        return Refuse("The primary is being restarted. Wait for it.")
    if cluster.spec_changed_at and s.snapshot.now - cluster.spec_changed_at < s.snapshot.timings.rest:
        return Refuse("The spec has just changed. Wait for the pods to apply it.")
    if s.needs_second_reading and not has_rested(s.snapshot):
        return Refuse(
            f"Waiting for a second, equal reading {s.snapshot.timings.rest.seconds} s after the first."
        )
    return None


def operator_running(s: GuardContext) -> Answer:
    operator = s.snapshot.operator
    if operator is None:
        return CannotTell(s.snapshot.why_unknown(Subject.OPERATOR))
    if outage := operator_outage(operator, s.snapshot.now):
        return Refuse(f"The operator is not running: {outage[0]}. Bring it back.")
    deployed, in_charge = parse_version(operator.image), operator_version(s.snapshot)
    if operator.rolling or (deployed and in_charge and deployed != in_charge):
        return Refuse("The operator is itself being upgraded. Wait until the new one has seen this Cluster.")
    if operator.elects_leader and operator.lease_expires_at is None:
        return CannotTell(f"The operator's Lease in {operator.namespace} cannot be read.")
    return None


def operator_would_recreate(s: GuardContext) -> Answer:
    wait = what_keeps_a_pod_away(_without_waits_that_end(s))
    if isinstance(wait, Unseen):
        return CannotTell(wait.why)
    return (
        Refuse(f"The operator would not create the pod again while {wait}. End that first.") if wait else None
    )


def _without_waits_that_end(s: GuardContext) -> Snapshot:
    snapshot, cluster = s.snapshot, s.snapshot.cluster
    if cluster.phase == phases.DISK_FULL and s.pod and not s.pod.ready and all(i.up for i in s.others):
        snapshot = snapshot.with_cluster(phase="")  # it stays until this pod is ready. Its exit code tells
    if s.step.action is Action.DECLARE_NODE_OFF and not snapshot.primary_is_up:
        return snapshot.with_cluster(reported_primary={})
    if s.kind.ends_outage:  # it waits for a silent primary only while that is ready
        return without_job(snapshot.with_cluster(reported_primary={}), s.step)
    if s.step.action is Action.DELETE_UNREADY:  # a full pod has kept the operator from growing the PVCs, too
        others = tuple(i for i in s.others if not is_out_of_space(snapshot, i))
        phase = "" if cluster.phase == phases.DISK_FULL else cluster.phase
        resizes = cluster.resizes_in_use and not (s.pod and is_out_of_space(snapshot, s.pod))
        return replace(snapshot, instances=others).with_cluster(
            phase=phase, resizes_in_use=resizes, reported_primary={}
        )
    if s.removes_a_dead_standby and cluster.phase != phases.HEALTHY and not cluster.is_hibernating:
        return snapshot.with_cluster(hibernation_requested=False)  # it waits for health
    return snapshot


def others_ready(s: GuardContext) -> Answer:
    snapshot, cluster = s.snapshot, s.snapshot.cluster
    is_whole = not snapshot.missing and len(snapshot.instances) == cluster.instances
    if not (is_whole or s.removes_a_dead_standby):
        return Refuse(f"The Cluster does not have its {cluster.instances} pods. Wait until it has.")
    if fenced := [i.name for i in snapshot.instances if cluster.is_fenced(i.name)]:
        return Refuse(f"PostgreSQL is fenced on {listed(fenced)}. Lift that first.")
    if cluster.fencing_is_malformed:
        return Refuse(
            "cnpg.io/fencedInstances is not a JSON list of names, so it fences nothing, but someone may "
            "have meant it to. Correct it or remove it."
        )
    if s.removes_a_dead_standby:
        return _others_let_it_return(s)
    for instance in s.others:
        if not instance.up:
            return Refuse(f"{instance.name} is not ready. Wait for it, or fix it.")
        if instance.status is None:
            return no_status(instance)
    idle = [standby.name for standby in s.other_standbys if not snapshot.streams(standby)]
    if idle and s.step.action is not Action.REBUILD:  # of two whose WAL is gone, one has to go first
        return Refuse(f"The primary is not streaming to {listed(idle)}. Wait for that, or fix it.")
    return None


def _others_let_it_return(s: GuardContext) -> Answer:
    if not (s.snapshot.primary and s.snapshot.primary.up):
        return Refuse(f"The primary, {s.snapshot.cluster.current_primary}, is not ready. That comes first.")
    if inactive := [i.name for i in s.others if i.inactive or i.terminating]:
        return Refuse(
            f"The operator makes no pod while {listed(inactive)} is pending, finished or terminating. Fix that first."
        )
    return None


def primary_stable(s: GuardContext) -> Answer:
    current, target = s.snapshot.cluster.current_primary, s.snapshot.cluster.target_primary
    if not current or current != target:
        return Refuse(
            f"The primary is changing from {current or 'none'} to {target or 'none'}. Wait for that."
        )
    if [i.name for i in s.others if i.role == "primary"] != [current]:
        return Refuse(f"The role labels do not show {current} as the one primary. Wait until they do.")
    for instance in s.relied_on:
        if instance.status is None:
            return no_status(instance)
        if instance.status.is_primary != (instance.name == current):
            return Refuse(
                f"PostgreSQL on {instance.name} disagrees that {current} is the primary. Find out why."
            )
    return None


def standbys_caught_up(s: GuardContext) -> Answer:
    # Such a pod is no better a reserve than the others, and of two that are paused one has to go first.
    is_paused = s.pod and s.pod.status and s.pod.status.replay_paused
    if s.removes_a_dead_standby or (s.kind.removes_pod and is_paused):
        return None
    for standby in s.other_standbys:
        if not s.step.moves_primary or standby.name == s.step.pod:
            lag = s.snapshot.lag(standby)
            if lag is None:
                return CannotTell(f"How far {standby.name} is behind is unknown.")
            if lag > s.snapshot.policy.max_lag and standby.status and standby.status.replay_paused:
                return Refuse(
                    f"{standby.name} is behind, and its replay is paused.",
                    way_out=resume_replay(s.snapshot, standby.name),
                )
            if lag > s.snapshot.policy.max_lag:
                return Refuse(
                    f"{standby.name} has more WAL to replay than {PREFIX}max-lag. Wait, or raise that."
                )
    return None


def no_backup_running(s: GuardContext) -> Answer:
    if s.removes_a_dead_standby and s.pod and s.pod.never_started:
        return None
    awaiting = (
        backups_awaiting_switchover(s.plan.states[0]) if s.plan.reason is Reason.SUPERVISED_SWITCHOVER else []
    )
    # A switchover restarts the old primary, and a promotion aborts a backup of the new one.
    disturbed = {s.step.pod} if s.step.pod else {i.name for i in s.snapshot.instances}
    if s.step.moves_primary:
        disturbed.add(s.snapshot.cluster.current_primary)
    for backup in s.snapshot.unfinished_backups:
        may_pick_it = backup.pod is None and not s.removes_a_dead_standby and backup.name not in awaiting
        if may_pick_it or backup.pod in disturbed:
            return Refuse(
                f"Backup {backup.name} has not finished, and may be using {listed(sorted(disturbed))}."
            )
    for instance in s.snapshot.instances:
        if instance.name in disturbed and instance.status and instance.status.serving_base_backup:
            return Refuse(f"A base backup is being taken from {instance.name}.")
    return CannotTell(s.snapshot.why_unknown(Subject.BACKUPS)) if s.snapshot.backups is None else None


def old_pods_unwanted(s: GuardContext) -> Answer:
    cluster = s.snapshot.cluster
    if cluster.pod_spec_frozen:
        return Refuse(
            "cnpg.io/reconcilePodSpec is disabled, so the old pods are wanted. Remove that annotation."
        )
    if cluster.annotations.get("cnpg.io/reconcilePodSpec", "enabled") != "enabled":
        return CannotTell(
            "cnpg.io/reconcilePodSpec is neither enabled nor disabled, so its intent is unknown."
        )
    return None


def handback_safe(s: GuardContext) -> Answer:
    outcome = s.plan.outcome
    primary, update = outcome.cluster.current_primary, primary_update(outcome)
    if update in (PrimaryUpdate.DELETE, PrimaryUpdate.RESTART_IN_PLACE):
        deed = "delete the outdated primary" if deletes_primary_afterwards(s.plan) else "restart the primary"
        way_round = (
            "Set primaryUpdateMethod: switchover."
            if outcome.cluster.restarts_primary
            else "Take the archiver plugin out of the spec until that suits you."
        )
        return Refuse(
            f"Once it moves again, the operator would {deed}, {primary}, which can refuse connections for "
            f"minutes. {way_round}",
            proven=True,
        )
    if outcome.cluster.restarts_primary and not outcome.cluster.supervised and may_be_outdated(outcome):
        return CannotTell("Whether the primary is outdated is unknown.")
    return None


def spec_understood(s: GuardContext) -> Answer:
    if unknown := s.snapshot.cluster.unknown_fields:
        return Refuse(
            f"The spec has {listed(unknown)}, which CloudNativePG {max(RELEASES)} does not. "
            "Upgrade cnpg-unstick, or make sure that it has no bearing on a restart."
        )
    if s.snapshot.cluster.image is None:
        return CannotTell("The Cluster's status names no image.")
    return None


def configuration_loads(s: GuardContext) -> Answer:
    """PostgreSQL runs on after a reload that it rejects, and then does not start again."""
    snapshot, cluster = s.snapshot, s.snapshot.cluster
    if s.removes_a_dead_standby:
        return None
    if rejected_line(snapshot):
        return Refuse(
            "PostgreSQL has rejected its configuration, and would not start again. Correct it.", proven=True
        )
    doubt = suspicion(snapshot)
    if not doubt and _stops_the_primary_unproven(s) and not log_of(snapshot, cluster.current_primary):
        doubt = "No instance is seen to have started on these settings. Only the primary's log shows if they load."
    settle = advise("Read that log as someone who may.", ask_us("explain", cluster.name))
    return CannotTell(doubt, settle) if doubt else None


def _stops_the_primary_unproven(s: GuardContext) -> bool:
    """In a supervised wait, a standby that has started since the last edit shows that the settings load."""
    if s.step.action is Action.RESTART_PRIMARY:
        return True
    edited_at = s.snapshot.cluster.spec_changed_at
    if s.plan.reason is not Reason.SUPERVISED_SWITCHOVER or edited_at is None:
        return False
    return not any(i.ready and i.running_since and i.running_since >= edited_at for i in s.snapshot.instances)


def log_if_in_doubt(s: GuardContext) -> list[Subject]:
    return [Subject.INSTANCE_LOGS] if _stops_the_primary_unproven(s) or suspicion(s.snapshot) else []


def step_accepted(s: GuardContext) -> Answer:
    """Only the step about to be taken is rehearsed, and only by whoever would take it."""
    if s.actor.identity is None or s.snapshot is not s.plan.states[0]:
        return None
    answer = s.snapshot.dry_runs.get(s.step)
    if answer is None or answer.accepted is None:
        return CannotTell(f'No dry run of "{s.step}" was made{f": {answer.message}" if answer else "."}')
    if answer.accepted:
        return None
    refusal = f"The API server refuses to {s.step}: {answer.message}"
    # With too few standbys ready, the budget holds even the dead ones, and so never recovers.
    if s.step.action is Action.EVICT and s.removes_a_dead_standby and "disruption budget" in answer.message:
        refusal += f" It is down already. To delete it instead, set {PREFIX}method=restart, or pass --method restart."
    return Refuse(refusal)
