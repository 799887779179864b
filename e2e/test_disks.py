"""A volume fills. It is a risk first and then a stall, and doing what `explain` prints cures each and loses no row."""

from collections.abc import Iterator

import pytest

from e2e.harness.database import Database
from e2e.harness.fleet import Fleet
from e2e.harness.kube import CommandError, Object
from e2e.harness.settings import Settings
from e2e.harness.shapes import NO_UPGRADE, brisk
from e2e.harness.waiting import eventually
from e2e.owner import Site, words_of
from e2e.test_cures import follow
from e2e.test_no_harm import fill_the_disk

SIZED = Settings.from_environment().sized_class
MI = 2**20
SIZE = 600
DATA = "SELECT sum(pg_database_size(oid)) FROM pg_database WHERE datallowconn"
# So that WAL takes little room, unless something holds it.
LITTLE_WAL = {"wal_keep_size": "0", "min_wal_size": "32MB", "max_wal_size": "48MB"}

pytestmark = pytest.mark.skipif(
    not SIZED, reason="E2E_SIZED_CLASS names no class whose volumes fill and grow"
)


@pytest.fixture
def site(fleet: Fleet, request: pytest.FixtureRequest) -> Iterator[Site]:
    fleet.clear()
    fleet.operator.install(NO_UPGRADE.new)
    fleet.controller.deploy()
    storage = {"size": f"{SIZE}Mi", "storageClass": SIZED}
    database = fleet.launch(brisk(*request.param, storage=storage, postgresql={"parameters": LITTLE_WAL}))
    yield Site.of(database)
    fleet.discard(database)


def cluster(name: str, instances: int) -> pytest.MarkDecorator:
    return pytest.mark.parametrize("site", [(f"disk-{name}", instances)], ids=[name], indirect=True)


def share_used(database: Database) -> float:
    df = ("df", "--output=used", "--block-size=1", "/var/lib/postgresql/data")
    used = database.kubectl("exec", database.primary(), "-c", "postgres", "--", *df).split()[-1]
    return int(used) / (SIZE * MI)


def add_rows(database: Database, mebibytes: int, *, logged: bool = True) -> None:
    """The pages of an insert that fails stay: its table is older, and is never vacuumed."""
    table = "TABLE" if logged else "UNLOGGED TABLE"
    database.sql(f"CREATE {table} IF NOT EXISTS ballast (filler text) WITH (autovacuum_enabled = false)")
    database.sql(f"INSERT INTO ballast SELECT repeat('x', 1980) FROM generate_series(1, {mebibytes * 512})")


def add_wal(database: Database, files: int) -> None:
    for _ in range(files):
        database.sql("SELECT pg_logical_emit_message(true, 'e2e', ''), pg_switch_wal()")


def forget_a_slot(database: Database) -> None:
    database.sql("SELECT pg_create_logical_replication_slot('forgotten', 'pgoutput')")


def write_wal_until_it_stops(database: Database) -> None:
    with pytest.raises(CommandError):
        add_wal(database, SIZE // 16)
    eventually("the operator to stop", lambda: database.phase() == "Not enough disk space")


def storage_check(verdict: Object) -> Object:
    return next(check for check in verdict["checks"] if check["name"] == "storage")


def await_risks(site: Site, *reasons: str) -> Object:
    """In `explain`. An instance keeps its metrics for half a minute."""

    def reached() -> Object | None:
        verdict = site.terminal.explain()
        found = tuple(each["reason"] for each in verdict["findings"])
        wanted = ("Healthy", reasons, "fail" if reasons else "pass")
        return verdict if (verdict["state"], found, storage_check(verdict)["result"]) == wanted else None

    return eventually(f"the risks {reasons}", reached, interval=10)


def raise_the_size(site: Site, verdict: Object) -> None:
    assert "Raise spec.storage.size" in verdict["nextStep"]
    site.paste_commands(verdict)
    site.database.edit(storage={"size": f"{2 * SIZE}Mi"})


@cluster("nearly-full", 2)
def test_data_that_nearly_fills_a_volume_is_a_risk_until_that_has_grown(site: Site) -> None:
    database = site.database
    await_risks(site)
    while (lacking := 0.77 * SIZE - int(database.sql(DATA)[0]) / MI) > 0:  # WAL adds about an eighth
        add_rows(database, min(int(lacking) + 1, 10))

    verdict = await_risks(site, "VolumeNearlyFull")
    print(f"df has {share_used(database):.0%}. {storage_check(verdict)['message']}")
    database.await_condition("AtRisk", "True", "VolumeNearlyFull")
    raise_the_size(site, verdict)

    await_risks(site)
    database.await_condition("AtRisk", "False", "NoRisk")
    site.assert_cured()


@cluster("slot-risk", 2)
def test_a_slot_that_nobody_reads_is_a_risk_until_it_is_dropped(site: Site) -> None:
    forget_a_slot(site.database)
    add_wal(site.database, 8)

    verdict = await_risks(site, "SlotHoldsWal")
    site.database.await_condition("AtRisk", "True", "SlotHoldsWal")
    site.confirm(verdict, "confirm that nothing will")

    await_risks(site)
    site.database.await_condition("AtRisk", "False", "NoRisk")
    site.assert_cured()


@cluster("data", 2)
def test_a_primary_that_runs_on_with_a_full_volume_gets_room_without_a_restart(site: Site) -> None:
    database, started = site.database, "SELECT pg_postmaster_start_time()"
    before = database.sql(started)

    def refused() -> Object | None:
        with pytest.raises(CommandError, match="No space left"):
            add_rows(database, SIZE, logged=False)
        verdict = site.terminal.explain()
        return verdict if verdict["reason"] == "DiskFull" else None

    verdict = eventually("DiskFull", refused, interval=10)
    assert (verdict["state"], "PostgreSQL runs" in verdict["message"]) == ("Stalled", True)
    assert share_used(database) > 0.99
    raise_the_size(site, verdict)

    await_risks(site)
    add_rows(database, 50, logged=False)
    site.assert_cured()
    assert database.sql(started) == before


@cluster("slot", 1)
def test_a_primary_that_a_slot_has_filled_is_grown_and_the_slot_then_named(site: Site) -> None:
    forget_a_slot(site.database)
    write_wal_until_it_stops(site.database)
    site.database.await_condition("Stalled", "True", "DiskFull")

    raise_the_size(site, site.await_stall("DiskFull", "Down", saying="If a slot holds the WAL"))
    follow(site.await_stall("DiskFull", "Down"), site.terminal)
    eventually("the primary to be ready", site.database.is_healthy, timeout=420)
    site.confirm(await_risks(site, "SlotHoldsWal"), "confirm that nothing will")

    await_risks(site)
    site.assert_cured()


@cluster("stopped", 2)
def test_a_primary_that_data_has_stopped_is_grown_before_any_standby(site: Site) -> None:
    database = site.database
    database.edit(postgresql={"parameters": {"wal_keep_size": "256MB"}})  # so that WAL needs new files
    eventually("the setting to load", lambda: database.sql("SHOW wal_keep_size") == ["256MB"])
    with pytest.raises(CommandError, match="No space left"):
        add_rows(database, SIZE, logged=False)
    write_wal_until_it_stops(database)
    impact = site.judge.impact()  # the operator may have failed over first
    if impact != "Down":
        site.lost_in_the_fault = site.judge.writer.lost()

    raise_the_size(site, site.await_stall("DiskFull", impact))
    follow(site.await_stall("DiskFull", impact), site.terminal)

    site.assert_cured()


@cluster("standby", 2)
def test_a_full_standby_is_grown_while_the_primary_runs(site: Site) -> None:
    database = site.database
    fill_the_disk(database, "pg-2")

    verdict = site.await_stall("DiskFull", "Degraded")
    assert "pg-2" in words_of(verdict)
    raise_the_size(site, verdict)
    follow(site.await_stall("DiskFull", "Degraded"), site.terminal)

    site.assert_cured()
    assert database.primary() == "pg-1"
