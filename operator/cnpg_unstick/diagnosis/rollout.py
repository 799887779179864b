"""The gates are open, and still the rollout gets nowhere."""

from datetime import timedelta

from cnpg_unstick.cnpg import phases
from cnpg_unstick.cnpg.outdated import why_outdated
from cnpg_unstick.diagnosis.evidence import last_event, log_of, proven_by, quote_event, quote_operator
from cnpg_unstick.diagnosis.webhooks import matching_webhooks
from cnpg_unstick.model.finding import AtOnce, Finding, FirstSeen, Since, SinceLastProgress
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.log import Sign
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.verdict import Confidence, Reason

_LOOP = 3
_CURRENT = timedelta(minutes=10)  # past a burst, the operator's client posts one Event in five minutes
_SPARED = timedelta(minutes=2)  # the operator deletes an outdated pod as soon as it is ready
_PHASE_LEADS_EVENT = timedelta(seconds=5)


def loop(snapshot: Snapshot) -> Finding | None:
    cluster = snapshot.cluster
    upgrades = [
        (e.last_at, e) for e in snapshot.events or () if e.reason == "UpgradingInstance" and e.last_at
    ]
    if not upgrades or not cluster.condition_is("Ready", "False"):
        return None
    last_at, event = max(upgrades, key=lambda upgrade: upgrade[0])
    if event.count < _LOOP or snapshot.now - last_at > _CURRENT:
        return None

    pod = event.message.rpartition(" ")[2]
    instance = snapshot.instance(pod)
    if instance and instance.up and snapshot.now - (instance.ready_changed_at or snapshot.now) > _SPARED:
        return None
    rewrites = _rewrites(instance)
    unready_since = cluster.conditions["Ready"].changed_at
    # A count also grows over separate rollouts that each finished, and then the Cluster was Ready between.
    in_one_rollout = bool(
        event.first_at and unready_since and event.first_at >= unready_since - _PHASE_LEADS_EVENT
    )
    if not rewrites and not (in_one_rollout and _has_outrun_the_spec(snapshot, event.count)):
        return None
    began = max(filter(None, (event.first_at, unready_since)), default=last_at)
    suspects = matching_webhooks(snapshot, pod)
    return Finding(
        reason=Reason.ROLLOUT_LOOP,
        confidence=Confidence.PROVEN if rewrites else Confidence.LIKELY,
        message=f"The operator keeps replacing {pod}, and finds each replacement outdated again.",
        evidence=(
            *rewrites,
            *([f"Mutating webhooks that match the pod: {listed(suspects)}."] if suspects else ()),
        ),
        next_step="Exempt CloudNativePG's pods from whatever changes them, or give the rewritten images to the "
        "operator (OPERATOR_IMAGE_NAME) and the Cluster. Its log says what it finds outdated: "
        + snapshot.operator_command("logs"),
        onset=AtOnce(began) if rewrites else Since(began),
    )


def _has_outrun_the_spec(snapshot: Snapshot, replacements: int) -> bool:
    """Each edit of the spec is a good reason for one more replacement."""
    return replacements >= snapshot.cluster.generation or replacements >= 3 * _LOOP


def _rewrites(instance: Instance | None) -> list[str]:
    if instance is None:
        return []
    pairs = (
        (instance.template.bootstrap_image, instance.bootstrap_image),
        (instance.template.image, instance.image),
    )
    return [f"The operator asks for {asked}, and the pod gets {got}." for asked, got in pairs if asked != got]


def not_started(snapshot: Snapshot) -> Finding | None:
    if not snapshot.all_up:
        return None
    outdated = {i.name: reasons for i in snapshot.instances if (reasons := _needs(snapshot, i))}
    if not outdated:
        return None
    return Finding(
        reason=Reason.ROLLOUT_NOT_STARTED,
        confidence=Confidence.LIKELY,
        message=f"The operator has yet to update {listed(outdated)}.",
        evidence=(
            *(f"{pod}: {listed(reasons)}." for pod, reasons in outdated.items()),
            *_last_word(snapshot),
        ),
        next_step="Check that the operator watches this namespace, and look for errors about this Cluster: "
        + snapshot.operator_command("logs"),
        onset=FirstSeen(not_before=snapshot.operator.lease_acquired_at if snapshot.operator else None),
    )


def _needs(snapshot: Snapshot, instance: Instance) -> list[str]:
    restart = instance.status is not None and instance.status.pending_restart
    return why_outdated(snapshot, instance) + ["a setting awaits a restart"] * restart


def restart_pending(snapshot: Snapshot) -> Finding | None:
    cluster = snapshot.cluster
    is_asked_to = cluster.phase == phases.RESTARTING_PRIMARY[0]
    lowered = [i.name for i in snapshot.instances if i.status and i.status.pending_decrease]
    is_the_owners_turn = cluster.supervised and cluster.current_primary in lowered
    if not snapshot.all_up or not (is_asked_to or (lowered and not is_the_owners_turn)):
        return None
    pod = cluster.current_primary if is_asked_to or cluster.current_primary in lowered else lowered[0]
    log = log_of(snapshot, pod)
    return Finding(
        reason=Reason.RESTART_PENDING,
        confidence=Confidence.LIKELY,
        onset=FirstSeen(),
        message=f"The operator waits for the manager of {pod} to restart PostgreSQL, and it has not.",
        evidence=log.quote(log.after(Sign.ACCEPTING).cause),
        next_step="Promote nothing. See why its manager does not act: " + snapshot.logs(pod),
    )


def manager_upgrade_failed(snapshot: Snapshot) -> Finding | None:
    cluster = snapshot.cluster
    if cluster.phase not in (phases.ONLINE_UPGRADE, phases.ARCHITECTURE_MISSING) or not snapshot.all_up:
        return None
    event = last_event(snapshot, cluster.name, "InstanceManagerUpgradeFailed")
    return Finding(
        reason=Reason.MANAGER_UPGRADE_FAILED,
        confidence=proven_by(event or cluster.phase == phases.ARCHITECTURE_MISSING),
        onset=SinceLastProgress(snapshot.operator.lease_acquired_at if snapshot.operator else None),
        message="The operator cannot update the instance managers in place.",
        interim="The operator is updating the instance managers in place.",
        evidence=(*quote_event(event), *_phase_reason(snapshot)),
        next_step="Mend what it names, or turn ENABLE_INSTANCE_MANAGER_INPLACE_UPDATES off, which rolls the pods of "
        "every Cluster. Its log has more: " + snapshot.operator_command("logs"),
    )


def _phase_reason(snapshot: Snapshot) -> list[str]:
    return [f"The phase's reason: {snapshot.cluster.phase_reason}"] * bool(snapshot.cluster.phase_reason)


def _last_word(snapshot: Snapshot) -> tuple[str, ...]:
    last = next(reversed(snapshot.operator_log or ()), None)
    return (f"The operator's last word on this Cluster: {last}",) if last else quote_operator(snapshot, None)


def unexplained(snapshot: Snapshot) -> Finding | None:
    cluster = snapshot.cluster
    if cluster.phase == phases.HEALTHY and snapshot.all_up:
        return None
    all_answer = bool(snapshot.instances) and all(i.status for i in snapshot.instances)
    checked = {
        "a switchover in progress": cluster.current_primary == cluster.target_primary,
        "a missing or unready pod": snapshot.all_up,
        "a full disk": snapshot.all_up,
        "fencing": not cluster.fenced,
        "an operator that is down": snapshot.operator is not None,
        "a failed Job": snapshot.jobs is not None,
        "a rollout loop": snapshot.events is not None,
        "a claim that cannot grow": snapshot.claims is not None,
        "differing hashes": all_answer,
        "paused replay": all_answer,
    }
    unseen = (subject for subject in snapshot.gaps if subject is not Subject.OPERATOR_LOG)
    return Finding(
        reason=Reason.UNEXPLAINED,
        confidence=Confidence.LIKELY,
        onset=FirstSeen(),
        message=f'The Cluster rests in the phase "{cluster.phase}", for no reason that is known here.',
        evidence=(
            *_phase_reason(snapshot),
            *_last_word(snapshot),
            f"Ruled out: {listed(cause for cause, is_ruled_out in checked.items() if is_ruled_out)}.",
            *map(snapshot.why_unknown, unseen),
        ),
        next_step="Delete no pod on a guess. Look for errors about this Cluster: "
        + snapshot.operator_command("logs"),
    )
