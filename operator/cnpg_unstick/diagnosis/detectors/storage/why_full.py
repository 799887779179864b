"""Why a volume is full. To grow it without that cures nothing for long."""

from dataclasses import dataclass

from cnpg_unstick.diagnosis import space
from cnpg_unstick.diagnosis.checks import archiving
from cnpg_unstick.diagnosis.detectors.storage.filling import describe, release
from cnpg_unstick.model.advice import Advice, advise
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.units import format_size

_A_GOOD_PART = 0.5  # of a volume


@dataclass(frozen=True, slots=True)
class Why:
    evidence: tuple[str, ...]
    advice: Advice = ()  # for afterwards


def why_full(snapshot: Snapshot, instance: str) -> Why:
    """One that has stopped says nothing. But a standby has the primary's data, and copies of its slots."""
    primary, check = snapshot.primary, archiving(snapshot)
    evidence: list[str] = []
    advice: Advice = ()
    if check.fails:
        evidence.append(f"Probably why: {check.message}")
        advice += advise("Fix archiving too, or it fills again.")
    if primary is None or not space.tells_its_slots(primary):
        return Why(tuple(evidence), advice) if evidence else _unseen(snapshot)
    own = instance.replace("-", "_")  # that slot grows because the instance has stopped
    if slot := next((s for s in space.hoarding_slots(snapshot, primary) if not s.name.endswith(own)), None):
        evidence.append(f"Probably why: {describe(slot, primary)}")
        advice += advise("It fills again while that slot holds WAL.") + release(snapshot, slot, primary)
    if not check.fails and (waiting := space.backlog(snapshot)):
        evidence.append(f"Probably why: {format_size(waiting)} of WAL wait for the archiver.")
        advice += advise("Speed the archiver up too, or it fills again.")
    fills = list(space.fills_of(snapshot, primary.name))
    if not evidence:
        what = "the data" if fills else "the data, or other files"
        if fills and all(fill.share < _A_GOOD_PART for fill in fills):
            what = "temporary or other files, a tablespace, or very new data"
        evidence.append(
            f"Probably why: {what}. No slot of the primary holds much WAL, and archiving does not fail."
        )
    return Why((*evidence, *map(str, fills)), advice)


def _unseen(snapshot: Snapshot) -> Why:
    return Why(
        ("Why it filled cannot be seen while the primary is down: a replication slot, or the data.",),
        advise(
            f"As soon as {snapshot.cluster.current_primary or 'the primary'} is up, run explain again. If a slot holds "
            "the WAL, the volume fills again, and so would that of any other primary."
        ),
    )
