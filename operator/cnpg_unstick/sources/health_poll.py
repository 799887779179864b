"""Asks a quiet Cluster's primary for trouble that no object shows. A suspect gets a full reading, and no verdict."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from cnpg_unstick.diagnosis.brim import wal_until_next_measure
from cnpg_unstick.diagnosis.checks import checks_of
from cnpg_unstick.diagnosis.quiet import may_be_stuck
from cnpg_unstick.diagnosis.space import nearly_full, tenths_written
from cnpg_unstick.kube.api import ApiError
from cnpg_unstick.kube.pods import PodAccess
from cnpg_unstick.model.check import Check, CheckName
from cnpg_unstick.model.instance import PgStatus
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.sources.fields import BadObjectError
from cnpg_unstick.sources.pg_status import read_pg_status
from cnpg_unstick.sources.summary import Member
from cnpg_unstick.sources.usage import read_usage, usage_in


@dataclass(frozen=True, slots=True)
class InstancePoll:
    is_suspect: bool
    checks: Mapping[CheckName, Check] = field(default_factory=dict)
    behind_at: frozenset[int] = frozenset()  # the replay positions of the standbys that lag
    tenths_written: int | None = None
    lsn: int = 0  # the primary's


async def poll_instances(
    pods: PodAccess, member: Member, now: datetime, earlier: InstancePoll | None = None
) -> InstancePoll:
    """Raises ApiError if one of them cannot be reached."""
    answers = {}
    for name in member.pods_to_poll:
        try:
            answers[name] = read_pg_status(await pods.status(member.cluster.namespace, member.instance(name)))
        except BadObjectError:
            return InstancePoll(is_suspect=True)
    return judge(member, answers, now, earlier)


def judge(
    member: Member, answers: Mapping[str, PgStatus], now: datetime, earlier: InstancePoll | None = None
) -> InstancePoll:
    """By the checks, on a Snapshot of no more than the summaries and those answers."""
    primary = answers.get(member.cluster.current_primary)
    statuses = {**(_as_their_primary_sees_them(primary) if primary else {}), **answers}
    instances = tuple(member.instance(name, statuses.get(name)) for name in sorted(member.pods))
    snapshot = Snapshot(now=now, cluster=member.cluster, instances=instances)
    checks = checks_of(snapshot)
    behind = frozenset(
        link.replay_lsn or 0
        for status in answers.values()
        for link in status.standbys.values()
        if (link.replay_lsn or 0) < (status.lsn or 0)
    )
    # On an idle primary, a standby that has stopped replaying falls behind by only a little.
    has_stopped = earlier is not None and not behind.isdisjoint(earlier.behind_at)
    is_suspect, lsn = has_stopped or may_be_stuck(snapshot, checks), primary and primary.lsn
    return InstancePoll(is_suspect, checks, behind, tenths_written(snapshot), lsn or 0)


@dataclass(frozen=True, slots=True)
class Measure:
    is_nearly_full: bool
    good_for: int  # bytes of WAL


async def measure_primary(pods: PodAccess, member: Member, now: datetime) -> Measure | None:
    """One call, where a full reading takes a dozen. None: its metrics do not tell."""
    primary = member.instance(member.cluster.current_primary)
    try:
        usage = read_usage(usage_in(primary.name, await pods.metrics(member.cluster.namespace, primary)))
    except ApiError:
        return None
    snapshot = Snapshot(now=now, cluster=member.cluster, instances=(primary,), usage=(usage,))
    good_for = wal_until_next_measure(snapshot)
    return Measure(bool(nearly_full(snapshot)), good_for) if good_for else None


def _as_their_primary_sees_them(primary: PgStatus) -> dict[str, PgStatus]:
    return {
        name: PgStatus(manager_version="", lsn=link.replay_lsn, receiving_wal=link.sends_wal)
        for name, link in primary.standbys.items()
    }
