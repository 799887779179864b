"""An operator that is down is one fault. It is marked only on the Clusters that are waiting for it."""

from dataclasses import replace

from cnpg_unstick.cnpg.operator import operator_outage
from cnpg_unstick.execution.advance import Outcome
from cnpg_unstick.model.verdict import Reason, State
from cnpg_unstick.repair.decide import decide


def unless_idle(outcome: Outcome) -> Outcome:
    """For reporting alone: whatever step there was to decide on has been decided on the true reading."""
    snapshot, operator = outcome.snapshot, outcome.snapshot.operator
    if not (operator and operator_outage(operator, snapshot.now)) or (
        outcome.record and outcome.record.is_open
    ):
        return outcome
    running = replace(operator, available=True, lease_expires_at=None, crash_loop=None)
    otherwise = decide(replace(snapshot, operator=running))
    verdict = otherwise.verdict
    has_work = verdict.state in (State.STALLED, State.PROGRESSING) or verdict.reason is Reason.ROLLOUT_DELAYED
    return outcome if has_work else replace(outcome, decision=otherwise)
