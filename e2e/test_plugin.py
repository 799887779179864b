"""Without its ObjectStore, the Barman Cloud plugin stops the operator short of creating any pod."""

from dataclasses import replace

import pytest

from e2e.harness.barman import object_store
from e2e.harness.database import Database
from e2e.harness.history import Permission
from e2e.harness.repair import Repair
from e2e.harness.shapes import OBJECT_STORE, SETTING_ADDED, pair, synchronous
from e2e.harness.terminal import Terminal
from e2e.harness.waiting import unchanging


def assert_refused_without_the_store(database: Database, terminal: Terminal, permission: Permission) -> None:
    """By the controller and at a terminal. It leaves the store deleted and the Cluster opted in."""
    named = f"ObjectStore {OBJECT_STORE}"
    database.kube.kubectl("delete", "objectstore", OBJECT_STORE, "-n", database.namespace)
    database.opt_in(permission)

    database.await_condition("Repairing", "False", "Blocked", saying=named)
    refusals = {each["guard"]: each["message"] for each in terminal.explain()["blockedBy"]}
    assert named in refusals["operator-would-recreate"]
    assert terminal.run("repair", "--yes").returncode != 0
    unchanging("a refused repair", database.history.product_steps, 15)
    assert database.history.product_steps() == []


@pytest.mark.parametrize("upgrade", [SETTING_ADDED], ids=str)
@pytest.mark.cluster(replace(synchronous("store-split"), barman=True))
def test_a_split_is_repaired_only_once_the_object_store_is_back(
    database: Database, terminal: Terminal, repair: Repair
) -> None:
    database.await_condition("Stalled", "True", "ConfigurationSplit")
    assert_refused_without_the_store(database, terminal, "switchover")

    database.kube.apply(object_store(database.namespace))
    outcome = repair.finish()

    assert outcome.steps == repair.smallest_plan("evict")
    assert len(outcome.writes.pauses) == 1


@pytest.mark.cluster(replace(pair("store-stranded"), barman=True))
def test_a_stranded_standby_is_replaced_only_once_the_object_store_is_back(
    database: Database, terminal: Terminal, repair: Repair
) -> None:
    (standby,) = database.standbys()
    database.edit(imageName="localhost/no-such-image:15.99")
    database.await_condition("Stalled", "True", "PodNeverReady")
    database.edit(imageName=database.image)
    database.await_condition("Stalled", "True", "OutdatedPodBroken")
    assert_refused_without_the_store(database, terminal, "replicas")

    database.kube.apply(object_store(database.namespace))
    outcome = repair.finish()

    assert outcome.steps == [("evict", standby)]
    assert outcome.writes.pauses == ()
