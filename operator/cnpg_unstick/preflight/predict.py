"""Whether an upgrade will stall a Cluster, and the ways round, best first."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum

from cnpg_unstick.cnpg import phases
from cnpg_unstick.cnpg.diff import differences
from cnpg_unstick.cnpg.releases import RELEASES, Gate, Release, Version, release_of
from cnpg_unstick.diagnosis.pod_creation import explain_refusal
from cnpg_unstick.model.policy import PREFIX, Scope
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.verdict import Difference, Objection, Reason, State, Verdict
from cnpg_unstick.preflight.prospect import Prospect, prospect_of
from cnpg_unstick.preflight.repairability import objections_to_repair
from cnpg_unstick.repair.plan import NoPlan

# The first is judged afresh for the new operator. The others are what a new operator may well cure.
_NO_OBSTACLE = (Reason.CONFIGURATION_SPLIT, Reason.OPERATOR_UNAVAILABLE, Reason.REPLAY_PAUSED)


class Outlook(StrEnum):
    WILL_STALL = "WillStall"
    UNKNOWN = "Unknown"
    SAFE = "Safe"


@dataclass(frozen=True, slots=True, kw_only=True)
class Prediction:
    namespace: str
    name: str
    outlook: Outlook
    message: str
    reason: Reason | None = None
    managers: tuple[Version, ...] = ()
    diff: tuple[Difference, ...] = ()
    ways_round: tuple[str, ...] = ()
    repair_blocked_by: tuple[Objection, ...] = ()
    notes: tuple[str, ...] = ()
    safe_versions: frozenset[Version] = frozenset()  # under which its pods cannot split


def unforeseeable(verdict: Verdict, why: str) -> Prediction:
    past_any_split = frozenset(
        version for version, release in RELEASES.items() if release.gate is Gate.BYPASS
    )
    return Prediction(
        namespace=verdict.namespace,
        name=verdict.name,
        outlook=Outlook.UNKNOWN,
        message=why,
        safe_versions=past_any_split,
    )


def predict(snapshot: Snapshot, verdict: Verdict, to: Version, running: Version | None = None) -> Prediction:
    """`verdict` is the Cluster's state today."""
    operator, prospect = release_of(to), prospect_of(snapshot, running)
    if operator is None:
        prediction = unforeseeable(
            verdict, f"CloudNativePG {to} is not known here; the newest known is {max(RELEASES)}."
        )
    elif isinstance(prospect, Prospect):
        prediction = _of_split(snapshot, verdict, prospect, operator)
    elif operator.gate is Gate.STRICT and snapshot.cluster.instances > 1:
        prediction = unforeseeable(verdict, prospect)
    else:
        prediction = replace(unforeseeable(verdict, _why_safe(snapshot, operator)), outlook=Outlook.SAFE)
    looks_well = snapshot.cluster.phase in ("", phases.HEALTHY) and all(i.up for i in snapshot.instances)
    if prediction.outlook is Outlook.SAFE and verdict.state is State.UNKNOWN and not looks_well:
        prediction = replace(
            prediction, outlook=Outlook.UNKNOWN, message=f"It may be stalled already. {verdict.message}"
        )
    prediction = replace(prediction, notes=tuple(_waits(snapshot, verdict)))
    for reason, message, remedy in _obstacles(snapshot, verdict):
        if prediction.outlook is Outlook.WILL_STALL:
            prediction = replace(prediction, notes=(*prediction.notes, f"{message} " + remedy))
        else:
            prediction = replace(
                prediction, outlook=Outlook.WILL_STALL, reason=reason, message=message, ways_round=(remedy,)
            )
    return prediction


def nearest_safe(to: Version, forecasts: Iterable[Prediction]) -> Version | None:
    """The first release from `to` on under which no Cluster's pods can split."""
    safe = set(RELEASES).intersection(*(prediction.safe_versions for prediction in forecasts))
    return min((version for version in safe if version >= to), default=None)


def _of_split(snapshot: Snapshot, verdict: Verdict, prospect: Prospect, operator: Release) -> Prediction:
    safe = (
        v
        for v, release in RELEASES.items()
        if not (prospect.splits_under(release) or prospect.is_uncertain_under(release))
    )
    managers = sorted({release.version for release in prospect.managers.values()})
    prediction = replace(unforeseeable(verdict, ""), managers=tuple(managers), safe_versions=frozenset(safe))
    if not prospect.splits_under(operator):
        if prospect.is_uncertain_under(operator):
            return replace(
                prediction,
                message=f"Whether old and new pods will agree is unknown: {prospect.unforeseeable}.",
            )
        return replace(prediction, outlook=Outlook.SAFE, message=_why_safe(snapshot, operator, prospect))

    versions = sorted({*managers, operator.version})
    files = {
        str(v): file.settings for v in versions if (file := prospect.configuration(RELEASES[v], operator))
    }
    diff = differences(files)
    cause = (
        f"they differ in {listed(d.setting for d in diff)}"
        if diff
        else "they hash the same settings differently"
    )
    objections = objections_to_repair(snapshot, prospect, operator)
    return replace(
        prediction,
        outlook=Outlook.WILL_STALL,
        reason=Reason.CONFIGURATION_SPLIT,
        message=f"The operator will wait for one hash, and managers {listed(files)} will not agree: {cause}.",
        diff=diff,
        ways_round=tuple(_ways_round(snapshot, prospect, operator, prediction, objections)),
        repair_blocked_by=() if isinstance(objections, NoPlan) else tuple(objections),
    )


def _why_safe(snapshot: Snapshot, operator: Release, prospect: Prospect | None = None) -> str:
    if snapshot.cluster.instances < 2:
        return "A single instance has no other to disagree with."
    if operator.gate is not Gate.STRICT:
        return f"Operator {operator.version} goes on when old and new pods report different hashes."
    if prospect and prospect.meets_the_gate(operator):
        return "Old and new pods will report the same hash."
    if snapshot.cluster.updates_in_place:
        return "The managers are updated in place, so old and new ones are not compared."
    return "The primary's manager reports no hash, so the operator compares none."


def _ways_round(
    snapshot: Snapshot,
    prospect: Prospect,
    operator: Release,
    prediction: Prediction,
    objections: list[Objection] | NoPlan,
) -> Iterator[str]:
    if later := nearest_safe(operator.version, [prediction]):
        yield f"Upgrade to {later} instead."
    if prospect.can_update_in_place(operator):
        yield (
            "Set ENABLE_INSTANCE_MANAGER_INPLACE_UPDATES=true for the new operator before it starts. No pod is "
            "replaced, but turning it off again rolls them all."
        )
    if isinstance(objections, NoPlan):
        yield f"There would be no repair. {objections.why}"
        return
    caveat = f", once nothing refuses it ({listed(o.guard for o in objections)} would)" if objections else ""
    if snapshot.policy.repair is Scope.SWITCHOVER:
        yield f"Let the controller repair it{caveat}. It is opted in."
    else:
        yield f"Let the controller repair it{caveat}: " + snapshot.annotate(f"{PREFIX}repair=switchover")


def _obstacles(snapshot: Snapshot, verdict: Verdict) -> Iterator[tuple[Reason, str, str]]:
    """What would stop any rollout."""
    if verdict.state is State.STALLED and verdict.reason and verdict.reason not in _NO_OBSTACLE:
        yield verdict.reason, f"It is stalled already: {verdict.message}", verdict.next_step
        return
    for pod, answer in snapshot.admission.items():
        if answer.accepted is False and not snapshot.cluster.updates_in_place:
            cause, remedy = explain_refusal(snapshot, pod, answer.message)
            yield (
                Reason.POD_CREATION_REFUSED,
                f'{pod} would not come back. {cause} It says "{answer.message}".',
                remedy,
            )


def _waits(snapshot: Snapshot, verdict: Verdict) -> Iterator[str]:
    """What does not stall the rollout, but should be known before it."""
    cluster = snapshot.cluster
    if verdict.state is State.WAITING or (verdict.state is State.STALLED and verdict.reason in _NO_OBSTACLE):
        yield f"It is {verdict.state} now ({verdict.reason})."
    if cluster.updates_in_place:
        return
    if cluster.supervised:
        yield "It is supervised: the rollout will wait for you to switch over."
    elif cluster.restarts_primary or cluster.instances < 2:
        yield "The operator will delete the primary without a switchover, which can refuse connections for minutes."
    for answer in snapshot.admission.values():
        if answer.accepted is None:
            yield f"Whether a replacement would be admitted is unknown: {answer.message}"
