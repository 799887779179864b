"""The hazard of an upgrade itself: whether old and new managers will split, and the ways round, best first."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from cnpg_unstick.cnpg.diff import differences
from cnpg_unstick.cnpg.releases import RELEASES, Gate, Release, Version, judged_as, nearest_known
from cnpg_unstick.model.advice import Vetted, offer
from cnpg_unstick.model.commands import set_policy
from cnpg_unstick.model.policy import Scope
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.verdict import Objection, Reason, Verdict
from cnpg_unstick.preflight.prediction import Outlook, Prediction, safe, unforeseeable
from cnpg_unstick.preflight.prospect import Prospect
from cnpg_unstick.preflight.repairability import objections_to_repair
from cnpg_unstick.repair.plan import NoPlan
from cnpg_unstick.repair.vetting import vet


def of_upgrade(snapshot: Snapshot, verdict: Verdict, prospect: Prospect | str, to: Version) -> Prediction:
    operator = judged_as(to)
    if operator is None:
        return unforeseeable(
            verdict,
            f"CloudNativePG {to} is not known here; the newest known is {max(RELEASES)}. "
            "Whether its pods will agree with the old ones on their configuration was not checked.",
        )
    if isinstance(prospect, Prospect):
        return _of_split(snapshot, verdict, prospect, operator)
    if operator.gate is Gate.STRICT and snapshot.cluster.instances > 1:
        return unforeseeable(verdict, prospect)
    return safe(verdict, _why_safe(snapshot, operator))


def nearest_safe(to: Version, forecasts: Iterable[Prediction]) -> Version | None:
    """The first release from `to` on under which no Cluster's pods can split."""
    for_all = set(RELEASES).intersection(*(prediction.safe_versions for prediction in forecasts))
    if nearest_known(to) in for_all:
        return to
    return min((version for version in for_all if version >= to), default=None)


def _of_split(snapshot: Snapshot, verdict: Verdict, prospect: Prospect, operator: Release) -> Prediction:
    prediction = replace(
        unforeseeable(verdict, ""), managers=prospect.versions, safe_versions=prospect.safe_versions
    )
    if not prospect.splits_under(operator):
        if prospect.is_uncertain_under(operator):
            why = f"Whether old and new pods will agree is unknown: {prospect.unforeseeable}."
            return replace(prediction, message=why)
        return replace(prediction, outlook=Outlook.SAFE, message=_why_safe(snapshot, operator, prospect))

    releases = sorted({*prospect.managers.values(), operator}, key=lambda release: release.version)
    files = {str(r.version): file.settings for r in releases if (file := prospect.configuration(r, operator))}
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
    if prospect and prospect.runs(operator):
        return f"Every instance runs manager {operator.version} already."
    if snapshot.cluster.instances < 2:
        return "A single instance has no other to disagree with."
    if operator.gate is not Gate.STRICT:
        return f"Operator {operator.version} goes on when old and new pods report different hashes."
    if prospect and prospect.meets_the_gate(operator):
        return "Old and new pods will report the same hash."
    if prospect and snapshot.cluster.updates_in_place and prospect.can_update_in_place(operator):
        return "The managers are updated in place, so old and new ones are not compared."
    return "The primary's manager reports no hash, so the operator compares none."


def _ways_round(
    snapshot: Snapshot,
    prospect: Prospect,
    operator: Release,
    prediction: Prediction,
    objections: list[Objection] | NoPlan,
) -> Iterator[Vetted | str]:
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
        opt_in = set_policy(snapshot.cluster, "repair=switchover")
        yield vet(snapshot, offer(f"Let the controller repair it{caveat}.", opt_in))
