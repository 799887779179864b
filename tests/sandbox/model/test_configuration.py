"""The model writes and hashes custom.conf as the real instance managers do."""

import json
from pathlib import Path

import pytest
import yaml

from cnpg_unstick.sandbox.model import ClusterView, Shape, World, configuration
from cnpg_unstick.sandbox.model.environment import ZONE_LABEL
from cnpg_unstick.sandbox.model.releases import release

RECORDINGS = Path(__file__).parents[2] / "data" / "recordings"
# A pod in mid-failover, whose file trails a status that flaps.
UNSETTLED = "primary-deleted-by-hand"
SETTLED_PODS = [path for path in sorted(RECORDINGS.glob("*/*.status.json")) if path.parent.name != UNSETTLED]

A, B, C, D = "1.26.1", "1.27.0", "1.27.1", "1.28.3"
ASYNCHRONOUS_HASH = "3c5cadaab49f5749eacb236488a33c06741777183627ea8a7df5794a1b2daf20"
SYNCHRONOUS_HASH = "a71b70b58216fd464a91bacbad1e95afff05e05b3bf2dba87c4541cde2226108"
SYNCHRONOUS_HASH_OF_B = "e2fee2b424662e7561a5e7c17a52694fa917990f25dfb6a0976b1e4b0502f280"


def hash_of(shape, version):
    return World(version).create_cluster(shape=shape).primary.reported_hash


def settings_of(cluster, pod="pg-1"):
    lines = ClusterView(cluster).custom_conf(pod).splitlines()
    return {key: value[1:-1] for key, _, value in (line.partition(" = ") for line in lines)}


def synchronous(**stanza):
    return Shape(synchronous="required", spec_patch={"postgresql": {"synchronous": stanza}})


@pytest.mark.parametrize("path", SETTLED_PODS, ids=lambda path: f"{path.parent.name}/{path.name[:4]}")
def test_it_reproduces_the_file_and_hash_of_every_recorded_pod(path):
    report = json.loads(path.read_text())
    objects = yaml.load(
        (path.parent / "objects.yaml").read_text(), getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    )
    cluster = next(each for each in objects["items"] if each["kind"] == "Cluster")

    built = configuration.build(cluster, release(report["instanceManagerVersion"]))

    assert built.sha256 == report["loadedConfigurationHash"]
    recorded = path.with_name(path.name.replace("status.json", "custom.conf")).read_text()
    assert built.text == recorded


@pytest.mark.parametrize("version", [A, B, C, D])
def test_it_reproduces_the_known_vectors(version):
    assert hash_of(Shape(synchronous="none"), version) == ASYNCHRONOUS_HASH
    assert hash_of(Shape(), version) == (SYNCHRONOUS_HASH_OF_B if version == B else SYNCHRONOUS_HASH)


@pytest.mark.parametrize(
    ("trigger", "groups"),
    [
        ({"synchronous": "legacy"}, [[A, C, D], [B]]),
        ({"synchronous": "required"}, [[A, C, D], [B]]),
        ({"synchronous": "preferred"}, [[A, C, D], [B]]),
        ({"parameters": {"cnpg.team": "shop"}}, [[A, B], [C, D]]),
        ({"spec_patch": {"postgresql": {"extensions": [{"name": "vector"}]}}}, [[A], [B, C, D]]),
        ({"parameters": {"log_line_prefix": "%m\t"}}, [[A, B, C], [D]]),
    ],
)
def test_each_trigger_divides_the_families_its_own_way(trigger, groups):
    shape = Shape(**{"synchronous": "none", **trigger})
    by_hash = {}
    for version in (A, B, C, D):
        by_hash.setdefault(hash_of(shape, version), []).append(version)
    assert list(by_hash.values()) == groups


@pytest.mark.parametrize("version", ["1.24.3", "1.25.1"])
def test_the_oldest_managers_report_no_hash(version):
    assert hash_of(Shape(), version) == ""


@pytest.mark.parametrize(
    ("shape", "names"),
    [
        (Shape(), 'ANY 1 ("pg-2")'),
        (Shape(number=2), 'ANY 1 ("pg-2")'),
        (Shape(synchronous="preferred", number=2), 'ANY 1 ("pg-2")'),
        (Shape(synchronous="required", number=2), 'ANY 2 ("pg-2","pg-3","pg-1")'),
        (
            synchronous(method="first", maxStandbyNamesFromCluster=1, standbyNamesPost=["dr"]),
            'FIRST 1 ("pg-2","dr")',
        ),
        (synchronous(maxStandbyNamesFromCluster=0), 'ANY 1 ("pg-placeholder")'),
    ],
)
def test_the_synchronous_list_follows_a_standby_that_is_away(shape, names):
    world = World()
    cluster = world.create_cluster(shape=shape)
    cluster.crash("pg-3", down_for=60)
    world.run(10)
    assert settings_of(cluster)["synchronous_standby_names"] == names


def test_the_election_constraint_leaves_out_standbys_in_the_zone_of_the_primary():
    constraint = {"enabled": True, "nodeLabelsAntiAffinity": [ZONE_LABEL]}
    shape = Shape(instances=4, spec_patch={"postgresql": {"syncReplicaElectionConstraint": constraint}})
    cluster = World().create_cluster(shape=shape)
    assert settings_of(cluster)["synchronous_standby_names"] == 'ANY 1 ("pg-2","pg-3")'


def test_managed_extensions_are_loaded_and_told_of_the_standby_slots():
    shape = Shape(
        parameters={"pg_failover_slots.drop_extra_slots": "on", "pg_stat_statements.track": "all"},
        spec_patch={
            "postgresql": {"shared_preload_libraries": ["timescaledb"]},
            "replicationSlots": {"highAvailability": {"synchronizeLogicalDecoding": True}},
        },
    )
    settings = settings_of(World(B).create_cluster(shape=shape))
    assert settings["shared_preload_libraries"] == "timescaledb,pg_stat_statements,pg_failover_slots"
    assert settings["pg_failover_slots.standby_slot_names"] == "_cnpg_pg_2,_cnpg_pg_3"


def test_a_plugin_edits_the_settings_of_new_managers_only():
    world = World(B)
    cluster = world.create_cluster(upgraded_from=A)
    cluster.set_plugin_settings({"work_mem": "64MB"})
    world.run(5)
    assert [settings_of(cluster, pod).get("work_mem") for pod in cluster.instances] == [None, None, "64MB"]


def test_pods_of_one_version_disagree_for_a_moment_after_a_change():
    world = World()
    cluster = world.create_cluster()
    cluster.set_parameter("work_mem", "8MB")
    world.run_until(lambda: cluster.split, within=5)
    world.run_until(lambda: not cluster.split, within=5)
