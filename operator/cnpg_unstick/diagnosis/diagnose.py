"""Judges a Cluster: the checks say that something is wrong, and the detectors say why."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import partial
from itertools import takewhile

from cnpg_unstick.cnpg import phases
from cnpg_unstick.cnpg.operator import unknown_release
from cnpg_unstick.cnpg.releases import Version
from cnpg_unstick.diagnosis import cluster_alone
from cnpg_unstick.diagnosis.causes import CAUSES, DETECTORS, Trait, has_trait
from cnpg_unstick.diagnosis.checks import checks_of, impact_of
from cnpg_unstick.diagnosis.clock import Timing, patience, timing_of
from cnpg_unstick.diagnosis.detector import Detector
from cnpg_unstick.diagnosis.doubt import Doubt, doubt_of, not_ruled_out
from cnpg_unstick.diagnosis.progress import last_progress, work_under_way
from cnpg_unstick.diagnosis.rank import folded, ranked
from cnpg_unstick.diagnosis.restorable import recovery_window, restorable
from cnpg_unstick.model.advice import Advice, Effect, advise
from cnpg_unstick.model.backups import RecoveryWindow
from cnpg_unstick.model.check import Check, CheckName, in_order
from cnpg_unstick.model.cluster import Cluster
from cnpg_unstick.model.commands import CLUSTERS, save_bundle
from cnpg_unstick.model.finding import AtOnce, Finding, Since
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.units import format_duration
from cnpg_unstick.model.verdict import Confidence, Difference, Impact, Kind, Listing, Reason, State, Verdict

ALL_IS_WELL = "Every instance is ready, and no rollout is waiting."
A_REPLICA_IS_WELL = f"{ALL_IS_WELL} It is a replica cluster, and takes no writes."


@dataclass(frozen=True, slots=True, kw_only=True)
class Headline:
    state: State
    message: str
    reason: Reason | None = None
    confidence: Confidence | None = None
    since: datetime | None = None
    evidence: tuple[str, ...] = ()
    diff: tuple[Difference, ...] = ()
    advice: Advice = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Diagnosis:
    cluster: Cluster
    headline: Headline
    checks: Mapping[CheckName, Check]
    impact: Impact | None
    recovery_window: RecoveryWindow | None = None
    findings: tuple[Finding, ...] = ()  # ranked, the risks aside
    lasting: tuple[Finding, ...] = ()  # those that are no passing moment
    listings: tuple[Listing, ...] = ()
    further_advice: Advice = ()  # for the findings that do not lead
    due_at: datetime | None = None  # when one of the others will have lasted long enough
    to_confirm: tuple[Detector, ...] = ()  # whose findings are due
    first_seen: Mapping[str, datetime] = field(default_factory=dict)  # for the next reading's History
    unknown_release: Version | None = None

    @property
    def verdict(self) -> Verdict:
        """Without a repair and without advice, which only `decide` can vet."""
        headline = self.headline
        return Verdict(
            namespace=self.cluster.namespace,
            name=self.cluster.name,
            state=headline.state,
            message=headline.message,
            reason=headline.reason,
            confidence=headline.confidence,
            since=headline.since,
            evidence=headline.evidence,
            diff=headline.diff,
            impact=self.impact,
            checks=self.checks,
            recovery_window=self.recovery_window,
            findings=self.listings,
            unknown_release=str(self.unknown_release) if self.unknown_release else None,
        )

    def has(self, *reasons: Reason) -> bool:
        return any(finding.reason in reasons for finding in self.findings)


def diagnose(snapshot: Snapshot, detectors: Iterable[Detector] = DETECTORS) -> Diagnosis:
    checks = checks_of(snapshot)
    impact = impact_of(snapshot, checks)
    checks[CheckName.RESTORABLE] = restorable(snapshot, checks[CheckName.ARCHIVING])
    judged = partial(
        Diagnosis,
        cluster=snapshot.cluster,
        checks=in_order(checks),
        impact=impact,
        recovery_window=recovery_window(snapshot, checks[CheckName.ARCHIVING]),
        unknown_release=unknown_release(snapshot),
    )
    if snapshot.is_being_deleted:
        what = "The Namespace" if snapshot.namespace_deleting else "The Cluster"
        return judged(headline=Headline(state=State.PROGRESSING, message=f"{what} is being deleted."))
    if Subject.PODS in snapshot.gaps:
        return _without_pods(snapshot, judged)

    wait, busy = patience(snapshot, impact), work_under_way(snapshot)
    pairs = [(each, finding) for each in detectors for finding in each.detect(snapshot)]
    # By identity: a finding holds mappings, and so has no hash.
    found_by = {id(finding): each for each, finding in pairs}
    found = ranked(snapshot, (finding for _, finding in pairs))
    timings = {id(f): timing_of(snapshot, found_by[id(f)], f, wait) for f in found}
    overdue = [f for f in found if timings[id(f)].due_at <= snapshot.now]
    lasting = [f for f in overdue if isinstance(f.onset, AtOnce | Since) or not busy]
    listed_findings = [
        f for f in folded(lasting) if not (_is_risk(f) and f.reason.lower() in snapshot.policy.ignore)
    ]
    listings = [_listing(f, timings[id(f)]) for f in listed_findings]
    troubles = [f for f in found if not _is_risk(f)]
    lead = next((f for f in listed_findings if not _is_risk(f)), None)

    if lead:
        headline = _of_finding(snapshot, lead, listings[0])
    elif troubles:
        headline = _too_early(snapshot, troubles[0], busy, wait)
    else:
        headline = _at_rest(snapshot)
    # An annotation proves these, and the operator gets no further, whatever else would be seen.
    is_good_news = headline.state not in (State.STALLED, State.UNKNOWN) and not has_trait(
        headline.reason, Trait.HOLDS_ROLLOUTS
    )
    is_timed = headline.state is State.PROGRESSING and not busy
    if is_good_news and (doubt := doubt_of(snapshot, headline.state, checks, is_timed=is_timed)):
        headline = _doubted(headline, doubt, None if lead else next(iter(troubles), None), wait)
        listings = [listing for listing in listings if listing.kind is Kind.RISK]
    seen = snapshot.history.first_seen if snapshot.history else {t.key: t.since for t in timings.values()}
    return judged(
        headline=headline,
        findings=tuple(troubles),
        lasting=tuple(f for f in lasting if not _is_risk(f)),
        listings=tuple(listings),
        further_advice=_further_advice(headline, [f for f in listed_findings if f is not lead]),
        due_at=min((t.due_at for t in timings.values() if t.due_at > snapshot.now), default=None),
        # A log may show that what passes for slow work is going nowhere.
        to_confirm=tuple(dict.fromkeys(found_by[id(f)] for f in overdue)),
        first_seen={t.key: seen.get(t.key, snapshot.now) for t in timings.values()},
    )


def _is_risk(finding: Finding) -> bool:
    return CAUSES[finding.reason].kind is Kind.RISK


def _listing(finding: Finding, timing: Timing) -> Listing:
    undated = () if timing.is_dated else ("Nothing shows how long it has been so.",)
    return Listing(
        kind=CAUSES[finding.reason].kind,
        reason=finding.reason,
        subject=finding.subject,
        confidence=finding.confidence if timing.is_dated else Confidence.LIKELY,
        since=timing.since if timing.is_dated else None,
        message=finding.message,
        evidence=finding.evidence + undated,
    )


def _of_finding(snapshot: Snapshot, finding: Finding, listing: Listing) -> Headline:
    state = State.WAITING if listing.kind is Kind.WAIT else State.STALLED
    return Headline(
        state=State.UNKNOWN if finding.is_inconclusive else state,
        message=listing.message,
        reason=listing.reason,
        confidence=listing.confidence,
        since=listing.since,
        evidence=(*listing.evidence, *_remarks(snapshot)),
        diff=finding.diff,
        advice=finding.advice,
    )


def _remarks(snapshot: Snapshot) -> Iterator[str]:
    cluster = snapshot.cluster
    is_healthy = snapshot.all_up and cluster.phase == phases.HEALTHY
    if cluster.hibernation_requested and not (cluster.is_hibernating or is_healthy):
        yield "Hibernation was asked for. It begins only when the Cluster is healthy, so it waits for this to end."
    if silent := snapshot.silent:
        yield f"There is no usable /pg/status from {listed(i.name for i in silent)}: {silent[0].status_error}"


def _further_advice(headline: Headline, others: list[Finding]) -> Advice:
    """One change at a time: while there is trouble, the other findings add only what changes nothing."""
    is_well = headline.state is State.HEALTHY
    return tuple(
        suggestion
        for finding in others
        for suggestion in takewhile(lambda s: is_well or s.effect is Effect.READS, finding.advice)
    )


def _too_early(snapshot: Snapshot, first: Finding, busy: str | None, wait: timedelta) -> Headline:
    moved_at = last_progress(snapshot)
    if busy:
        return Headline(state=State.PROGRESSING, message=busy, since=moved_at)
    return Headline(
        state=first.meanwhile,
        message=first.interim or _watching(snapshot, first),
        since=max(first.onset.began or moved_at, moved_at),
        evidence=tuple(_remarks(snapshot)),
        advice=advise(
            f"Wait. After {format_duration(wait)} without progress this counts as a stall ({first.reason})."
        ),
    )


def _watching(snapshot: Snapshot, finding: Finding) -> str:
    """A finding's own message assumes that it has lasted."""
    if finding.meanwhile is State.UNKNOWN:
        return finding.message
    away = [*snapshot.missing, *(instance.name for instance in snapshot.instances if not instance.up)]
    if away:
        return f"Waiting for {listed(sorted(away))} to be ready."
    return f'The operator is at work. The phase is "{snapshot.cluster.phase}".'


def _at_rest(snapshot: Snapshot) -> Headline:
    """A failing check always gives a finding, so none fails here."""
    ready, unseen = snapshot.cluster.conditions.get("Ready"), tuple(not_ruled_out(snapshot))
    return Headline(
        state=State.HEALTHY,
        message=A_REPLICA_IS_WELL if snapshot.cluster.is_replica else ALL_IS_WELL,
        since=ready.changed_at if ready else None,
        confidence=Confidence.LIKELY if unseen else None,
        evidence=unseen,
    )


def _doubted(news: Headline, doubt: Doubt, early: Finding | None, wait: timedelta) -> Headline:
    seen = "The API objects look healthy." if news.state is State.HEALTHY else news.message
    later = (f"After {format_duration(wait)} it is {early.reason}: {early.message}",) if early else ()
    return Headline(
        state=State.UNKNOWN, message=f"{seen} {doubt.message}", evidence=later, advice=doubt.advice
    )


def _without_pods(snapshot: Snapshot, judged: Callable[..., Diagnosis]) -> Diagnosis:
    gather = advise(
        f"To be sure, gather the rest as someone who may read {CLUSTERS} and pods.",
        save_bundle(snapshot.cluster),
    )
    unseen, finding = snapshot.why_unknown(Subject.PODS), cluster_alone.guess(snapshot)
    if finding is None:
        message = f'{unseen} The phase, which may be stale, is "{snapshot.cluster.phase}".'
        return judged(headline=Headline(state=State.UNKNOWN, message=message, advice=gather))
    finding = replace(finding, evidence=(*finding.evidence, unseen), advice=finding.advice + gather)
    listing = _listing(finding, Timing("", last_progress(snapshot), snapshot.now))
    return judged(
        headline=_of_finding(snapshot, finding, listing),
        findings=(finding,),
        lasting=(finding,),
        listings=(listing,),
    )
