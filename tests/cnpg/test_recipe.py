import pytest

from cnpg_unstick.cnpg.diff import differences
from cnpg_unstick.cnpg.recipe import parse_custom_conf, rebuild
from cnpg_unstick.cnpg.releases import RELEASES, parse_version
from cnpg_unstick.sources.cluster import read_cluster

PODS = ["pg-1", "pg-2", "pg-3"]


def file_of(version, *, status=None, annotations=None, postgresql=None, **spec):
    body = {
        "metadata": {"name": "pg", "annotations": annotations},
        "spec": {"instances": 3, "imageName": "postgresql:17.5", "postgresql": postgresql, **spec},
        "status": {
            "currentPrimary": "pg-1",
            "instanceNames": PODS,
            "instancesStatus": {"healthy": PODS},
            **(status or {}),
        },
    }
    return rebuild(read_cluster(body), RELEASES[parse_version(version)])


def standbys(version="1.27.0", healthy=PODS, status=None, **spec):
    by_health = {"healthy": healthy, "failed": sorted(set(PODS) - set(healthy))}
    file = file_of(version, status={"instancesStatus": by_health, **(status or {})}, **spec)
    return file.settings.get("synchronous_standby_names")


@pytest.mark.parametrize(
    ("versions", "sync", "digest"),
    [
        (
            "1.26.1 1.27.0 1.27.1 1.30.0",
            0,
            "3c5cadaab49f5749eacb236488a33c06741777183627ea8a7df5794a1b2daf20",
        ),
        ("1.26.1 1.27.1 1.30.0", 1, "a71b70b58216fd464a91bacbad1e95afff05e05b3bf2dba87c4541cde2226108"),
        ("1.27.0", 1, "e2fee2b424662e7561a5e7c17a52694fa917990f25dfb6a0976b1e4b0502f280"),
    ],
)
def test_the_known_hashes_come_out(versions, sync, digest):
    assert {file_of(version, maxSyncReplicas=sync).hash for version in versions.split()} == {digest}


def test_a_manager_that_reports_no_hash_has_no_rebuilt_one():
    assert file_of("1.25.1") is None


def zones(*of_pods):
    instances = {pod: {"zone": zone} for pod, zone in zip(PODS, of_pods, strict=False)}
    return {
        "minSyncReplicas": 1,
        "maxSyncReplicas": 2,
        "postgresql": {"syncReplicaElectionConstraint": {"enabled": True}},
        "status": {"topology": {"successfullyExtracted": bool(of_pods), "instances": instances}},
    }


def sync(**stanza):
    return {"postgresql": {"synchronous": {"method": "any", "number": 1, **stanza}}}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"minSyncReplicas": 1, "maxSyncReplicas": 2}, 'ANY 2 ("pg-2","pg-3")'),
        ({"minSyncReplicas": 1, "maxSyncReplicas": 2, "healthy": ["pg-1", "pg-3"]}, 'ANY 1 ("pg-3")'),
        ({"minSyncReplicas": 0, "maxSyncReplicas": 2, "healthy": ["pg-1", "pg-3"]}, None),
        ({"minSyncReplicas": 1, "maxSyncReplicas": 1, "healthy": ["pg-1"]}, None),
        (zones("a", "a", "b"), 'ANY 1 ("pg-3")'),
        (zones("a", "a", "a"), None),
        (zones("a", "b"), 'ANY 1 ("pg-2")'),
        (zones(), 'ANY 2 ("pg-2","pg-3")'),
        (sync(), 'ANY 1 ("pg-2","pg-3","pg-1")'),
        ({**sync(), "healthy": ["pg-1", "pg-3"]}, 'ANY 1 ("pg-3","pg-2","pg-1")'),
        (
            sync(maxStandbyNamesFromCluster=1, standbyNamesPre=["a"], standbyNamesPost=['b"']),
            'ANY 1 ("a","pg-2","b""")',
        ),
        (sync(maxStandbyNamesFromCluster=0), 'ANY 1 ("pg-placeholder")'),
        (
            {**sync(method="first", number=2, dataDurability="preferred"), "healthy": PODS[:2]},
            'FIRST 1 ("pg-2")',
        ),
        ({**sync(dataDurability="preferred"), "healthy": ["pg-1"]}, None),
        ({**sync(dataDurability="preferred"), "version": "1.24.4"}, 'ANY 1 ("pg-2","pg-3","pg-1")'),
    ],
)
def test_the_standby_list_follows_the_spec_and_the_status(given, expected):
    assert standbys(**given) == expected


def test_managed_extensions_are_preloaded_after_the_users_own_libraries():
    parameters = {
        "pg_failover_slots.drop_extra_slots": "on",
        "pg_stat_statements.max": "1",
        "pgaudit.log": "ddl",
    }
    file = file_of(
        "1.26.1", postgresql={"parameters": parameters, "shared_preload_libraries": ["cron", "pgaudit"]}
    )
    assert file.settings["shared_preload_libraries"] == "cron,pgaudit,pg_stat_statements,pg_failover_slots"


def test_slot_names_are_the_users_until_1_27_and_the_operators_from_then_on():
    given = {
        "postgresql": {
            "parameters": {"pg_failover_slots.standby_slot_names": "mine", "sync_replication_slots": "on"}
        },
        "replicationSlots": {"highAvailability": {"synchronizeLogicalDecoding": True}},
    }
    old, new = file_of("1.26.1", **given).settings, file_of("1.27.0", **given).settings
    assert (old["pg_failover_slots.standby_slot_names"], old.get("synchronized_standby_slots")) == (
        "mine",
        None,
    )
    assert (
        new["pg_failover_slots.standby_slot_names"]
        == new["synchronized_standby_slots"]
        == "_cnpg_pg_2,_cnpg_pg_3"
    )


def test_extension_paths_appear_from_1_27():
    extensions = [{"name": "gis", "dynamic_library_path": ["a", "/b/"]}]
    postgresql = {"extensions": extensions, "parameters": {"dynamic_library_path": "/mine"}}
    settings = file_of("1.27.1", postgresql=postgresql).settings
    assert settings["extension_control_path"] == "$system:/extensions/gis/share"
    assert settings["dynamic_library_path"] == "$libdir:/extensions/gis/a:/extensions/gis/b:/mine"
    assert "extension_control_path" not in file_of("1.26.1", postgresql=postgresql).settings


def test_a_replica_cluster_tablespaces_and_fixed_settings_are_covered():
    settings = file_of(
        "1.26.1",
        replica={"primary": "other", "minApplyDelay": "1h30m0.5s"},
        tablespaces=[{"name": "b", "temporary": True}, {"name": "c"}, {"name": "a", "temporary": True}],
        postgresql={"enableAlterSystem": True, "parameters": {"log_filename": "mine", "port": "1"}},
    ).settings
    names = (
        "archive_mode",
        "recovery_min_apply_delay",
        "temp_tablespaces",
        "allow_alter_system",
        "log_filename",
        "port",
    )
    assert [settings[name] for name in names] == ["always", "5400s", "a,b", "on", "postgres", "5432"]
    assert (
        file_of("1.26.1", annotations={"cnpg.io/skipWalArchiving": "enabled"}).settings["archive_mode"]
        == "off"
    )


def test_custom_conf_is_read_with_its_quotes_and_line_breaks():
    text = "a = 'it''s'\nb = 'two\nlines'\nc = ''\ncnpg.config_sha256 = 'abc'"
    assert parse_custom_conf(text) == {"a": "it's", "b": "two\nlines", "c": ""}


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("app.jwt", "s3cret"),
        ("app.pin", "1234"),
        ("primary_conninfo", "password=s3cret"),
        ("ssl_passphrase_command", "s3cret"),
        ("pgaudit.api_key", "s3cret"),
        ("log_line_prefix", "postgres://u:s3cret@h"),
    ],
)
def test_a_value_that_may_be_secret_is_hidden_but_still_shows_who_agrees(setting, value):
    [difference] = differences(
        {"a": {setting: value}, "b": {setting: value + "2"}, "c": {setting: value}, "d": {}}
    )
    assert difference.values == {
        "a": "(hidden value 1)",
        "b": "(hidden value 2)",
        "c": "(hidden value 1)",
        "d": None,
    }


def test_an_ordinary_value_is_shown_and_an_equal_one_left_out():
    files = {"a": {"work_mem": "4MB", "port": "5432"}, "b": {"work_mem": "8MB", "port": "5432"}}
    assert [(d.setting, d.values) for d in differences(files)] == [("work_mem", {"a": "4MB", "b": "8MB"})]
