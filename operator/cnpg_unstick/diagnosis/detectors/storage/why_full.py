"""Why a volume is full. To grow it without that cures nothing for long."""

from dataclasses import dataclass

from cnpg_unstick.diagnosis import space
from cnpg_unstick.diagnosis.checks import archiving
from cnpg_unstick.diagnosis.detectors.storage.filling import describe, release
from cnpg_unstick.model.advice import Advice, advise
from cnpg_unstick.model.snapshot import Snapshot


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
    for slot in space.hoarding_slots(snapshot, primary)[:1]:
        if not slot.name.endswith(
            instance.replace("-", "_")
        ):  # that one grows because the instance has stopped
            evidence.append(f"Probably why: {describe(slot, primary)}")
            advice += advise("It fills again while that slot holds WAL.") + release(snapshot, slot, primary)
    if not evidence:
        evidence.append(
            "Probably why: the data. No slot of the primary holds much WAL, and archiving does not fail."
        )
    return Why((*evidence, *map(str, space.fills_of(snapshot, primary.name))), advice)


def _unseen(snapshot: Snapshot) -> Why:
    return Why(
        ("Why it filled cannot be seen while the primary is down: a replication slot, or the data.",),
        advise(
            f"As soon as {snapshot.cluster.current_primary or 'the primary'} is up, run explain again. If a slot holds "
            "the WAL, the volume fills again, and so would that of any other primary."
        ),
    )
