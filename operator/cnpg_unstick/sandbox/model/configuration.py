"""The custom.conf that an instance manager writes, and its hash."""

import json
import posixpath
import re
from dataclasses import dataclass

from cnpg_unstick.sandbox.model.documents import Json, digest
from cnpg_unstick.sandbox.model.releases import Family, Release
from cnpg_unstick.sandbox.model.synchronous import Quorum, quorum

DEFAULTS = {
    "archive_timeout": "5min",
    "dynamic_shared_memory_type": "posix",
    "full_page_writes": "on",
    "log_destination": "csvlog",
    "log_directory": "/controller/log",
    "log_filename": "postgres",
    "log_rotation_age": "0",
    "log_rotation_size": "0",
    "log_truncate_on_rotation": "false",
    "logging_collector": "on",
    "max_parallel_workers": "32",
    "max_replication_slots": "32",
    "max_worker_processes": "32",
    "shared_memory_type": "mmap",
    "shared_preload_libraries": "",
    "ssl_max_protocol_version": "TLSv1.3",
    "ssl_min_protocol_version": "TLSv1.3",
    "wal_keep_size": "512MB",
    "wal_level": "logical",
    "wal_log_hints": "on",
    "wal_receiver_timeout": "5s",
    "wal_sender_timeout": "5s",
}
_MANDATORY = {
    "archive_command": "/controller/manager wal-archive --log-destination /controller/log/postgres.json %p",
    "hot_standby": "true",
    "listen_addresses": "*",
    "port": "5432",
    "restart_after_crash": "false",
    "ssl": "on",
    "ssl_ca_file": "/controller/certificates/client-ca.crt",
    "ssl_cert_file": "/controller/certificates/server.crt",
    "ssl_key_file": "/controller/certificates/server.key",
    "unix_socket_directories": "/controller/run",
}
_MANAGED_EXTENSIONS = ("pgaudit", "pg_stat_statements", "auto_explain", "pg_failover_slots")
_CONTROL_ESCAPES = str.maketrans(
    {"\\": r"\\", "\n": r"\n", "\r": r"\r", "\t": r"\t", "\b": r"\b", "\f": r"\f"}
)
_SECONDS = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}

# A standby cannot replay the WAL of a primary that has a higher value of any of these.
_LIMIT_DEFAULTS = {
    "max_connections": "100",
    "max_locks_per_transaction": "64",
    "max_prepared_transactions": "0",
    "max_wal_senders": "10",
    "max_worker_processes": "8",
}
_OTHERS_READ_AT_START = (
    "archive_mode",
    "huge_pages",
    "max_replication_slots",
    "pg_stat_statements.max",
    "shared_buffers",
    "shared_preload_libraries",
    "wal_buffers",
    "wal_level",
)

Limits = tuple[int, ...]


@dataclass(frozen=True)
class Configuration:
    text: str
    sha256: str  # empty from managers that do not report one
    quorum: Quorum | None
    limits: Limits
    read_at_start: tuple[str | None, ...]


def build(cluster: Json, manager: Release, plugin_settings: dict[str, str] | None = None) -> Configuration:
    """The spec is taken to have passed the operator's webhook, which refuses fixed parameters."""
    standbys = quorum(cluster["metadata"]["name"], cluster["spec"], cluster["status"], manager)
    settings = _common_settings(cluster, standbys)
    if manager.family >= Family.B:
        settings |= _settings_since_1_27(cluster, standbys) | (plugin_settings or {})
    text, sha256 = _file(settings, manager.family)
    return Configuration(
        text=text,
        sha256=sha256,
        quorum=standbys,
        limits=tuple(int(settings.get(key, default)) for key, default in _LIMIT_DEFAULTS.items()),
        read_at_start=tuple(settings.get(key) for key in _OTHERS_READ_AT_START),
    )


def is_replica_cluster(name: str, spec: Json) -> bool:
    replica = spec.get("replica", {})
    itself = replica.get("self", name)
    return bool(replica.get("enabled", replica.get("primary", itself) != itself))


def slot_name(spec: Json, instance: str) -> str:
    prefix = spec.get("replicationSlots", {}).get("highAvailability", {}).get("slotPrefix", "_cnpg_")
    return re.sub("[^a-z0-9_]+", "_", f"{prefix}{instance}".lower())


def _major_version(cluster: Json) -> int:
    return int(cluster["status"]["pgDataImageInfo"]["majorVersion"])


def _uses(extension: str, parameters: Json) -> bool:
    return any(key.startswith(f"{extension}.") for key in parameters)


def _common_settings(cluster: Json, standbys: Quorum | None) -> dict[str, str]:
    metadata, spec = cluster["metadata"], cluster["spec"]
    postgresql = spec.get("postgresql", {})
    parameters = postgresql.get("parameters", {})
    follows = is_replica_cluster(metadata["name"], spec)
    settings = {**DEFAULTS, **parameters, **_MANDATORY, "cluster_name": metadata["name"]}

    settings["archive_mode"] = "always" if follows else "on"
    if metadata.get("annotations", {}).get("cnpg.io/skipWalArchiving") == "enabled":
        settings["archive_mode"] = "off"
    if _major_version(cluster) >= 17:
        settings["allow_alter_system"] = "on" if postgresql.get("enableAlterSystem") else "off"
    if standbys:
        names = ",".join('"{}"'.format(name.replace('"', '""')) for name in standbys.names)
        settings["synchronous_standby_names"] = f"{standbys.method} {standbys.number} ({names})"

    managed = [extension for extension in _MANAGED_EXTENSIONS if _uses(extension, parameters)]
    libraries = dict.fromkeys([*postgresql.get("shared_preload_libraries", []), *managed])
    settings["shared_preload_libraries"] = ",".join(filter(None, libraries))

    if temporary := sorted(space["name"] for space in spec.get("tablespaces", []) if space.get("temporary")):
        settings["temp_tablespaces"] = ",".join(temporary)
    if follows and (delay := _seconds(spec["replica"].get("minApplyDelay", ""))):
        settings["recovery_min_apply_delay"] = f"{int(delay)}s"
    return settings


def _seconds(go_duration: str) -> float:
    return sum(
        float(count) * _SECONDS[unit] for count, unit in re.findall(r"([\d.]+)(ms|[hms])", go_duration)
    )


def _settings_since_1_27(cluster: Json, standbys: Quorum | None) -> dict[str, str]:
    spec, status = cluster["spec"], cluster["status"]
    postgresql = spec.get("postgresql", {})
    parameters = postgresql.get("parameters", {})
    settings = {}
    if standbys:
        metadata = {"method": standbys.method, "number": standbys.number, "standbyNames": standbys.names}
        settings["cnpg.synchronous_standby_names_metadata"] = json.dumps(metadata, separators=(",", ":"))

    slots = spec.get("replicationSlots", {}).get("highAvailability", {})
    others = [name for name in status["instanceNames"] if name != status.get("currentPrimary")]
    if others and slots.get("enabled", True) and slots.get("synchronizeLogicalDecoding"):
        names = ",".join(slot_name(spec, name) for name in others)
        if _uses("pg_failover_slots", parameters):
            settings["pg_failover_slots.standby_slot_names"] = names
        natively = parameters.get("sync_replication_slots", "").lower() in ("on", "true", "yes", "1")
        if natively and _major_version(cluster) >= 17:
            settings["synchronized_standby_slots"] = names

    if postgresql.get("extensions"):
        settings |= _search_path(postgresql, "extension_control_path", "$system", "share")
        settings |= _search_path(postgresql, "dynamic_library_path", "$libdir", "lib")
    return settings


def _search_path(postgresql: Json, key: str, built_in: str, default_folder: str) -> dict[str, str]:
    mounted = [
        posixpath.normpath(f"/extensions/{extension['name']}/{folder}")
        for extension in postgresql["extensions"]
        for folder in extension.get(key) or [default_folder]
    ]
    own = postgresql.get("parameters", {}).get(key, "").split(":")
    return {key: ":".join(filter(None, [built_in, *mounted, *own]))}


def _file(settings: dict[str, str], family: Family) -> tuple[str, str]:
    hashed: list[str] = []
    unhashed: list[str] = []
    for key in sorted(settings):
        value = settings[key].replace("'", "''")
        if family is Family.D:
            value = value.translate(_CONTROL_ESCAPES)
        left_out = family >= Family.C and key.startswith("cnpg.")
        (unhashed if left_out else hashed).append(f"{key} = '{value}'\n")
    sha256 = digest("".join(hashed))
    text = "".join([*hashed, *unhashed, f"cnpg.config_sha256 = '{sha256}'", "\n" * (family >= Family.C)])
    return text, "" if family is Family.N else sha256
