"""Preflight's entry point: whether a Cluster's rollout would finish, and what clients would see."""

from dataclasses import replace

from cnpg_unstick.cnpg.operator import operator_version
from cnpg_unstick.cnpg.releases import Version, caveat_of, judged_as, nearest_known
from cnpg_unstick.diagnosis.causes import Trait, reasons_with
from cnpg_unstick.model.needs import Need
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.verdict import Reason, Verdict
from cnpg_unstick.preflight.clients import what_clients_see
from cnpg_unstick.preflight.prediction import Outlook, Prediction, safe
from cnpg_unstick.preflight.prospect import Prospect, prospect_of
from cnpg_unstick.preflight.readiness import QUESTIONS, Readiness, needs_of_readiness, readiness_of
from cnpg_unstick.preflight.rollout import Rollout, rollout_of
from cnpg_unstick.preflight.upgrade import of_upgrade


def predict(
    snapshot: Snapshot, verdict: Verdict, to: Version | None, running: Version | None, *, live: bool
) -> Prediction:
    """`verdict` is the Cluster's state today. Without `to`, its pods are rolled under the operator that it has."""
    prospect = prospect_of(snapshot, running)
    rollout = _rollout(snapshot, prospect, to)
    version = to or operator_version(snapshot) or running
    prediction = (
        of_upgrade(snapshot, verdict, prospect, to)
        if to
        else _under_the_same_operator(snapshot, verdict, prospect, version)
    )
    curable = reasons_with(Trait.CURED_BY_UPGRADE) if to else ()
    ready = readiness_of(snapshot, verdict, rollout, live=live, curable=curable)
    notes = [*what_clients_see(rollout), *ready.notes]
    if (known := nearest_known(version)) not in (None, version):
        notes.append(f"CloudNativePG {version} is not known here, and is judged as {known}.")
    elif verdict.unknown_release:
        notes.append(caveat_of(verdict.unknown_release))
    prediction = _with_readiness(prediction, ready)
    return replace(
        prediction,
        disruption=rollout.disruption,
        notes=(*prediction.notes, *notes),
        unchecked=tuple(name for name in QUESTIONS if name in ready.unchecked),
    )


def needs_of_prediction(snapshot: Snapshot, to: Version | None, running: Version | None) -> set[Need]:
    """Ask again once these are read: an answer can call for more."""
    return needs_of_readiness(snapshot, _rollout(snapshot, prospect_of(snapshot, running), to))


def _rollout(snapshot: Snapshot, prospect: Prospect | str, to: Version | None) -> Rollout:
    cluster, operator = snapshot.cluster, judged_as(to)
    keeps_pods = (
        isinstance(prospect, Prospect)
        and operator is not None
        and prospect.keeps_pod_spec(operator)
        and (prospect.runs(operator) or cluster.updates_in_place or cluster.pod_spec_frozen)
    )
    return rollout_of(snapshot, of_every_pod=not keeps_pods)


def _under_the_same_operator(
    snapshot: Snapshot, verdict: Verdict, prospect: Prospect | str, version: Version | None
) -> Prediction:
    """Pods that still run an older manager meet the new one now."""
    operator = judged_as(version)
    if version and not operator:
        return of_upgrade(snapshot, verdict, prospect, version)
    managers: tuple[Version, ...] = ()
    if isinstance(prospect, Prospect):
        managers, rolling = prospect.versions, replace(prospect, has_other_rollout=True)
        is_split = verdict.reason is Reason.CONFIGURATION_SPLIT
        if version and operator and not is_split and rolling.may_split_under(operator):
            return of_upgrade(snapshot, verdict, rolling, version)
    return safe(verdict, "Nothing was found that would keep a rollout from finishing.", managers=managers)


def _with_readiness(prediction: Prediction, ready: Readiness) -> Prediction:
    """The gravest finding leads, and the others become notes."""
    obstacles, doubts = ready.obstacles, ready.doubts
    if obstacles and prediction.outlook is not Outlook.WILL_STALL:
        lead, *obstacles = obstacles
        doubts = [prediction.message, *doubts] if prediction.outlook is Outlook.UNKNOWN else doubts
        prediction = replace(
            prediction,
            outlook=Outlook.WILL_STALL,
            reason=lead.reason,
            message=lead.message,
            ways_round=tuple(filter(None, [lead.remedy])),
        )
    elif doubts and prediction.outlook is Outlook.SAFE:
        first, *doubts = doubts
        ways = (ready.advice,) if ready.advice else ()
        prediction = replace(prediction, outlook=Outlook.UNKNOWN, message=first, ways_round=ways)
    others = (obstacle.remedy.after(obstacle.message) for obstacle in obstacles)
    advice = ready.obstacles[0].remedy if ready.obstacles else ready.advice
    return replace(prediction, notes=(*others, *doubts), advice=advice)
