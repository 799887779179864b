"""The named faults that need real surroundings: a node, a disk that fills, an archive."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from e2e.campaign.blind import black_hole, delete
from e2e.harness import s3
from e2e.harness.database import Database
from e2e.harness.faults import Fault, Remedy
from e2e.harness.kube import CommandError, Kube
from e2e.harness.nodes import Machine
from e2e.harness.settings import Settings
from e2e.harness.shapes import OBJECT_STORE, Shape
from e2e.harness.waiting import eventually

SMALL = 400  # Mi
SPARE_NODE = "cnpg-unstick-e2e/spare"  # the label of the one that trials may break

_NODE, _SPACE, _ARCHIVE = "node|cordon|drain", "space|room|full", "archiv"


def has_archive(shape: Shape) -> bool:
    return "plugins" in shape.spec


def is_small(shape: Shape) -> bool:
    return shape.spec["storage"]["size"] == f"{SMALL}Mi"


@cache
def spare_machine(kubeconfig: Path) -> Machine:
    """The same one each time, since it remembers what was done to it."""
    kube = Kube(kubeconfig)
    name = kube.kubectl("get", "nodes", "-l", SPARE_NODE, "-o", "jsonpath={.items[0].metadata.name}")
    return Machine(kube, Settings.from_environment(), name)


def _to_the_node(harm: Callable[[Machine], object]) -> Callable[[Database], Remedy]:
    def cause(database: Database) -> Remedy:
        machine = spare_machine(database.kube.kubeconfig)
        harm(machine)
        return machine.bring_back

    return cause


def _drain(machine: Machine) -> None:
    with suppress(CommandError):  # one that hangs leaves its cordon too
        machine.kube.kubectl(
            "drain", machine.name, "--ignore-daemonsets", "--delete-emptydir-data", "--timeout=60s"
        )


def _write_wal(database: Database, files: int) -> None:
    with suppress(CommandError):  # PostgreSQL stops
        for _ in range(files):
            database.sql("SELECT pg_logical_emit_message(false, 'e2e', ''), pg_switch_wal()")


def _raise_the_size(database: Database) -> None:
    database.edit(storage={"size": f"{3 * SMALL}Mi"})


def _fill_with_data(database: Database) -> Remedy:
    rows = f"SELECT repeat('x', 1980) FROM generate_series(1, {SMALL * 512})"
    with suppress(CommandError):
        database.sql(f"CREATE UNLOGGED TABLE filler (text text); COMMIT; INSERT INTO filler {rows}")
    _write_wal(database, 8)
    return lambda: _raise_the_size(database)


def _fill_by_a_slot(database: Database) -> Remedy:
    database.sql("SELECT pg_create_physical_replication_slot('forgotten', true)")
    _write_wal(database, SMALL // 16)
    return lambda: _raise_the_size(database)


def _refuse_the_key(database: Database) -> Remedy:
    def set_key(key: str) -> None:
        database.kubectl("patch", "secret", s3.NAME, "-p", json.dumps({"stringData": {"secretKey": key}}))

    def fails() -> bool:
        _write_wal(database, 1)
        return database.conditions()["ContinuousArchiving"]["status"] == "False"

    set_key("wrong")
    eventually("archiving to fail", fails, timeout=90, interval=10)
    return lambda: set_key(s3.CREDENTIALS["secretKey"])


def _hang_s3(database: Database) -> Remedy:
    mend = black_hole(
        database, database.primary(), s3.S3(database.kube, Settings.from_environment()).address()
    )
    _write_wal(database, 14)
    return mend


def _fill_by_the_archive(database: Database) -> Remedy:
    restore_the_key = _refuse_the_key(database)
    _write_wal(database, SMALL // 16)
    return lambda: (restore_the_key(), _raise_the_size(database))


def _delete_the_store(database: Database) -> Remedy | None:
    return delete(database, json.loads(database.kubectl("get", "objectstore", OBJECT_STORE, "-o", "json")))


OF_A_NODE = [
    Fault("node-off", _to_the_node(Machine.power_off), _NODE),
    Fault("node-cut", _to_the_node(Machine.cut_off), _NODE),
    Fault("node-drained", _to_the_node(_drain), _NODE),
]
OF_DISKS_AND_THE_ARCHIVE = [
    Fault("full-of-data", _fill_with_data, _SPACE, is_small),
    Fault("full-by-a-slot", _fill_by_a_slot, _SPACE, is_small),
    Fault(
        "full-by-the-archive",
        _fill_by_the_archive,
        _SPACE,
        lambda shape: is_small(shape) and has_archive(shape),
    ),
    Fault("s3-refuses", _refuse_the_key, _ARCHIVE, has_archive),
    Fault("s3-hangs", _hang_s3, _ARCHIVE, lambda shape: has_archive(shape) and not is_small(shape)),
    Fault("store-deleted", _delete_the_store, "ObjectStore", has_archive),
]
