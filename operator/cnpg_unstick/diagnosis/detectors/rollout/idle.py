"""The gates are open, and still the rollout gets nowhere."""

from collections.abc import Iterator

from cnpg_unstick.cnpg import phases
from cnpg_unstick.cnpg.outdated import why_outdated
from cnpg_unstick.diagnosis.detector import LOGS, OPERATOR_LOG, detector
from cnpg_unstick.diagnosis.evidence import (
    last_event,
    log_of,
    operators_latest_line,
    proven_by,
    quote_event,
    quote_phase_reason,
)
from cnpg_unstick.model.advice import advise
from cnpg_unstick.model.commands import logs, operator_logs
from cnpg_unstick.model.finding import Finding, FirstSeen, SinceLastProgress, pod_ref
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.log import Sign
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.verdict import Confidence, Reason


@detector(confirms_with=OPERATOR_LOG, when_quiet=True)
def not_started(snapshot: Snapshot) -> Iterator[Finding]:
    outdated = {i.name: reasons for i in snapshot.instances if (reasons := _why_due(snapshot, i))}
    if not (outdated and snapshot.all_up):
        return
    yield Finding(
        reason=Reason.ROLLOUT_NOT_STARTED,
        subject=snapshot.ref,
        confidence=Confidence.LIKELY,
        onset=FirstSeen(not_before=snapshot.operator.lease_acquired_at if snapshot.operator else None),
        message=f"The operator has not updated {listed(outdated)} yet.",
        evidence=(
            *(f"{why}." for reasons in outdated.values() for why in reasons),
            *operators_latest_line(snapshot),
        ),
        advice=advise(
            "Check that the operator watches this namespace, and look for errors about this Cluster.",
            operator_logs(snapshot.operator),
        ),
    )


def _why_due(snapshot: Snapshot, pod: Instance) -> list[str]:
    reasons = why_outdated(snapshot, pod)
    if pod.status and pod.status.pending_restart:
        reasons.append(f"{pod.name} has a setting that needs a restart")
    return reasons


@detector(confirms_with=LOGS, when_quiet=True)
def restart_pending(snapshot: Snapshot) -> Iterator[Finding]:
    cluster = snapshot.cluster
    is_asked_to = cluster.phase == phases.RESTARTING_PRIMARY[0]
    lowered = [i.name for i in snapshot.instances if i.status and i.status.pending_decrease]
    is_the_owners_turn = cluster.supervised and cluster.current_primary in lowered
    if not snapshot.all_up or not (is_asked_to or (lowered and not is_the_owners_turn)):
        return
    pod = cluster.current_primary if is_asked_to or cluster.current_primary in lowered else lowered[0]
    log = log_of(snapshot, pod)
    yield Finding(
        reason=Reason.RESTART_PENDING,
        subject=pod_ref(pod),
        confidence=Confidence.LIKELY,
        onset=FirstSeen(),
        message=f"The operator waits for the manager of {pod} to restart PostgreSQL, and it has not.",
        evidence=log.quote(log.after(Sign.ACCEPTING).cause),
        advice=advise(f"Promote nothing. See why the manager of {pod} does not act.", logs(pod)),
    )


@detector(reads=(Subject.EVENTS,))
def manager_upgrade_failed(snapshot: Snapshot) -> Iterator[Finding]:
    cluster = snapshot.cluster
    if cluster.phase not in (phases.ONLINE_UPGRADE, phases.ARCHITECTURE_MISSING) or not snapshot.all_up:
        return
    event = last_event(snapshot, cluster.name, "InstanceManagerUpgradeFailed")
    yield Finding(
        reason=Reason.MANAGER_UPGRADE_FAILED,
        subject=snapshot.ref,
        confidence=proven_by(event or cluster.phase == phases.ARCHITECTURE_MISSING),
        onset=SinceLastProgress(snapshot.operator.lease_acquired_at if snapshot.operator else None),
        message="The operator cannot update the instance managers in place.",
        interim="The operator is updating the instance managers in place.",
        evidence=(*quote_event(event), *quote_phase_reason(snapshot)),
        advice=advise(
            "Fix the error, or turn ENABLE_INSTANCE_MANAGER_INPLACE_UPDATES off, which rolls the pods of every "
            "Cluster. The whole error is in the operator's log.",
            operator_logs(snapshot.operator),
        ),
    )
