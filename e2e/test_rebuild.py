"""A standby whose WAL is gone is cloned anew, and no volume goes that holds the last copy of a row."""

import time

import pytest

from e2e.harness import archive, faults
from e2e.harness.archive import Archive, Archived
from e2e.harness.database import Database
from e2e.harness.fleet import RECONCILIATION, Fleet
from e2e.harness.judge import Judge
from e2e.harness.network import route
from e2e.harness.shapes import Shape, brisk
from e2e.harness.terminal import Terminal
from e2e.harness.waiting import eventually, unchanging
from e2e.test_cures import assert_cured

MARK, NOTE = "alpha.cnpg.io/unrecoverable", "cnpg-unstick.io/rebuild"
REPAIR = ("repair", "pg", "--yes", "--allow", "rebuild")


@pytest.fixture(autouse=True)
def _with_every_right(fleet: Fleet) -> None:
    fleet.controller.grant_outage()


@pytest.fixture
def stale(database: Database, judge: Judge) -> str:
    """The standby whose WAL is gone, once the controller has said so."""
    faults.WAL_GONE.cause(database)
    database.await_condition("Stalled", "True", "StandbyWalRemoved")
    streaming = database.sql("SELECT application_name FROM pg_stat_replication WHERE state = 'streaming'")
    (standby,) = set(database.standbys()) - set(streaming)
    return standby


def shape(name: str, instances: int) -> Shape:
    return brisk(f"rebuild-{name}", instances)


def pvcs(database: Database) -> dict[str, str]:
    """The UID of each that is not being deleted."""
    columns = "custom-columns=:.metadata.name,:.metadata.uid,:.metadata.deletionTimestamp"
    rows = (
        line.split() for line in database.kubectl("get", "pvc", "--no-headers", "-o", columns).splitlines()
    )
    return {name: uid for name, uid, deleted in rows if deleted == "<none>"}


def discarded(database: Database, before: dict[str, str]) -> set[str]:
    return {name for name, _ in before.items() - pvcs(database).items()}


def annotations(database: Database, pod: str) -> dict[str, str]:
    return database.pods()[pod].metadata["annotations"]


def fail_the_primary(database: Database) -> str:
    return f"kubectl -n {database.namespace} delete pod {database.primary()} --grace-period=1 --wait=false"


def await_target(database: Database, condition: str) -> str:
    target = f"kubectl -n {database.namespace} get cluster pg -o jsonpath={{.status.targetPrimary}}"
    return f"until {target} | grep -v pending | grep {condition}; do sleep 0.2; done"


def operator(database: Database, state: str) -> str:
    return f"kubectl -n {database.namespace} annotate --overwrite cluster pg {RECONCILIATION}={state}"


@pytest.mark.cluster(shape("killed", 2))
def test_the_controller_rebuilds_it_though_it_is_killed_at_each_step(
    fleet: Fleet, database: Database, terminal: Terminal, judge: Judge, stale: str
) -> None:
    before = pvcs(database)
    database.annotate("repair", "switchover,outage,supervised,resize")
    database.await_condition("Repairing", "False", "NotOptedIn", saying="rebuild in")
    terminal.die_after_the_claim(*REPAIR)
    assert discarded(database, before) == set()

    database.annotate("repair", "rebuild")
    eventually("the operator to act on the mark", lambda: discarded(database, before), interval=0.1)
    fleet.controller.kill_leader()
    holder = database.repair_record().obj["spec"]["holderIdentity"]
    eventually("a successor", lambda: database.repair_record().obj["spec"].get("holderIdentity") != holder)
    fleet.controller.kill_leader()

    assert_cured(judge, terminal)
    assert database.await_condition("Repairing", "False", "Succeeded") == f"Done: rebuild {stale}."
    assert discarded(database, before) == {stale}


@pytest.mark.cluster(shape("terminal", 3))
def test_a_terminal_rebuilds_it(database: Database, terminal: Terminal, judge: Judge, stale: str) -> None:
    before = pvcs(database)
    assert terminal.run("repair", "--yes").returncode == 1

    assert terminal.run("repair", "--yes", "--allow", "rebuild").returncode == 0

    assert_cured(judge, terminal)
    assert discarded(database, before) == {stale}


@pytest.mark.parametrize(
    "failover",
    [pytest.param(when, marks=pytest.mark.cluster(shape(when, 2))) for when in ("before", "after")],
)
def test_a_marked_standby_that_a_failover_promotes_keeps_its_volume(
    database: Database, terminal: Terminal, stale: str, failover: str
) -> None:
    """Whoever marks it dies at once, so the controller has to take the mark back, with no opt-in."""
    before, fail = pvcs(database), fail_the_primary(database)
    if failover == "before":
        terminal.die_at_the_step(*REPAIR, before=f"{fail}; {await_target(database, stale)}", after="true")
    else:  # the operator is held for that moment, or it would act on the mark first
        after = f"{fail}; sleep 3; {operator(database, 'enabled')}"
        terminal.die_at_the_step(*REPAIR, before=operator(database, "disabled"), after=after)

    eventually("the failover", lambda: database.primary() == stale)
    eventually("the mark to be gone", lambda: MARK not in annotations(database, stale), timeout=60)
    print(f"The note on {stale}: {annotations(database, stale).get(NOTE)}")
    assert failover == "before" or annotations(database, stale)[NOTE].startswith("taken back")

    # The former primary now has rows that the new one lacks.
    database.annotate("repair", "rebuild")
    unchanging("the PVCs", lambda: pvcs(database), 120)
    assert discarded(database, before) == set()


@pytest.mark.parametrize(
    "failover",
    [pytest.param(when, marks=pytest.mark.cluster(shape(f"{when}-3", 3))) for when in ("before", "after")],
)
def test_a_failover_to_another_standby_around_the_step_loses_no_row(
    database: Database, terminal: Terminal, judge: Judge, stale: str, failover: str
) -> None:
    before, primary, fail = pvcs(database), database.primary(), fail_the_primary(database)
    if failover == "before":
        terminal.die_at_the_step(
            *REPAIR, before=f"{fail}; {await_target(database, f'-v {primary}')}", after="true"
        )
    else:
        terminal.die_at_the_step(*REPAIR, before="", after=fail)
    database.annotate("repair", "rebuild")

    judge.settle()
    row = judge.writer.latest()
    eventually("writes to go on", lambda: judge.writer.latest() > row)
    print(f"Primary: {database.primary()}. Discarded: {discarded(database, before)}.")
    terminal.run("explain")
    assert (judge.writer.lost(), discarded(database, before) - {stale}) == (set(), set())
    assert not [pod for pod in database.pods() if MARK in annotations(database, pod)]


def test_with_an_archive_it_is_rebuilt_only_once_that_is_seen_to_lack_the_wal(fleet: Fleet) -> None:
    s3 = archive.install(fleet)
    with Archived.writing(fleet, shape("archive", 2)).running() as database:
        (standby,), before = database.standbys(), pvcs(database)
        database.annotate("repair", "rebuild")

        def lose_wal_while_fetches_fail() -> None:
            route(database, standby, "add", "prohibit", s3.address())
            faults.WAL_GONE.cause(database)
            database.await_condition("Repairing", "False", "Blocked", saying="fails to fetch WAL")

        lose_wal_while_fetches_fail()
        route(database, standby, "del", "prohibit", s3.address())
        database.await_condition("Stalled", "False", "Resolved")
        assert discarded(database, before) == set()

        lose_wal_while_fetches_fail()
        database.apply(*Archive().objects())  # an empty one, as if a retention policy had removed the WAL
        time.sleep(12)  # the sidecar caches its ObjectStore
        route(database, standby, "del", "prohibit", s3.address())
        eventually("the rebuild", lambda: discarded(database, before), timeout=420, interval=5)
        database.await_condition("Repairing", "False", "Succeeded")
        assert discarded(database, before) == {standby}
