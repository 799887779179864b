"""A standby that looks ready and streams, but applies nothing."""

from collections.abc import Iterator

from cnpg_unstick.diagnosis.detector import LOGS, detector
from cnpg_unstick.diagnosis.evidence import log_of
from cnpg_unstick.diagnosis.lag import replay_stuck_since
from cnpg_unstick.model.advice import Advice, advise, offer
from cnpg_unstick.model.commands import logs, restart
from cnpg_unstick.model.finding import AtOnce, Finding, FirstSeen, SinceLastProgress, pod_ref
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.log import InstanceLine, Sign
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.units import format_duration
from cnpg_unstick.model.verdict import Confidence, Reason


def limit_that_paused(snapshot: Snapshot, standby: Instance) -> InstanceLine | None:
    """The only proof that nobody paused it on purpose. Such a pause lasts until the server stops."""
    line = log_of(snapshot, standby.name).after(Sign.STARTING).last(Sign.LIMIT_TOO_LOW)
    return line if line and standby.running_since and line.at >= standby.running_since else None


@detector(confirms_with=LOGS, when_quiet=True)
def paused(snapshot: Snapshot) -> Iterator[Finding]:
    for standby in snapshot.standbys:
        if not (standby.status and standby.status.replay_paused):
            continue
        name, line = standby.name, limit_that_paused(snapshot, standby)
        yield Finding(
            reason=Reason.REPLAY_PAUSED,
            subject=pod_ref(name),
            confidence=Confidence.PROVEN,
            # The operator itself restarts a standby that has a restart pending.
            onset=AtOnce() if snapshot.all_up and not standby.status.pending_restart else FirstSeen(),
            message=f"WAL replay is paused on {name}. PostgreSQL does that when a limit such as max_connections is "
            "lower than a primary's was, and so does pg_wal_replay_pause().",
            evidence=(
                "It stays ready and counts towards the quorum, while its data grows stale and WAL piles up.",
                *log_of(snapshot, name).quote(line),
            ),
            advice=resume_replay(snapshot, name),
        )


def resume_replay(snapshot: Snapshot, pod: str) -> Advice:
    return offer(
        f"If nobody paused it on purpose, restart {pod}. That ends the pause for good.",
        restart(snapshot.cluster, pod),
    )


@detector(when_quiet=True)
def stuck(snapshot: Snapshot) -> Iterator[Finding]:
    for standby in snapshot.standbys:
        since, name = replay_stuck_since(snapshot, standby), standby.name
        if since is None or not standby.up or (standby.status and standby.status.replay_paused):
            continue
        yield Finding(
            reason=Reason.REPLAY_STUCK,
            subject=pod_ref(name),
            confidence=Confidence.LIKELY,
            onset=SinceLastProgress(since),
            message=f"{name} streams, but its replay does not advance. Reads there are stale, WAL piles up, and a "
            "failover there would wait for that replay.",
            interim=f"Waiting for {name} to replay the WAL that it was sent.",
            evidence=(
                f"By the primary's replay_lag, it is {format_duration(snapshot.now - since)} behind or more.",
            ),
            advice=advise(
                f"Promote nothing. Most often a long query on {name} holds replay up, as max_standby_streaming_delay "
                "allows: look in its pg_stat_activity. Read its log too.",
                logs(name),
            )
            + offer(f"If no query there has to finish, restart {name}.", restart(snapshot.cluster, name)),
        )
