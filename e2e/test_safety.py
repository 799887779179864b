"""What makes a repair by hand go wrong is avoided, or refused."""

import pytest

from e2e.harness.database import Database
from e2e.harness.faults import ARCHIVING_FAILS
from e2e.harness.fleet import Fleet
from e2e.harness.repair import Repair
from e2e.harness.shapes import SETTING_ADDED, synchronous
from e2e.harness.waiting import eventually, unchanging

pytestmark = pytest.mark.parametrize("upgrade", [SETTING_ADDED], ids=str)


def assert_refused_by(guard: str, database: Database) -> None:
    database.opt_in("switchover")
    database.await_condition("Repairing", "False", "Blocked", saying=guard)
    unchanging("a refused repair", database.history.product_steps, 15)
    assert database.history.product_steps() == []
    database.opt_in("none")


@pytest.mark.parametrize(
    "limit",
    [
        pytest.param("500", id="raised", marks=pytest.mark.cluster(synchronous("raised"))),
        pytest.param("300", id="lowered", marks=pytest.mark.cluster(synchronous("lowered"))),
    ],
)
def test_a_limit_changed_in_mid_stall_leaves_no_standby_paused(
    database: Database, repair: Repair, limit: str
) -> None:
    def a_standby_lags_the_change() -> bool:
        return any(each["pendingRestart"] or each["replayPaused"] for each in database.statuses().values())

    database.edit(postgresql={"parameters": {"max_connections": limit}})
    eventually("a pending restart or paused replay", a_standby_lags_the_change)

    database.opt_in("switchover")
    repair.finish()

    for pod in database.pods():
        assert database.sql("SHOW max_connections", on=pod) == [limit]


@pytest.mark.cluster(synchronous("refused"))
def test_a_logical_slot_that_would_be_lost_refuses_the_repair(database: Database) -> None:
    database.sql("SELECT pg_create_logical_replication_slot('orders', 'pgoutput')")
    assert_refused_by("no-logical-slots", database)
    database.sql("SELECT pg_drop_replication_slot('orders')")


@pytest.mark.cluster(synchronous("refused"))
def test_failing_archiving_refuses_the_repair(database: Database) -> None:
    ARCHIVING_FAILS.cause(database)
    assert_refused_by("archiving-works", database)


@pytest.mark.cluster(synchronous("handback", primaryUpdateMethod="restart"))
def test_the_gate_stays_shut_where_the_operator_would_then_delete_the_primary(
    database: Database, fleet: Fleet
) -> None:
    # 1.27.1 hashes as 1.26.1 did, so replacing the one 1.27.0 standby would open the gate.
    fleet.operator.install("1.27.1")

    assert_refused_by("handback-safe", database)
    assert database.is_split()
