"""Finds the first of the operator's gates that is shut."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime

from cnpg_unstick.diagnosis import cluster_alone, unreachable
from cnpg_unstick.diagnosis.impact import impact_of
from cnpg_unstick.diagnosis.progress import last_progress, work_under_way
from cnpg_unstick.diagnosis.table import DETECTORS, LAST_RESORTS, Detector
from cnpg_unstick.model.advice import joined
from cnpg_unstick.model.finding import Finding
from cnpg_unstick.model.snapshot import CLUSTERS, Snapshot, Subject
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.units import format_duration
from cnpg_unstick.model.verdict import Confidence, Reason, State, Verdict

ALL_IS_WELL = "Every instance is ready, and no rollout is waiting."

# An annotation proves these, and the operator gets no further, whatever the instances would say.
_ABOVE_ANY_STALL = (Reason.RECONCILIATION_DISABLED, Reason.FENCED)


@dataclass(frozen=True, slots=True)
class Diagnosis:
    verdict: Verdict
    findings: tuple[Finding, ...] = ()
    lasting: tuple[Finding, ...] = ()  # those that are no passing moment
    due_at: datetime | None = None  # when one of the others will have lasted long enough
    detector: Detector | None = None  # of the verdict's reason

    @property
    def two_readings(self) -> bool:
        return self.detector is not None and self.verdict.reason in self.detector.two_readings

    @property
    def is_final(self) -> bool:
        return (
            bool(self.detector and self.detector.proof_is_final)
            and self.verdict.confidence is Confidence.PROVEN
        )

    def has(self, *reasons: Reason) -> bool:
        return any(finding.reason in reasons for finding in self.findings)


def diagnose(snapshot: Snapshot) -> Diagnosis:
    diagnosis = _diagnose(snapshot)
    return replace(diagnosis, verdict=replace(diagnosis.verdict, impact=impact_of(snapshot)))


def _diagnose(snapshot: Snapshot) -> Diagnosis:
    if snapshot.is_being_deleted:
        what = "The Namespace" if snapshot.namespace_deleting else "The Cluster"
        return Diagnosis(_verdict(snapshot, State.PROGRESSING, f"{what} is being deleted."))
    if Subject.PODS in snapshot.gaps:
        return _without_pods(snapshot)
    found = _detect(snapshot, DETECTORS) or _detect(snapshot, LAST_RESORTS)[:1]
    findings = tuple(finding for _, finding in found)
    if not findings:
        return Diagnosis(_unless_unasked(snapshot, _at_rest(snapshot)))

    moved_at, busy = last_progress(snapshot), work_under_way(snapshot)
    lasting, due = [], []
    for finding in findings:
        due_at = _since(finding, moved_at) + snapshot.policy.stall_after
        if finding.at_once or (due_at <= snapshot.now and (finding.own_clock or not busy)):
            lasting.append(finding)
        elif due_at > snapshot.now:
            due.append(due_at)
    if lasting:
        verdict = _of_finding(snapshot, lasting[0], tuple(lasting), _since(lasting[0], moved_at))
    else:
        verdict = _too_early(snapshot, findings[0], busy, moved_at)
    if verdict.state is State.WAITING or (busy and not lasting):
        verdict = _unless_unasked(snapshot, verdict)
    lead = next((detector for detector, finding in found if finding in lasting), None)
    return Diagnosis(verdict, findings, tuple(lasting), min(due, default=None), lead)


def _detect(snapshot: Snapshot, detectors: Iterable[Detector]) -> list[tuple[Detector, Finding]]:
    return [(detector, finding) for detector in detectors if (finding := detector.detect(snapshot))]


def _since(finding: Finding, moved_at: datetime) -> datetime:
    if finding.began is None:
        return moved_at
    return finding.began if finding.own_clock else max(finding.began, moved_at)


def _verdict(snapshot: Snapshot, state: State, message: str) -> Verdict:
    return Verdict(
        namespace=snapshot.cluster.namespace, name=snapshot.cluster.name, state=state, message=message
    )


def _of_finding(
    snapshot: Snapshot, lead: Finding, findings: tuple[Finding, ...], since: datetime | None
) -> Verdict:
    others = (f"Also {finding.reason}: {finding.message}" for finding in findings if finding is not lead)
    return replace(
        _verdict(snapshot, lead.state, lead.message),
        reason=lead.reason,
        confidence=lead.confidence,
        since=since,
        evidence=(*lead.evidence, *others, *filter(None, [_blindness(snapshot)])),
        next_step=lead.next_step,
        diff=lead.diff,
    )


def _too_early(snapshot: Snapshot, first: Finding, busy: str | None, moved_at: datetime) -> Verdict:
    if busy:
        return replace(_verdict(snapshot, State.PROGRESSING, busy), since=moved_at)
    patience = format_duration(snapshot.policy.stall_after)
    return replace(
        _verdict(snapshot, first.meanwhile, _watching(snapshot, first)),
        since=moved_at,
        evidence=tuple(filter(None, [_blindness(snapshot)])),
        next_step=f"Wait. After {patience} without progress this counts as a stall ({first.reason}).",
    )


def _watching(snapshot: Snapshot, finding: Finding) -> str:
    """A finding's own message assumes that it has lasted."""
    if finding.meanwhile is State.UNKNOWN:
        return finding.message
    away = [*snapshot.missing, *(instance.name for instance in snapshot.instances if not instance.up)]
    if away:
        return f"Waiting for {listed(sorted(away))} to be ready."
    return f'The operator is at work; its phase is "{snapshot.cluster.phase}".'


def _blindness(snapshot: Snapshot) -> str | None:
    silent = unreachable.silent_pods(snapshot)
    if not silent:
        return None
    return f"There is no usable /pg/status from {listed(i.name for i in silent)}: {silent[0].status_error}"


def _unless_unasked(snapshot: Snapshot, verdict: Verdict) -> Verdict:
    """Many stalls leave the API objects looking well. A live reading asks every pod; files may hold no answer."""
    unasked = [i.name for i in snapshot.instances if i.up and not i.status and not i.status_error]
    if not unasked or verdict.reason in _ABOVE_ANY_STALL:
        return verdict
    looks = "look healthy." if verdict.state is State.HEALTHY else f"show no stall. {verdict.message}"
    return replace(
        _verdict(
            snapshot,
            State.UNKNOWN,
            f"The API objects {looks} Many stalls show only in /pg/status, and there is none from {listed(unasked)}.",
        ),
        next_step="Gather the rest: "
        + snapshot.command("cnpg-unstick", "explain", snapshot.cluster.name, "--save", "bundle"),
    )


def _at_rest(snapshot: Snapshot) -> Verdict:
    if blindness := _blindness(snapshot):
        return replace(
            _verdict(snapshot, State.UNKNOWN, f"The API objects look healthy. {blindness}"),
            confidence=Confidence.LIKELY,
            next_step="Check the way to the pods: " + snapshot.command("cnpg-unstick", "doctor"),
        )
    ready = snapshot.cluster.conditions.get("Ready")
    return replace(
        _verdict(snapshot, State.HEALTHY, ALL_IS_WELL),
        since=ready.changed_at if ready else None,
    )


def _without_pods(snapshot: Snapshot) -> Diagnosis:
    save = snapshot.command("cnpg-unstick", "explain", snapshot.cluster.name, "--save", "bundle")
    gather = f"To be sure, gather the rest as someone who may read {CLUSTERS} and pods: " + save
    unseen = snapshot.why_unknown(Subject.PODS)
    finding = cluster_alone.guess(snapshot)
    if finding is None:
        message = f'{unseen} The phase, which may be stale, is "{snapshot.cluster.phase}".'
        return Diagnosis(replace(_verdict(snapshot, State.UNKNOWN, message), next_step=gather))
    finding = replace(
        finding,
        evidence=(*finding.evidence, unseen),
        next_step=joined([*filter(None, [finding.next_step]), gather], " "),
    )
    return Diagnosis(_of_finding(snapshot, finding, (), last_progress(snapshot)), (finding,), (finding,))
