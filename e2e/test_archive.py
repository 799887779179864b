"""Against a real archive: each way in which backups stop, what its advice is worth, and an S3 server that hangs."""

import json
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import pytest

from e2e.harness import archive
from e2e.harness.archive import BY_PLUGIN, SCHEDULE, SOURCE, Archived, promised_time, result_of, risks_in
from e2e.harness.fleet import Fleet
from e2e.harness.kube import Object
from e2e.harness.network import route
from e2e.harness.s3 import S3
from e2e.harness.shapes import OBJECT_STORE, PREFIX, Shape, brisk
from e2e.harness.terminal import Terminal
from e2e.harness.waiting import eventually
from e2e.harness.writer import Writer

EVERY_MINUTE, SELDOM = "@every 1m", "@every 20h"
COMMAND = re.compile(r"kubectl .*")
SETTINGS = re.compile(r"method: (\w+)(?: and pluginConfiguration\.name: ([\w.-]*\w))?")
STORE_IS_CACHED = 12  # seconds, by the plugin's sidecar
CONTROLLERS_ROUND = 720  # seconds: at the latest, its resync finds what no list shows


@dataclass(frozen=True)
class Hidden:
    """A cause that only the owner can remove, and will once a printed command has shown these words."""

    words: str
    mend: Callable[[], object]


@pytest.fixture(scope="module")
def s3(fleet: Fleet) -> S3:
    return archive.install(fleet)


def await_verdict(terminal: Terminal, what: str, holds: Callable[[Object], object]) -> Object:
    quiet, latest = replace(terminal, show=lambda _: None), {}

    def reached() -> object:
        latest.update(quiet.explain())
        return holds(latest)

    try:
        eventually(what, reached, timeout=600, interval=8)
    finally:
        terminal.run("explain")
    return latest


def pass_to_barman(database: Archived, *arguments: str) -> None:
    """For base backups only, so that WAL is archived as before."""
    patch = {"spec": {"configuration": {"data": {"additionalCommandArgs": arguments}}}}
    database.kubectl("patch", "objectstore", OBJECT_STORE, "--type=merge", "-p", json.dumps(patch))
    time.sleep(STORE_IS_CACHED)


def edit_schedule(database: Archived, **spec: object) -> None:
    database.kubectl("patch", "scheduledbackup", SCHEDULE, "--type=merge", "-p", json.dumps({"spec": spec}))


def never_back_up(database: Archived) -> None:
    pass


def exhaust_the_quota(database: Archived) -> Hidden:
    database.schedule(EVERY_MINUTE, immediate=True, **BY_PLUGIN)
    database.await_backups("completed")
    database.kubectl("create", "quota", "few", "--hard=count/backups.postgresql.cnpg.io=1")
    return Hidden("exceeded quota: few", lambda: database.kubectl("delete", "quota", "few"))


def break_the_backups(database: Archived) -> Hidden:
    database.back_up("good")
    database.await_backups("completed")
    pass_to_barman(database, "--no-such-option")
    database.schedule(SELDOM, immediate=True, **BY_PLUGIN)
    database.await_backups("failed")
    database.back_up("once-more")
    return Hidden("unrecognized arguments: --no-such-option", lambda: pass_to_barman(database))


def suspend(database: Archived) -> None:
    database.schedule(EVERY_MINUTE, immediate=True, **BY_PLUGIN)
    database.await_backups("completed")
    edit_schedule(database, suspend=True)


def let_a_backup_crawl(database: Archived) -> None:
    database.back_up("good")
    database.await_backups("completed")
    pass_to_barman(database, "--max-bandwidth=1000")
    database.schedule(EVERY_MINUTE, immediate=True, **BY_PLUGIN)
    database.await_backups("started")
    pass_to_barman(database)


def leave_the_method_out(database: Archived) -> None:
    database.schedule(SELDOM, immediate=True)


LAPSES: dict[str, Callable[[Archived], Hidden | None]] = {
    "NoBaseBackup": never_back_up,
    "BackupOverdue": exhaust_the_quota,
    "BackupsFailing": break_the_backups,
    "ScheduleSuspended": suspend,
    "ScheduleBlocked": let_a_backup_crawl,
    "BackupMethodMissing": leave_the_method_out,
}


def follow(advice: str, database: Archived, terminal: Terminal, hidden: Hidden | None) -> None:
    """As an owner who says yes to whatever is asked, and knows only what is printed."""
    for line in advice.splitlines():
        if settings := SETTINGS.search(line):
            spec = {"method": settings[1]} | (
                {"pluginConfiguration": {"name": settings[2]}} if settings[2] else {}
            )
            if "Create a ScheduledBackup" in line:
                database.schedule(SELDOM, **spec)
            else:
                assert f"Give ScheduledBackup {SCHEDULE}" in line
                edit_schedule(database, **spec)
        if command := COMMAND.search(line):
            done = terminal.paste(command[0])
            assert done.returncode == 0
            if hidden and hidden.words in done.stdout:
                hidden.mend()
                hidden = None
    assert hidden is None, "no command has shown the cause"


def end_of_the_archive(database: Archived) -> str | None:
    """As an LSN. None if the last file to be archived holds no WAL."""
    (name,) = database.sql("SELECT last_archived_wal FROM pg_stat_archiver")
    if len(name) != 24:
        return None
    high, low = divmod((int(name[8:16], 16) << 32) + (int(name[16:], 16) + 1 << 24), 1 << 32)
    return f"{high:X}/{low:X}"


def assert_a_restore_keeps_the_promise(database: Archived, terminal: Terminal, writer: Writer) -> None:
    """It gets only what was archived when the promise was made, as if the Cluster had been lost then."""
    written_since_the_cure = writer.latest()

    def promise() -> tuple[str, set[int]] | None:
        end = end_of_the_archive(database)
        moment = promised_time(replace(terminal, show=lambda _: None).explain())
        rows = writer.acknowledged_by(moment) if moment else set()
        is_usable = end and written_since_the_cure in rows and end == end_of_the_archive(database)
        return (end, rows) if is_usable else None

    end, promised = eventually("a restore to be promised", promise, timeout=420, interval=8)
    recovery = {"source": SOURCE, "recoveryTarget": {"targetLSN": end, "exclusive": True}}
    with database.copy("copy", bootstrap={"recovery": recovery}).running() as copy:
        restored = copy.rows()
    print(f"{len(promised)} rows were promised, {len(restored)} restored, and {writer.latest()} written")
    assert promised - restored == set()
    assert writer.latest() not in restored


def await_the_controller(database: Archived, status: str, saying: str = "") -> None:
    def has_said_so() -> bool:
        condition = database.conditions().get(f"{PREFIX}AtRisk", {})
        return condition.get("status") == status and saying in condition["message"]

    began = time.monotonic()
    eventually(f"AtRisk={status} {saying}", has_said_so, timeout=CONTROLLERS_ROUND, interval=3)
    print(f"the controller said AtRisk={status} {time.monotonic() - began:.0f} s later")


@pytest.mark.parametrize(
    ("risk", "in_tree"),
    [
        *(pytest.param(risk, False, id=risk) for risk in LAPSES),
        pytest.param("NoBaseBackup", True, id="in-tree"),
    ],
)
def test_a_lapse_is_a_risk_until_its_advice_is_followed_and_then_a_restore_works(
    fleet: Fleet, s3: S3, risk: str, in_tree: bool
) -> None:
    # A backup may then be late by a minute, in place of an hour.
    shape = Shape("in-tree" if in_tree else risk.lower(), {"instances": 1}, {"stall-after": "5s"})
    with Archived.writing(fleet, shape, in_tree=in_tree).running() as database:
        terminal, writer = Terminal(database, database.kube.kubeconfig), database.start_writer()
        hidden = LAPSES[risk](database)

        await_verdict(terminal, f"the risk {risk}", lambda verdict: risk in risks_in(verdict))
        await_the_controller(database, "True", risk)
        verdict = terminal.explain()
        assert verdict["state"] == "Healthy"

        follow(verdict["nextStep"], database, terminal, hidden)

        await_verdict(terminal, "every risk to go", lambda verdict: not risks_in(verdict))
        assert_a_restore_keeps_the_promise(database, terminal, writer)
        await_the_controller(database, "False")


def test_an_s3_server_that_hangs_is_found_by_the_backlog_and_stops_a_switchover(fleet: Fleet, s3: S3) -> None:
    shape = brisk("s3-hangs", 2, primaryUpdateStrategy="supervised")
    with Archived.writing(fleet, shape).running() as database:
        terminal, primary = Terminal(database, database.kube.kubeconfig), database.primary()
        repair = ("repair", "--yes", "--allow", "supervised")

        def preflight() -> Object:
            return json.loads(terminal.run("preflight", "-ojson").stdout)["clusters"][0]

        database.back_up("good")
        database.await_backups("completed")
        assert preflight()["verdict"] == "Safe"
        database.edit(env=[{"name": "ROLLED", "value": "yes"}])
        await_verdict(terminal, "a switchover to be awaited", lambda verdict: verdict["plan"])

        route(database, primary, "add", s3.address(), "dev", "lo")  # where packets vanish
        database.write_wal(files=14)

        verdict = await_verdict(terminal, "a stall", lambda verdict: verdict["state"] == "Stalled")
        assert database.conditions()["ContinuousArchiving"]["status"] == "True"
        assert (verdict["reason"], verdict["impact"]) == ("ArchivingFailing", "Degraded")
        assert re.search(r"\d\d WAL files wait", " ".join(verdict["evidence"]))
        assert result_of("restorable", verdict) == "fail"
        predicted = preflight()
        assert predicted["verdict"] == "WillStall"
        assert "archiv" in predicted["message"]
        refused = terminal.run(*repair)
        assert refused.returncode != 0
        assert "WAL files wait" in " ".join(refused.stdout.split())
        assert database.cluster().obj["status"]["targetPrimary"] == primary
        database.await_condition("Stalled", "True", "ArchivingFailing")
        eventually(
            "the attempt to give up",
            lambda: database.conditions()["ContinuousArchiving"]["status"] == "False",
            timeout=600,
        )
        verdict = await_verdict(terminal, "an answer", lambda verdict: verdict["state"] != "Unknown")
        assert (verdict["state"], verdict["reason"]) == ("Stalled", "ArchivingFailing")
        assert "Connect timeout" in " ".join(verdict["evidence"])

        route(database, primary, "del", s3.address(), "dev", "lo")

        await_verdict(terminal, "the archive to catch up", promised_time)
        assert terminal.run(*repair).returncode == 0
        assert database.primary() != primary
