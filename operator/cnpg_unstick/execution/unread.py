"""Good news does not stand on a read that failed."""

from collections.abc import Mapping
from dataclasses import replace

from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.verdict import State, Verdict
from cnpg_unstick.repair.decide import Decision

GOOD_NEWS = (State.HEALTHY, State.WAITING, State.PROGRESSING)


def unless_unread(decision: Decision, snapshot: Snapshot, failures: Mapping[str, str]) -> Decision:
    """`failures`: as in `Bundle`. A pod that is not up is expected to be silent."""
    excused = {instance.name for instance in snapshot.instances if not instance.up}
    cause = next((cause for what, cause in sorted(failures.items()) if what not in excused), None)
    if cause is None or decision.verdict.state not in GOOD_NEWS or snapshot.is_being_deleted:
        return decision
    return replace(decision, verdict=as_unknown(decision.verdict, cause))


def as_unknown(verdict: Verdict, cause: str) -> Verdict:
    return replace(
        verdict,
        state=State.UNKNOWN,
        reason=None,
        confidence=None,
        since=None,
        message=f"{cause} The rest of the data shows no stall.",
        evidence=(verdict.message, *verdict.evidence),
        next_step="Try again. If the read still fails, check your rights and connection with `cnpg-unstick doctor`.",
    )
