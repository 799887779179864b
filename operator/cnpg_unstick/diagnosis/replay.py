"""ReplayPaused: a standby that looks ready and streams, but applies nothing."""

from cnpg_unstick.diagnosis.evidence import log_of
from cnpg_unstick.model.finding import AtOnce, Finding, FirstSeen
from cnpg_unstick.model.log import Sign
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.verdict import Confidence, Reason


def find(snapshot: Snapshot) -> Finding | None:
    paused = {i.name: i.status for i in snapshot.standbys if i.status and i.status.replay_paused}
    if not paused:
        return None
    first = next(iter(paused))
    log = log_of(snapshot, first).after(Sign.STARTING)
    line = log.last(Sign.LIMIT_TOO_LOW)
    return Finding(
        reason=Reason.REPLAY_PAUSED,
        confidence=Confidence.PROVEN,
        message=f"WAL replay is paused on {listed(paused)}. PostgreSQL does that when a limit such as "
        "max_connections is lower than a primary's was, and so does pg_wal_replay_pause().",
        evidence=(
            "It stays ready and counts towards the quorum, while its data grows stale and WAL piles up.",
            *(log.quote(line) if line else ()),
        ),
        next_step="Unless it was paused on purpose, restart it: " + snapshot.restart(first).optional(),
        pods=tuple(paused),
        # The operator itself restarts a standby that has a restart pending.
        onset=AtOnce()
        if snapshot.all_up and not any(status.pending_restart for status in paused.values())
        else FirstSeen(),
    )
