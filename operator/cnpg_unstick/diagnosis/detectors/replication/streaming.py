"""A standby that does not follow the primary. By default its pod stays ready, and the phase healthy."""

from collections.abc import Iterator
from functools import partial

from cnpg_unstick.diagnosis.detector import detector, reading
from cnpg_unstick.diagnosis.evidence import log_of, proven_by
from cnpg_unstick.diagnosis.rebuild import (
    FOR_A_REBUILD,
    failing_fetch,
    has_lost_its_slot,
    may_hold_unique_writes,
    rebuild,
)
from cnpg_unstick.diagnosis.reported import reported_since
from cnpg_unstick.model.advice import advise, offer
from cnpg_unstick.model.commands import drop_slot, logs, look
from cnpg_unstick.model.finding import Finding, FirstSeen, Onset, SinceLastProgress, pod_ref
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.log import Sign
from cnpg_unstick.model.policy import PREFIX
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.verdict import Confidence, Reason

_FAULTS = (Sign.FORKED, Sign.PRIMARY_BEHIND, Sign.WAL_REMOVED, Sign.CANNOT_CONNECT)


@detector(confirms_with=reading(Subject.INSTANCE_LOGS, *FOR_A_REBUILD), when_quiet=True)
def cut_off(snapshot: Snapshot) -> Iterator[Finding]:
    if not snapshot.primary_is_up:
        return  # there is nothing to stream from
    idle = []
    for standby in snapshot.standbys:
        if (
            standby.up
            and not snapshot.cluster.is_fenced(standby.name)
            and snapshot.is_connected(standby) is False
        ):
            if finding := cannot_follow(snapshot, standby, _onset(snapshot, [standby])):
                yield finding
            else:
                idle.append(standby)
    if idle:
        yield _not_streaming(snapshot, idle)


def _onset(snapshot: Snapshot, standbys: list[Instance]) -> Onset:
    began = [log_of(snapshot, standby.name).began(snapshot.now, *_FAULTS) for standby in standbys]
    return SinceLastProgress(min(filter(None, began))) if all(began) else FirstSeen()


def cannot_follow(snapshot: Snapshot, standby: Instance, onset: Onset) -> Finding | None:
    """Of a standby, ready or not, that a working network would not bring back."""
    log, name, primary = log_of(snapshot, standby.name), standby.name, snapshot.cluster.current_primary
    line = log.ongoing(snapshot.now, *_FAULTS)
    sign = line.sign if line else None
    found = partial(Finding, subject=pod_ref(name), onset=onset)
    if sign is Sign.PRIMARY_BEHIND:
        return found(
            reason=Reason.STANDBY_DIVERGED,
            confidence=Confidence.PROVEN,
            message=f"{name} is ahead of the primary, {primary}, or is of another database. Committed writes may be "
            "missing from the primary, as when that was restored or created anew.",
            evidence=log.quote(line),
            advice=advise(
                "Discard nothing until you know which of the two has the right data. A stray timeline in the "
                "archive does this too. See how the primary started.",
                logs(primary),
            ),
        )
    if sign is Sign.FORKED or _is_ahead(snapshot, standby):
        line = line if sign is Sign.FORKED else None
        ahead = (f"{name} is on an older timeline than the primary, and yet ahead of it in the WAL.",)
        return found(
            reason=Reason.STANDBY_DIVERGED,
            confidence=proven_by(line),
            message=f"{name} has a history that the primary, {primary}, does not share, and can never follow it. "
            "It may hold committed writes that are missing from the primary.",
            evidence=(ahead if _is_ahead(snapshot, standby) else ()) + log.quote(line),
            advice=rebuild(snapshot, standby, proven=bool(line)),
        )
    if line and sign is Sign.WAL_REMOVED and line.subject:  # from PostgreSQL 18, whatever WAL exists
        return found(
            reason=Reason.STANDBY_SLOT_INVALIDATED,
            confidence=Confidence.PROVEN,
            message=f"The primary refuses {name}, because its replication slot {line.subject} is invalidated. "
            "The instance manager creates missing slots, but never replaces an invalid one.",
            evidence=log.quote(line),
            advice=offer(
                f"Discard nothing: {name} may only need a new slot. Confirm that nothing else uses {line.subject}, "
                "then drop it. The manager creates it again.",
                drop_slot(primary, line.subject),
            ),
        )
    has_lost_wal = sign is Sign.WAL_REMOVED or has_lost_its_slot(snapshot, name)
    if has_lost_wal and _was_reported_diverged(snapshot, name):
        return found(
            reason=Reason.STANDBY_DIVERGED,
            confidence=Confidence.LIKELY,
            message=f"{name} had writes that the primary, {primary}, lacks, and has not streamed since. The primary "
            "has now removed the WAL that showed it.",
            advice=advise(f"Discard nothing until you have saved what only {name} has.", logs(name)),
        )
    if has_lost_wal and (failure := failing_fetch(snapshot, name)):
        return found(
            reason=Reason.STANDBY_WAL_REMOVED,
            confidence=Confidence.PROVEN,
            message=f"{name} needs WAL that the primary has removed, and fails to fetch it from the archive.",
            evidence=log.quote(failure),
            advice=advise(
                f"Discard nothing: the archive may well have that WAL. Let {name} reach it, and it catches up.",
                look("logs", name, "--all-containers"),
            ),
        )
    if has_lost_wal:
        line = line if sign is Sign.WAL_REMOVED else None
        message = (
            f"{name} needs WAL that the primary has removed, and does not get it from an archive. It will not catch "
            "up, and a new pod would not either."
        )
        if may_hold_unique_writes(snapshot, standby):
            message += " It may also hold writes that are missing from the primary."
        lost = ("The primary reports its replication slot as lost.",)
        return found(
            reason=Reason.STANDBY_WAL_REMOVED,
            confidence=proven_by(line),
            message=message,
            evidence=(lost if has_lost_its_slot(snapshot, name) else ()) + log.quote(line),
            advice=rebuild(snapshot, standby, proven=bool(line), for_want_of_wal=True),
        )
    return None


def _was_reported_diverged(snapshot: Snapshot, standby: str) -> bool:
    """On one timeline nothing else remembers that, once the primary has written past the standby."""
    if not reported_since(snapshot, Reason.STANDBY_DIVERGED):
        return False
    return f"{standby} " in snapshot.cluster.conditions[f"{PREFIX}Stalled"].message


def _is_ahead(snapshot: Snapshot, standby: Instance) -> bool:
    own, primarys = standby.status, snapshot.primary and snapshot.primary.status
    if not (own and primarys and primarys.is_primary and own.lsn and primarys.lsn):
        return False
    return own.timeline < primarys.timeline and own.lsn > primarys.lsn and not snapshot.is_connected(standby)


def _not_streaming(snapshot: Snapshot, standbys: list[Instance]) -> Finding:
    first, names = standbys[0].name, listed(standby.name for standby in standbys)
    log = log_of(snapshot, first)
    line = log.ongoing(snapshot.now, *_FAULTS)
    if line:
        cure = (
            f"Discard nothing and promote nothing. Let {first} reach {snapshot.cluster.name}-rw on port 5432: check "
            "network policies, DNS, the certificates and pg_hba. It then catches up by itself."
        )
    else:
        cure = "Discard nothing and promote nothing before you know why. PostgreSQL logs it at every attempt."
    return Finding(
        reason=Reason.STANDBY_NOT_STREAMING,
        subject=pod_ref(first),
        confidence=proven_by(line),
        onset=_onset(snapshot, standbys),
        message=f"{names} {'is' if len(standbys) == 1 else 'are'} ready, but not streaming from the primary, "
        f"{snapshot.cluster.current_primary}. Reads there are stale, and a failover there would lose writes.",
        interim=f"Waiting for {names} to stream.",
        evidence=log.quote(line),
        advice=advise(cure, logs(first)),
        explains=tuple(pod_ref(standby.name) for standby in standbys[1:]),
    )
