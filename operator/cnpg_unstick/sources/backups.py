"""Reads what is recorded of a Cluster's backups: in the Cluster, its ScheduledBackups and its ObjectStore."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from cnpg_unstick.kube.api import Json
from cnpg_unstick.model.backups import OBJECT_STORE, SNAPSHOT, BackupSetup, BaseBackups, Schedule
from cnpg_unstick.model.cluster import BARMAN_CLOUD
from cnpg_unstick.model.text import excerpt
from cnpg_unstick.sources.fields import Fields, fields_of

_LONGEST_BOOTSTRAP = timedelta(days=1)
_CLOCKS_MAY_DIFFER = timedelta(hours=1)


def read_backup_setup(cluster: Fields, woken_at: datetime | None) -> BackupSetup:
    metadata, spec, status = cluster["metadata"], cluster["spec"], cluster["status"]
    plugins = [plugin for plugin in spec.each("plugins") if plugin.flag("enabled", default=True)]
    barman = next((p["parameters"] for p in plugins if p.text("name") == BARMAN_CLOUD), Fields({}, ""))
    first, last = status["firstRecoverabilityPointByMethod"], status["lastSuccessfulBackupByMethod"]
    if not first and len(last.data) == 1:
        first = Fields(dict.fromkeys(last.data, status.text("firstRecoverabilityPoint")), first.path)
    created_at, primary_at = metadata.time("creationTimestamp"), status.time("currentPrimaryTimestamp")
    may_be_the_first = created_at and primary_at and primary_at - created_at < _LONGEST_BOOTSTRAP
    return BackupSetup(
        built_in={
            method: BaseBackups(first.time(method), last.time(method))
            for method in (OBJECT_STORE, SNAPSHOT)
            if method in spec["backup"]
        },
        plugins=tuple(plugin.text("name") for plugin in plugins),
        plugin_archives=any(plugin.flag("isWALArchiver") for plugin in plugins),
        store=barman.text("barmanObjectName"),
        server=barman.text("serverName", metadata.text("name")),
        failed_at=status.time("lastFailedBackup"),
        skips_archiving=metadata["annotations"].text("cnpg.io/skipWalArchiving") == "enabled",
        created_at=created_at,
        in_use_since=primary_at if may_be_the_first else created_at,
        woken_at=woken_at,
        initdb_at=_initdb_time(status),
    )


def _initdb_time(status: Fields) -> datetime | None:
    """It is the upper half of the system ID. If the Cluster has been ready since before then, a clock was wrong."""
    if not re.fullmatch("[0-9]{1,19}", system_id := status.text("systemID")):
        return None
    at = datetime.fromtimestamp(int(system_id) >> 32, UTC)
    ready = (c for c in status.each("conditions") if (c.text("type"), c.text("status")) == ("Ready", "True"))
    ready_since = next((condition.time("lastTransitionTime") for condition in ready), None)
    return None if ready_since and ready_since < at - _CLOCKS_MAY_DIFFER else at


def read_schedule(body: Json) -> Schedule:
    schedule = fields_of("ScheduledBackup", body)
    spec, status = schedule["spec"], schedule["status"]
    return Schedule(
        name=schedule["metadata"].text("name"),
        cron=spec.text("schedule")[:200],
        method=excerpt(spec.text("method", OBJECT_STORE), 40),
        plugin=spec["pluginConfiguration"].text("name"),
        suspended=spec.flag("suspend"),
        created_at=schedule["metadata"].time("creationTimestamp"),
        checked_at=status.time("lastCheckTime"),
        next_at=status.time("nextScheduleTime"),
    )


def listed_in(store: Json) -> dict[str, BaseBackups]:
    """By server name. The plugin adds one once it has listed its backups, even if there are none."""
    windows = fields_of("ObjectStore", store)["status"]["serverRecoveryWindow"]
    return {
        server: BaseBackups(
            windows[server].time("firstRecoverabilityPoint"),
            windows[server].time("lastSuccessfulBackupTime"),
            windows[server].time("lastFailedBackupTime"),
        )
        for server in windows.data
    }


def stored_backups(stores: Iterable[Json], setup: BackupSetup) -> BaseBackups | None:
    own = (body for body in stores if fields_of("ObjectStore", body)["metadata"].text("name") == setup.store)
    return next((listed_in(body).get(setup.server) for body in own), None)
