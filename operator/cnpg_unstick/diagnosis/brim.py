"""A primary can run on with a full volume, ready and answering. Only its log proves that, and its sizes hint at it."""

from cnpg_unstick.diagnosis import space
from cnpg_unstick.diagnosis.evidence import log_of
from cnpg_unstick.diagnosis.reported import reported_since
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.verdict import Reason

# What a file system and PostgreSQL's other files take, which no metric counts.
_OVERHEAD_SHARE, _OVERHEAD = 0.04, 32 * 2**20
_LEAST_BETWEEN_MEASURES = 16 * 2**20
_HALF = 5  # tenths


def may_refuse_writes(snapshot: Snapshot) -> str | None:
    """What suggests it, where its log was not seen."""
    primary = snapshot.cluster.current_primary
    if log_of(snapshot, primary) or not snapshot.primary_is_up:
        return None
    for fill in space.nearly_full(snapshot):
        if fill.instance == primary and _room(fill) < fill.size * _OVERHEAD_SHARE + _OVERHEAD:
            return str(fill)
    is_unmeasured = Subject.METRICS in snapshot.gaps and not space.usage_of(snapshot, primary)
    if is_unmeasured and reported_since(snapshot, Reason.VOLUME_NEARLY_FULL):
        return f"A volume was nearly full. {snapshot.why_unknown(Subject.METRICS)}"
    return None


def could_have_filled(snapshot: Snapshot) -> bool:
    """Neither its log nor its sizes were seen, and it has written enough to fill its volume with data and WAL."""
    primary = snapshot.cluster.current_primary
    is_unseen = not (log_of(snapshot, primary) or space.usage_of(snapshot, primary))
    return is_unseen and (space.tenths_written(snapshot) or 0) >= _HALF


def wal_until_next_measure(snapshot: Snapshot) -> int | None:
    """The fuller its volume, the less."""
    rooms = [abs(_room(fill)) for fill in space.fills_of(snapshot, snapshot.cluster.current_primary)]
    return max(min(rooms) // 8, _LEAST_BETWEEN_MEASURES) if rooms else None


def _room(fill: space.Fill) -> int:
    return fill.size - fill.data - fill.wal
