"""When to requeue a Cluster. A stalled one sends no watch event, and neither does a change of hash."""

import random

from cnpg_unstick.cnpg import phases
from cnpg_unstick.diagnosis.progress import has_rested
from cnpg_unstick.execution.advance import Outcome
from cnpg_unstick.model.record import Stage
from cnpg_unstick.model.timings import Timings
from cnpg_unstick.model.verdict import Impact, Repairing, State


def requeue_after(outcome: Outcome) -> float | None:
    """None: the watches and the slow resync are enough."""
    snapshot, decision, record = outcome.snapshot, outcome.decision, outcome.record
    verdict, timings = decision.verdict, snapshot.timings
    if outcome.step_error:
        return timings.step_error_seconds
    if record and record.stage is Stage.ACTIVE and record.holder_at(snapshot.now, timings):
        is_slow = bool(record.steps) and snapshot.now - record.steps[-1].at > timings.slow_step
        return timings.slow_step_poll_seconds if is_slow else timings.step_poll_seconds
    if verdict.state is State.HEALTHY:
        return None if verdict.impact in (None, Impact.NONE) else timings.stalled_seconds
    is_settling = snapshot.all_up and not has_rested(snapshot)
    if is_settling and (verdict.state is State.PROGRESSING or (record and record.is_open)):
        return timings.settling_poll_seconds
    if verdict.repairing is Repairing.BLOCKED and decision.permitted:
        return timings.blocked_seconds
    # Only its owner, or a free repair slot, can change these, and either wakes the controller.
    if decision.is_final or verdict.state is State.WAITING:
        return timings.seldom_seconds
    # Only a way to its pods is missing, perhaps to a whole fleet's. The health poller sees it come back.
    if verdict.state is State.UNKNOWN and snapshot.all_up and snapshot.cluster.phase == phases.HEALTHY:
        return timings.seldom_seconds
    # A rollout sends events as it goes, and the verdict says when its patience runs out.
    return timings.progressing_seconds if verdict.state is State.PROGRESSING else timings.stalled_seconds


def with_jitter(seconds: float, timings: Timings) -> float:
    """A fleet stalls all at once. Its rare reconciles are spread over a whole period, or they would come in waves."""
    spread = 0.5 if seconds >= timings.seldom_seconds else 0.1
    return seconds * random.uniform(1 - spread, 1 + spread)
