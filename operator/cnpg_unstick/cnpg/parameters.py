"""The PostgreSQL settings that CloudNativePG supplies, imposes or ignores."""

import re
from collections.abc import Mapping
from datetime import timedelta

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
    "ssl_max_protocol_version": "TLSv1.3",
    "ssl_min_protocol_version": "TLSv1.3",
    "wal_keep_size": "512MB",
    "wal_level": "logical",
    "wal_log_hints": "on",
    "wal_receiver_timeout": "5s",
    "wal_sender_timeout": "5s",
}

MANDATORY = {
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

# A user's value for any of these is dropped.
_FIXED = """
    allow_system_table_mods archive_cleanup_command archive_mode bonjour bonjour_name cluster_name
    config_file data_directory data_sync_retry event_source external_pid_file hba_file ident_file
    jit_provider log_destination log_directory log_file_mode log_filename log_rotation_age log_rotation_size
    log_truncate_on_rotation logging_collector pg_failover_slots.primary_dsn primary_conninfo
    primary_slot_name promote_trigger_file recovery_end_command recovery_min_apply_delay recovery_target
    recovery_target_action recovery_target_inclusive recovery_target_lsn recovery_target_name
    recovery_target_time recovery_target_timeline recovery_target_xid restore_command
    shared_preload_libraries ssl_crl_file ssl_dh_params_file ssl_ecdh_curve ssl_passphrase_command
    ssl_passphrase_command_supports_reload ssl_prefer_server_ciphers stats_temp_directory
    synchronous_standby_names syslog_facility syslog_ident syslog_sequence_numbers syslog_split_messages
    temp_tablespaces unix_socket_group unix_socket_permissions
"""
FIXED = frozenset((*_FIXED.split(), *MANDATORY))
FIXED_SINCE_1_27 = FIXED | {"pg_failover_slots.standby_slot_names", "synchronized_standby_slots"}

# Each is preloaded as soon as one of its settings is given.
MANAGED_LIBRARIES = ("pgaudit", "pg_stat_statements", "auto_explain", "pg_failover_slots")


_NUMBER = r"[-+]?(?:0x[0-9a-fA-F]+|[\d.]+(?:[eE][-+]?\d+)?)"
# PostgreSQL names its own parameters by what they hold. An extension's have a dot, and may hold anything.
_FORMS = (
    (r"[a-z_]+_(?:mem|buffers|size)", rf"{_NUMBER} *(?:B|kB|MB|GB|TB)?"),
    (r"[a-z_]+_(?:timeout|delay|naptime)", rf"{_NUMBER} *(?:us|ms|s|min|h|d)?"),
    (r"max_[a-z_]+|[a-z_]+_(?:cost|factor|workers|threshold)", rf"{_NUMBER} *[A-Za-z]{{0,3}}"),
    (r"enable_[a-z_]+", r"(?i:on|off?|t(?:r(?:ue?)?)?|f(?:a(?:l(?:se?)?)?)?|y(?:es?)?|no?|0|1)"),
)


def ill_formed(parameters: Mapping[str, str]) -> list[str]:
    """Those whose value is not of the form that the name calls for."""
    return [
        name
        for name, value in parameters.items()
        if (form := next((form for names, form in _FORMS if re.fullmatch(names, name)), None))
        and not re.fullmatch(form, value.strip())
    ]


_SECONDS_IN = {"": 1, "s": 1, "min": 60, "h": 3600, "d": 86400}


def archive_timeout(parameters: Mapping[str, str]) -> timedelta | None:
    """How long a write may stay in a WAL file that is not finished. None: for ever, or it cannot be read."""
    value = parameters.get("archive_timeout", DEFAULTS["archive_timeout"]).strip()
    match = re.fullmatch(r"([1-9][0-9]{0,4}) *(|s|min|h|d)", value)
    return timedelta(seconds=int(match[1]) * _SECONDS_IN[match[2]]) if match else None
