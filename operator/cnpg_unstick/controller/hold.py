"""What was last known stands until a reading shows otherwise. Pure."""

from dataclasses import replace

from cnpg_unstick.cnpg.operator import operator_outage
from cnpg_unstick.controller.metrics import ClusterMetrics, summarize
from cnpg_unstick.diagnosis.causes import shown_only_in
from cnpg_unstick.execution.advance import Outcome
from cnpg_unstick.model.snapshot import History, Snapshot, Subject
from cnpg_unstick.model.verdict import Impact, Reason, State, Verdict
from cnpg_unstick.repair.decide import Decision, decide

GOOD_NEWS = (State.HEALTHY, State.WAITING, State.PROGRESSING)


def as_reported(outcome: Outcome, stalled_for: str) -> Outcome:
    """For reporting alone: whatever step there was to decide on has been decided on the true reading."""
    decision = _unless_idle(outcome)
    verdict = _unless_unconfirmed(decision.verdict, outcome.snapshot, stalled_for)
    return replace(outcome, decision=replace(decision, verdict=verdict))


def _unless_idle(outcome: Outcome) -> Decision:
    """An operator that is down is one fault. It is marked only on the Clusters that are waiting for it."""
    snapshot, operator = outcome.snapshot, outcome.snapshot.operator
    is_down = operator and operator_outage(operator, snapshot.now)
    if not (operator and is_down) or (outcome.record and outcome.record.is_open):
        return outcome.decision
    running = replace(operator, available=True, lease_expires_at=None, crash_loop=None)
    otherwise = decide(replace(snapshot, operator=running))
    verdict = otherwise.verdict
    has_work = verdict.state in (State.STALLED, State.PROGRESSING) or verdict.reason is Reason.ROLLOUT_DELAYED
    return outcome.decision if has_work else otherwise


def _unless_unconfirmed(verdict: Verdict, snapshot: Snapshot, stalled_for: str) -> Verdict:
    """A stall that was reported, with that reason, is over only once whatever could show it has been read."""
    if not stalled_for or verdict.state not in GOOD_NEWS or snapshot.is_being_deleted:
        return verdict
    leaving = {instance.name for instance in snapshot.instances if instance.terminating}
    causes = [cause for what, cause in sorted(snapshot.failed_reads.items()) if what not in leaving]
    causes += [
        snapshot.why_unknown(subject) for subject in shown_only_in(stalled_for) if subject in snapshot.gaps
    ]
    if not causes:
        return verdict
    message = f"{causes[0]} What could be read shows no stall."
    return replace(verdict, state=State.UNKNOWN, reason=None, confidence=None, since=None, message=message)


def ends_a_stall(verdict: Verdict) -> bool:
    return verdict.state in GOOD_NEWS and verdict.impact is not Impact.DOWN


def held_history(outcome: Outcome, earlier: History | None) -> History | None:
    """A trouble that could not be looked for has not gone, so its clock runs on."""
    history = outcome.snapshot.history
    if history is None or earlier is None or outcome.decision.verdict.state is not State.UNKNOWN:
        return history
    return replace(history, first_seen={**earlier.first_seen, **history.first_seen})


def held_metrics(outcome: Outcome, last: ClusterMetrics | None) -> ClusterMetrics:
    fresh, snapshot = summarize(outcome), outcome.snapshot
    if last is None:
        return fresh
    if fresh.state is State.UNKNOWN:
        return replace(while_unknown(last), managers=fresh.managers)
    if Subject.RECORD in snapshot.gaps and not snapshot.record_is_corrupt and last.repairing:
        fresh = replace(fresh, repairing=last.repairing)
    # Only the primary's answer shows that commits no longer wait.
    if (
        last.impact is Impact.DOWN
        and snapshot.primary
        and snapshot.primary.up
        and not snapshot.primary.status
    ):
        fresh = replace(fresh, impact=Impact.DOWN)
    return fresh


def while_unknown(last: ClusterMetrics | None) -> ClusterMetrics:
    """Bad news is kept. Good news is not, or a stall that began meanwhile would raise no alert."""
    if last is None:
        return ClusterMetrics(state=State.UNKNOWN)
    if last.state is State.STALLED:
        return last
    return ClusterMetrics(state=State.UNKNOWN, repairing=last.repairing, switchover_due=last.switchover_due)
