"""The waits that the owner has chosen."""

from collections.abc import Iterator

from cnpg_unstick.cnpg import phases
from cnpg_unstick.diagnosis.detector import LOGS, detector
from cnpg_unstick.diagnosis.detectors.rollout import hashes
from cnpg_unstick.diagnosis.primary_first import primary_first
from cnpg_unstick.model.advice import Advice, advise, offer
from cnpg_unstick.model.commands import RESUMES_OPERATOR, annotate, change, look, promote, restart
from cnpg_unstick.model.finding import AtOnce, Finding, pod_ref
from cnpg_unstick.model.related import Backup
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.step import Action, Step
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.verdict import Confidence, Reason, Ref


def _wait(reason: Reason, subject: Ref, message: str, advice: Advice, *explains: str) -> Finding:
    return Finding(
        reason=reason,
        subject=subject,
        confidence=Confidence.PROVEN,
        onset=AtOnce(),
        message=message,
        advice=advice,
        explains=tuple(map(pod_ref, explains)),
    )


@detector(without_pods=True)
def reconciliation_disabled(snapshot: Snapshot) -> Iterator[Finding]:
    if snapshot.cluster.loop_disabled:
        enable = annotate(snapshot.cluster, RESUMES_OPERATOR, "cnpg.io/reconciliationLoop-")
        yield _wait(
            Reason.RECONCILIATION_DISABLED,
            snapshot.ref,
            "cnpg.io/reconciliationLoop is disabled: no rollout, no failover, and no deleted pod comes back.",
            primary_first(snapshot, offer("When you no longer need that, remove the annotation.", enable)),
            *snapshot.missing,
        )


@detector(without_pods=True)
def hibernated(snapshot: Snapshot) -> Iterator[Finding]:
    cluster = snapshot.cluster
    is_about_to = cluster.hibernation_requested and cluster.phase == phases.HEALTHY and snapshot.all_up
    is_overdue = any(i.deletion_deadline and i.deletion_deadline <= snapshot.now for i in snapshot.instances)
    if (cluster.is_hibernating or is_about_to) and not is_overdue:
        yield _wait(
            Reason.HIBERNATED,
            snapshot.ref,
            "The Cluster is hibernated: it keeps its volumes, and has no pods.",
            offer("To wake it.", annotate(cluster, RESUMES_OPERATOR, "cnpg.io/hibernation=off")),
            *cluster.instance_names,
        )


def _backups_if_fenced(snapshot: Snapshot) -> list[Subject]:
    return [Subject.BACKUPS] if snapshot.cluster.fenced else []


@detector(also_reads=_backups_if_fenced, without_pods=True)
def fenced(snapshot: Snapshot) -> Iterator[Finding]:
    cluster = snapshot.cluster
    names = [name for name in cluster.instance_names if cluster.is_fenced(name)]
    if not names or cluster.becoming_replica:  # the operator has then fenced it itself
        return
    subject = pod_ref(cluster.current_primary if cluster.current_primary in names else names[0])
    if backup := cold_backup(snapshot):
        yield _wait(
            Reason.COLD_BACKUP,
            subject,
            f"Backup {backup.name} has fenced {listed(names)} to take a cold snapshot. It lifts that when it ends.",
            advise(
                "Do not lift the fence: the snapshot would be of a running server. Follow the Backup.",
                look("get", f"backups.postgresql.cnpg.io/{backup.name}"),
            ),
            *names,
        )
        return
    message = f"PostgreSQL is fenced on {listed(names)}. No rollout goes on until every instance is ready."
    if snapshot.missing:
        message += f" Meanwhile the operator may not create the pod of {listed(snapshot.missing)}."
    why = (
        "To lift the fence."
        if snapshot.backups is not None
        else "If no Backup has set the fence, you can lift it."
    )
    which = "*" if "*" in cluster.fenced else subject.name
    lift = change(Step(Action.UNFENCE, which), "cnpg", "fencing", "off", cluster.name, which)
    yield _wait(Reason.FENCED, subject, message, offer(why, lift), *names, *snapshot.missing)


def cold_backup(snapshot: Snapshot) -> Backup | None:
    return next(
        (b for b in snapshot.unfinished_backups if b.is_cold and b.pod in snapshot.cluster.fenced), None
    )


def _rollout_rests_in(phase: str, snapshot: Snapshot) -> bool:
    """Behind a gate that is shut, the phase is stale, or an instance manager's."""
    return snapshot.cluster.phase == phase and snapshot.all_up and hashes.disagreement(snapshot) is None


@detector()
def rollout_delayed(snapshot: Snapshot) -> Iterator[Finding]:
    if _rollout_rests_in(phases.UPGRADE_DELAYED, snapshot):
        yield _wait(
            Reason.ROLLOUT_DELAYED,
            snapshot.ref,
            "The operator leaves time between rollouts, and it is not yet this Cluster's turn.",
            advise(
                "Wait, or lower CLUSTERS_ROLLOUT_DELAY and INSTANCES_ROLLOUT_DELAY in the operator's configuration."
            ),
        )


@detector(confirms_with=LOGS, when_quiet=True)
def supervised_restart(snapshot: Snapshot) -> Iterator[Finding]:
    cluster, primary = snapshot.cluster, snapshot.primary
    if not (cluster.supervised and snapshot.all_up and primary and primary.status):
        return
    if primary.status.pending_decrease and not hashes.disagreement(
        snapshot
    ):  # that holds the operator up first
        yield _wait(
            Reason.SUPERVISED_RESTART,
            snapshot.ref,
            f"A limit such as max_connections was lowered, so the primary, {primary.name}, has to restart "
            "before the standbys can. It waits for you, because primaryUpdateStrategy is supervised.",
            advise("Promote nothing: the former primary could not start as a standby.")
            + advise("Restart the primary in place when it suits you.", restart(cluster, primary.name)),
        )


@detector()
def supervised_switchover(snapshot: Snapshot) -> Iterator[Finding]:
    cluster = snapshot.cluster
    has_lowered_limit = any(i.status and i.status.pending_decrease for i in snapshot.instances)
    if _rollout_rests_in(phases.WAITING_FOR_USER, snapshot) and snapshot.standbys and not has_lowered_limit:
        target = min(snapshot.standbys, key=snapshot.switchover_rank)
        yield _wait(
            Reason.SUPERVISED_SWITCHOVER,
            snapshot.ref,
            f"Only the primary, {cluster.current_primary}, is left to update. It waits for you, because "
            "primaryUpdateStrategy is supervised.",
            advise("Switch over when it suits you.", promote(cluster, target.name)),
        )
