"""What was last known stands until a reading shows otherwise. Pure."""

from dataclasses import replace

from cnpg_unstick.controller.metrics import ClusterMetrics, summarize
from cnpg_unstick.diagnosis.causes import shown_only_in
from cnpg_unstick.execution.advance import Outcome
from cnpg_unstick.model.cluster import Condition
from cnpg_unstick.model.snapshot import History, Subject
from cnpg_unstick.model.verdict import Impact, State, Verdict

GOOD_NEWS = (State.HEALTHY, State.WAITING, State.PROGRESSING)


def unless_unconfirmed(outcome: Outcome, stalled_for: str) -> Outcome:
    """A stall that was reported, with that reason, is over only once whatever could show it has been read."""
    verdict, snapshot = outcome.decision.verdict, outcome.snapshot
    if not stalled_for or verdict.state not in GOOD_NEWS or snapshot.is_being_deleted:
        return outcome
    leaving = {instance.name for instance in snapshot.instances if instance.terminating}
    causes = [cause for what, cause in sorted(snapshot.failed_reads.items()) if what not in leaving]
    causes += [
        snapshot.why_unknown(subject) for subject in shown_only_in(stalled_for) if subject in snapshot.gaps
    ]
    if not causes:
        return outcome
    message = f"{causes[0]} What could be read shows no stall."
    unsure = replace(verdict, state=State.UNKNOWN, reason=None, confidence=None, since=None, message=message)
    return replace(outcome, decision=replace(outcome.decision, verdict=unsure))


def ends_a_stall(verdict: Verdict) -> bool:
    return verdict.state in GOOD_NEWS and verdict.impact is not Impact.DOWN


def held_condition(verdict: Verdict, before: Condition | None, wanted: Condition) -> Condition:
    """The Stalled condition: `wanted`, unless that would end a stall or say Resolved without evidence."""
    if verdict.state is State.STALLED or ends_a_stall(verdict):
        return wanted
    if before and before.status == "True":
        # Its advice was for the Cluster as it was then.
        impact = f"Impact: {verdict.impact}. " if verdict.impact else ""
        return replace(
            before, message=f"{impact}Cannot confirm yet that this stall is over. {verdict.message}"
        )
    if wanted.reason != "Resolved":
        return wanted
    return before or replace(wanted, status="Unknown", reason="CannotTell", message=verdict.message)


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
