"""Rebuilds the custom.conf that an instance manager of a given version writes, and its hash."""

import hashlib
import posixpath
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from cnpg_unstick.cnpg.parameters import DEFAULTS, MANAGED_LIBRARIES, MANDATORY
from cnpg_unstick.cnpg.releases import ConfigFormat, Release, Version
from cnpg_unstick.cnpg.standby_names import standby_names
from cnpg_unstick.model.cluster import Cluster

HASH_SETTING = "cnpg.config_sha256"

_READS_EXTENSIONS_FROM_STATUS = Version(1, 29, 0)
_WIDER_ESCAPES = str.maketrans({"\\": r"\\", "\n": r"\n", "\r": r"\r", "\t": r"\t", "\b": r"\b", "\f": r"\f"})
_LINE = re.compile(r"^([\w.]+) = '((?:[^']|'')*+)'\r?$", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Configuration:
    settings: Mapping[str, str] = field(repr=False)
    hash: str


def rebuild(cluster: Cluster, manager: Release | None) -> Configuration | None:
    """None if the manager is unknown or reports no hash. A plugin's edits cannot be foreseen."""
    if manager is None or not manager.format.reports_hash or cluster.postgres.major is None:
        return None
    settings = _settings(cluster, manager, cluster.postgres.major)
    return Configuration(settings, _hash(settings, manager.format))


def parse_custom_conf(text: str) -> dict[str, str]:
    settings = {name: value.replace("''", "'") for name, value in _LINE.findall(text)}
    settings.pop(HASH_SETTING, None)
    return settings


def _settings(cluster: Cluster, manager: Release, major: int) -> dict[str, str]:
    postgres, fixed = cluster.postgres, manager.format.fixed_settings
    settings = DEFAULTS | {name: value for name, value in postgres.parameters.items() if name not in fixed}
    settings |= MANDATORY
    settings["cluster_name"] = cluster.name
    settings["archive_mode"] = "off" if postgres.skips_archiving else "always" if cluster.is_replica else "on"
    libraries = (*postgres.libraries, *(name for name in MANAGED_LIBRARIES if _is_used(name, cluster)))
    settings["shared_preload_libraries"] = ",".join(dict.fromkeys(filter(None, libraries)))
    if major >= 17:
        settings["allow_alter_system"] = "on" if postgres.alter_system else "off"
    if postgres.temporary_tablespaces:
        settings["temp_tablespaces"] = ",".join(sorted(postgres.temporary_tablespaces))
    if cluster.is_replica and postgres.apply_delay:
        settings["recovery_min_apply_delay"] = f"{int(postgres.apply_delay.total_seconds())}s"
    if names := standby_names(cluster, manager.version):
        settings["synchronous_standby_names"] = names.as_setting()
        if manager.format.writes_sync_metadata:
            settings["cnpg.synchronous_standby_names_metadata"] = names.as_metadata()
    if manager.format.knows_slots_and_extensions:
        settings |= _synchronized_slots(cluster, major) | _extension_paths(cluster, manager.version)
    return settings


def _is_used(extension: str, cluster: Cluster) -> bool:
    return any(name.startswith(f"{extension}.") for name in cluster.postgres.parameters)


def _synchronized_slots(cluster: Cluster, major: int) -> dict[str, str]:
    prefix = cluster.postgres.synchronized_slot_prefix
    standbys = [name for name in cluster.instance_names if name != cluster.current_primary]
    if prefix is None or not standbys:
        return {}
    slots = ",".join(re.sub("[^a-z0-9_]+", "_", (prefix + name).lower()) for name in standbys)
    settings = {}
    if _is_used("pg_failover_slots", cluster):
        settings["pg_failover_slots.standby_slot_names"] = slots
    if major >= 17 and _is_on(cluster.postgres.parameters.get("sync_replication_slots", "")):
        settings["synchronized_standby_slots"] = slots
    return settings


def _is_on(value: str) -> bool:
    return value.lower() in ("1", "on", "y", "ye", "yes", "t", "tr", "tru", "true")


def _extension_paths(cluster: Cluster, manager: Version) -> dict[str, str]:
    postgres = cluster.postgres
    extensions = (
        postgres.resolved_extensions if manager >= _READS_EXTENSIONS_FROM_STATUS else postgres.extensions
    )
    if not extensions:
        return {}

    def search_path(setting: str, first: str, paths: Iterable[tuple[str, str]]) -> dict[str, str]:
        mounted = (posixpath.normpath(f"/extensions/{name}/{path}") for name, path in paths)
        own = postgres.parameters.get(setting, "").split(":")
        return {setting: ":".join(filter(None, (first, *mounted, *own)))}

    control = ((e.name, path) for e in extensions for path in e.control_paths or ("share",))
    library = ((e.name, path) for e in extensions for path in e.library_paths or ("lib",))
    return search_path("extension_control_path", "$system", control) | search_path(
        "dynamic_library_path", "$libdir", library
    )


def _hash(settings: Mapping[str, str], written: ConfigFormat) -> str:
    names = sorted(settings)
    if not written.hashes_cnpg_settings:
        names = [name for name in names if not name.startswith("cnpg.")]
    values = [settings[name].replace("'", "''") for name in names]
    if written.wide_escapes:
        values = [value.translate(_WIDER_ESCAPES) for value in values]
    text = "".join([f"{name} = '{value}'\n" for name, value in zip(names, values, strict=True)])
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
