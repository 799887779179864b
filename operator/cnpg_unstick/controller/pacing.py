"""When to requeue a Cluster. A stalled one sends no watch event, and neither does a change of hash."""

import random
from datetime import timedelta

from cnpg_unstick.diagnosis.progress import has_rested
from cnpg_unstick.execution.advance import Outcome
from cnpg_unstick.model.record import Stage
from cnpg_unstick.model.verdict import Repairing, State

_SLOW_STEP = timedelta(minutes=1)
_SELDOM = 600  # seconds


def requeue_after(outcome: Outcome) -> float | None:
    """None: the watches and the slow resync are enough."""
    snapshot, decision, record = outcome.snapshot, outcome.decision, outcome.record
    verdict = decision.verdict
    if outcome.setback:
        return 3
    if record and record.stage is Stage.ACTIVE and record.holder_at(snapshot.now):
        is_slow = bool(record.steps) and snapshot.now - record.steps[-1].at > _SLOW_STEP
        return 3 if is_slow else 0.4
    if verdict.state is State.HEALTHY:
        return None
    is_settling = snapshot.all_up and not has_rested(snapshot)
    if is_settling and (verdict.state is State.PROGRESSING or (record and record.is_open)):
        return 1
    if verdict.repairing is Repairing.BLOCKED and decision.permitted:
        return 10
    # Only its owner, or a free repair slot, can change these, and either wakes the controller.
    if decision.is_final or verdict.state is State.WAITING:
        return _SELDOM
    # A rollout sends events as it goes, and the verdict says when its patience runs out.
    return 150 if verdict.state is State.PROGRESSING else 60


def with_jitter(seconds: float) -> float:
    """A fleet stalls all at once. Its rare reconciles are spread over a whole period, or they would come in waves."""
    spread = 0.5 if seconds >= _SELDOM else 0.1
    return seconds * random.uniform(1 - spread, 1 + spread)
