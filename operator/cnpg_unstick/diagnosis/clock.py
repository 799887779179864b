"""Whether a finding has lasted long enough to count. The clock starts with the trouble."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import assert_never

from cnpg_unstick.diagnosis.causes import Trait, has_trait, reasons_of
from cnpg_unstick.diagnosis.detector import Detector
from cnpg_unstick.diagnosis.progress import last_progress
from cnpg_unstick.diagnosis.reported import reported_since
from cnpg_unstick.model.finding import AtOnce, Finding, FirstSeen, Since, SinceLastProgress
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.verdict import Confidence, Impact

_LONGEST_WAIT_WHEN_DOWN = timedelta(minutes=2)


@dataclass(frozen=True, slots=True)
class Timing:
    key: str  # in `History.first_seen`
    since: datetime
    due_at: datetime
    is_dated: bool = True  # `since` is when it began, and not merely the earliest that it can have


def patience(snapshot: Snapshot, impact: Impact | None) -> timedelta:
    """A Cluster that is still being set up takes no writes either, and nobody misses them."""
    is_urgent = impact is Impact.DOWN and snapshot.cluster.current_primary
    return min(snapshot.policy.stall_after, _LONGEST_WAIT_WHEN_DOWN if is_urgent else timedelta.max)


def timing_of(snapshot: Snapshot, detector: Detector, finding: Finding, wait: timedelta) -> Timing:
    # A log can give the same trouble another reason, and its clock runs on.
    key = f"{detector.name} {finding.subject.name}"
    # Editing the spec of a Cluster that is stalled does not end the stall.
    reported = reported_since(snapshot, *reasons_of(detector))
    moved_at = last_progress(snapshot, counting_edits=not reported and finding.onset.began is None)
    if isinstance(finding.onset, FirstSeen) and not reported:
        moved_at = max(moved_at, finding.onset.not_before or moved_at)
    is_dated = True
    match finding.onset:
        case AtOnce(began):
            return Timing(key, began or moved_at, snapshot.now)
        case Since(began):
            since = began
        case SinceLastProgress(began):
            since = max(began or moved_at, moved_at)
        case FirstSeen() if reported:
            since = max(reported - wait, moved_at)
        case FirstSeen() if snapshot.history:
            since = max(snapshot.history.first_seen.get(key, snapshot.now), moved_at)
        case FirstSeen():
            since, is_dated = moved_at, snapshot.cluster.condition_is("Ready", "False")
        case other:
            assert_never(other)
    return Timing(
        key, since, snapshot.now if _outlived_a_repair(snapshot, finding) else since + wait, is_dated
    )


def _outlived_a_repair(snapshot: Snapshot, finding: Finding) -> bool:
    """Our own step would restart the clock of a standby that is proven never to stream."""
    steps = snapshot.record.steps if snapshot.record else ()
    return never_streams(finding) and bool(steps) and steps[-1].step.pod == finding.subject.name


def never_streams(finding: Finding) -> bool:
    return finding.confidence is Confidence.PROVEN and has_trait(finding.reason, Trait.NEVER_STREAMS)
