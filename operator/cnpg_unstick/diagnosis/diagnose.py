"""Finds the first of the operator's gates that is shut."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from cnpg_unstick.diagnosis import cluster_alone, rejected, unreachable
from cnpg_unstick.diagnosis.archiving import ARCHIVING, what_it_says
from cnpg_unstick.diagnosis.clock import Timed, patience, timed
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
    detector: Detector | None = None  # of the verdict's reason, or of the one that slow work keeps waiting
    first_seen: Mapping[str, datetime] = field(default_factory=dict)  # for the next reading's History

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
    impact = impact_of(snapshot)
    diagnosis = _diagnose(snapshot, patience(snapshot, impact))
    return replace(diagnosis, verdict=replace(diagnosis.verdict, impact=impact))


def _diagnose(snapshot: Snapshot, wait: timedelta) -> Diagnosis:
    if snapshot.is_being_deleted:
        what = "The Namespace" if snapshot.namespace_deleting else "The Cluster"
        return Diagnosis(_verdict(snapshot, State.PROGRESSING, f"{what} is being deleted."))
    if Subject.PODS in snapshot.gaps:
        return _without_pods(snapshot)
    found = _detect(snapshot, DETECTORS, wait) or _detect(snapshot, LAST_RESORTS, wait)[:1]
    if not found:
        return Diagnosis(_unless_unasked(snapshot, _at_rest(snapshot)))

    busy = work_under_way(snapshot)
    overdue = [each for each in found if each.due_at <= snapshot.now]
    lasting = [each for each in overdue if each.finding.own_clock or not busy]
    is_stalled = any(each.finding.state is State.STALLED for each in lasting)
    if is_stalled and not snapshot.cluster.is_fenced(snapshot.cluster.current_primary):
        # A fenced standby holds the operator up, but is no reason to keep quiet about the others.
        lasting.sort(key=lambda each: each.finding.reason is Reason.FENCED)
    verdict = (
        _of_lasting(snapshot, lasting) if lasting else _too_early(snapshot, found[0].finding, busy, wait)
    )
    if verdict.state is State.WAITING or (busy and not lasting):
        verdict = _unless_unasked(snapshot, verdict)
    seen = snapshot.history.first_seen if snapshot.history else {e.detector.name: e.since for e in found}
    return Diagnosis(
        verdict,
        findings=tuple(each.finding for each in found),
        lasting=tuple(each.finding for each in lasting),
        due_at=min((each.due_at for each in found if each not in overdue), default=None),
        # A log may show that what passes for slow work is going nowhere.
        detector=next((each.detector for each in (*lasting, *overdue)), None),
        first_seen={each.detector.name: seen.get(each.detector.name, snapshot.now) for each in found},
    )


def _detect(snapshot: Snapshot, detectors: Iterable[Detector], wait: timedelta) -> list[Timed]:
    return [timed(snapshot, each, finding, wait) for each in detectors if (finding := each.detect(snapshot))]


def _of_lasting(snapshot: Snapshot, lasting: list[Timed]) -> Verdict:
    lead = lasting[0]
    verdict = _of_finding(snapshot, lead.finding, tuple(each.finding for each in lasting), lead.since)
    if lead.is_dated:
        return verdict
    undated = "Nothing shows how long it has been so."
    return replace(verdict, since=None, confidence=Confidence.LIKELY, evidence=(*verdict.evidence, undated))


def _verdict(snapshot: Snapshot, state: State, message: str) -> Verdict:
    return Verdict(
        namespace=snapshot.cluster.namespace, name=snapshot.cluster.name, state=state, message=message
    )


def _of_finding(
    snapshot: Snapshot, lead: Finding, findings: tuple[Finding, ...], since: datetime | None
) -> Verdict:
    others = (
        f"Also {finding.reason}: {finding.message}"
        for finding in findings
        if finding.reason is not lead.reason
    )
    return replace(
        _verdict(snapshot, lead.state, lead.message),
        reason=lead.reason,
        confidence=lead.confidence,
        since=since,
        evidence=(*lead.evidence, *others, *filter(None, [_blindness(snapshot)])),
        next_step=lead.next_step,
        diff=lead.diff,
    )


def _too_early(snapshot: Snapshot, first: Finding, busy: str | None, wait: timedelta) -> Verdict:
    moved_at = last_progress(snapshot)
    if busy:
        return replace(_verdict(snapshot, State.PROGRESSING, busy), since=moved_at)
    return replace(
        _verdict(snapshot, first.meanwhile, first.interim or _watching(snapshot, first)),
        since=max(first.began or moved_at, moved_at),
        evidence=tuple(filter(None, [_blindness(snapshot)])),
        next_step=f"Wait. After {format_duration(wait)} without progress this counts as a stall ({first.reason}).",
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
    ready, unseen = snapshot.cluster.conditions.get("Ready"), tuple(_not_ruled_out(snapshot))
    remarks = [what_it_says(snapshot)] if snapshot.cluster.condition_is(ARCHIVING, "False") else []
    return replace(
        _verdict(snapshot, State.HEALTHY, ALL_IS_WELL),
        since=ready.changed_at if ready else None,
        confidence=Confidence.LIKELY if unseen else None,
        evidence=(*unseen, *remarks),
    )


def _not_ruled_out(snapshot: Snapshot) -> Iterator[str]:
    """Healthy is a claim, so it says what it rests on."""
    cluster = snapshot.cluster
    if unseen := rejected.why_not_ruled_out(snapshot):
        yield f"A rejected parameter or pg_hba line shows only in the primary's log, which {unseen}."
    if cluster.object_stores and snapshot.object_stores is None:
        yield f"ObjectStore {listed(cluster.object_stores)} was not seen. If it is missing, the operator does nothing."
    if snapshot.claims is None:
        yield "A refused resize shows only in the claims, which were not seen."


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
