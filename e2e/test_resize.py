"""The controller grows the PVCs that a full disk keeps the operator from growing, and never a stale standby's first."""

import pytest

from e2e.harness.database import Database
from e2e.harness.fleet import Fleet
from e2e.harness.judge import Judge
from e2e.harness.shapes import Shape, brisk
from e2e.harness.terminal import Terminal
from e2e.harness.waiting import eventually, unchanging
from e2e.test_cures import assert_cured, await_verdict, follow
from e2e.test_no_harm import SIZED, fill_the_disk

pytestmark = pytest.mark.skipif(
    not SIZED, reason="E2E_SIZED_CLASS names no class whose volumes fill and grow"
)

SMALL, RAISED = "300Mi", "600Mi"


@pytest.fixture(autouse=True)
def _with_every_right(fleet: Fleet) -> None:
    fleet.controller.grant_outage()


def small(name: str, instances: int) -> Shape:
    return brisk(f"resize-{name}", instances, storage={"size": SMALL, "storageClass": SIZED})


def requests(database: Database) -> list[str]:
    return database.kubectl(
        "get", "pvc", "-o", "jsonpath={.items[*].spec.resources.requests.storage}"
    ).split()


@pytest.mark.parametrize(
    "instances", [pytest.param(n, marks=pytest.mark.cluster(small(str(n), n))) for n in (1, 2)]
)
def test_a_full_instance_gets_the_size_in_the_spec_once_the_owner_opts_in(
    database: Database, terminal: Terminal, judge: Judge, instances: int
) -> None:
    primary = database.primary()
    fill_the_disk(database, max(database.pods()))
    database.annotate("repair", "switchover,outage,supervised")
    database.edit(storage={"size": RAISED})
    database.await_condition("Repairing", "False", "NotOptedIn")
    unchanging("the PVCs", lambda: requests(database), 20)
    assert requests(database) == [SMALL] * instances

    database.annotate("repair", "resize")

    database.await_condition("Repairing", "True", "GrowingVolume")
    assert_cured(judge, terminal)
    database.await_condition("Repairing", "False", "Succeeded")
    assert (requests(database), database.primary()) == ([RAISED] * instances, primary)


@pytest.mark.cluster(small("stale", 2))
def test_a_full_standby_is_not_grown_while_the_primary_has_no_pod(
    database: Database, terminal: Terminal, judge: Judge
) -> None:
    primary, (standby,) = database.primary(), database.standbys()
    fill_the_disk(database, standby)
    row = judge.writer.latest()
    eventually("rows that only the primary holds", lambda: judge.writer.latest() > row + 2)
    database.delete_pod(primary)
    eventually("the primary's pod to go", lambda: primary not in database.pods())
    database.edit(storage={"size": RAISED})

    database.annotate("repair", "resize")

    database.await_condition("Repairing", "False", "Blocked", saying="no-failover")
    assert terminal.run("repair", "--yes", "--allow", "resize").returncode == 1
    assert requests(database) == [SMALL, SMALL]
    follow(await_verdict("Stalled", judge, terminal), terminal)
    assert_cured(judge, terminal)
    assert database.primary() == primary
