"""Reads an answer of `/pg/status`."""

import re
from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any

from cnpg_unstick.model.instance import PgStatus, Replication
from cnpg_unstick.model.text import excerpt
from cnpg_unstick.model.usage import Slot
from cnpg_unstick.sources.fields import BadObjectError, Fields

SLOT_NAME = re.compile("[a-z0-9_]{1,63}")  # as PostgreSQL demands
_LSN = re.compile("([0-9A-Fa-f]{1,8})/([0-9A-Fa-f]{1,8})")
_INTERVAL = re.compile("([0-9]{1,6}):([0-9]{2}):([0-9]{2})")
_HASH = re.compile("(?:[0-9a-f]{64})?")


def read_pg_status(body: Mapping[str, Any]) -> PgStatus:
    fields = Fields(body, "its ")
    for always_there in ("isPrimary", "instanceManagerVersion"):
        if always_there not in fields:
            raise BadObjectError(f"it has no {always_there}")
    if not _HASH.fullmatch(fields.text("loadedConfigurationHash")):
        raise BadObjectError("its loadedConfigurationHash is not a hash")
    is_primary = fields.flag("isPrimary")
    return PgStatus(
        manager_version=excerpt(fields.text("instanceManagerVersion"), 40),
        executable=fields.text("executableHash"),
        config_hash=fields.text("loadedConfigurationHash"),
        is_primary=is_primary,
        lsn=_lsn(fields, "currentLsn" if is_primary else "replayLsn"),
        received_lsn=_lsn(fields, "receivedLsn"),
        timeline=fields.integer("timeLineID"),
        receiving_wal=fields.flag("isWalReceiverActive"),
        replay_paused=fields.flag("replayPaused"),
        pending_restart=fields.flag("pendingRestart"),
        pending_decrease=fields.flag("pendingRestartForDecrease"),
        restarting=fields.flag("mightBeUnavailable"),
        masked_error=excerpt(fields.text("mightBeUnavailableMaskedError"), 300),
        rewinding=fields.flag("isPgRewindRunning"),
        upgrading=fields.flag("isInstanceManagerUpgrading"),
        standbys={
            link.text("applicationName"): Replication(
                streaming=link.text("state") == "streaming",
                synchronous=link.text("syncState") in ("sync", "quorum"),
                replay_lsn=_lsn(link, "replayLsn"),
                catching_up=link.text("state") == "catchup",
                replay_lag=_interval(link.text("replayLag")),
            )
            for link in fields.each("replicationInfo")
        },
        logical_slots=tuple(
            excerpt(slot.text("slotName"), 63)
            for slot in fields.each("replicationSlotsInfo")
            if slot.text("slotType") == "logical"
        ),
        slots=tuple(_slots(fields)),
        lost_slots=tuple(
            slot.text("slotName")
            for slot in fields.each("replicationSlotsInfo")
            if slot.text("walStatus") == "lost"
        ),
        waiting_wal_files=fields.integer("readyWalFiles"),
        archived_wal=excerpt(fields.text("lastArchivedWAL"), 60),
        archiver_failed_at=fields.time("lastFailedWALTime") if fields.text("lastFailedWAL") else None,
        archived_at=fields.time("lastArchivedWALTime") if fields.text("lastArchivedWAL") else None,
        serving_base_backup=bool(fields.each("pgStatBasebackupsInfo")),
        base_backup_bytes=sum(
            each.integer("backup_streamed") for each in fields.each("pgStatBasebackupsInfo")
        ),
    )


def _slots(fields: Fields) -> Iterator[Slot]:
    written = _lsn(fields, "currentLsn")
    for slot in fields.each("replicationSlotsInfo"):
        needed = _lsn(slot, "restartLsn")
        if (
            written
            and needed
            and slot.text("walStatus") != "lost"
            and SLOT_NAME.fullmatch(slot.text("slotName"))
        ):
            yield Slot(
                name=slot.text("slotName"),
                is_logical=slot.text("slotType") == "logical",
                is_active=slot.flag("active"),
                held=max(written - needed, 0),
                may_grow_by=slot.optional_integer("safeWalSize"),
            )


def pod_that_answered(body: Mapping[str, Any]) -> str:
    """Empty if the answer does not say."""
    return Fields(body, "its ")["pod"]["metadata"].choice("name")


def _lsn(fields: Fields, key: str) -> int | None:
    text = fields.text(key)
    if match := _LSN.fullmatch(text):
        return (int(match[1], 16) << 32) + int(match[2], 16)
    if text:
        raise BadObjectError(f"its {key} is not a WAL position")
    return None


def _interval(text: str) -> timedelta:
    """Zero under another IntervalStyle than PostgreSQL's default."""
    hours, minutes, seconds = map(int, match.groups()) if (match := _INTERVAL.match(text)) else (0, 0, 0)
    return timedelta(hours=hours, minutes=minutes, seconds=seconds)
