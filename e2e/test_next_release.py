"""An upgrade, under the running controller, to a release of CloudNativePG that it does not know."""

import json
import time
from datetime import UTC, datetime, timedelta

import pytest

from e2e.harness.database import Database
from e2e.harness.fleet import Fleet
from e2e.harness.judge import SUPERVISED_WAIT
from e2e.harness.repair import AT_REST
from e2e.harness.settings import Settings
from e2e.harness.shapes import PREFIX, Shape
from e2e.harness.terminal import Terminal
from e2e.harness.waiting import eventually, unchanging
from e2e.harness.writer import Writer

KNOWN, NEXT = "1.30.0", Settings.from_environment().next_version
STALL_AFTER = 60  # short enough for a false alarm to show

pytestmark = pytest.mark.skipif(not NEXT, reason="E2E_NEXT_VERSION is not set")


def shape(name: str, strategy: str, **annotations: str) -> Shape:
    spec = {"instances": 2, "smartShutdownTimeout": 5, "primaryUpdateStrategy": strategy}
    return Shape(name, spec, {"stall-after": f"{STALL_AFTER}s", **annotations})


def window(opens_in: timedelta) -> str:
    opens = datetime.now(UTC) + opens_in
    return f"{opens:%a %H:%M}-{opens + timedelta(hours=1):%H:%M}"


def is_upgraded(database: Database) -> bool:
    managers = [status["instanceManagerVersion"] for status in database.statuses().values()]
    return managers == [NEXT, NEXT] and database.is_healthy()


def steps_taken(database: Database) -> list[str]:
    lease = database.repair_record()
    steps = json.loads(lease.annotations[PREFIX + "record"]).get("steps", ()) if lease else ()
    return [step["action"] for step in steps]


def test_an_upgrade_raises_no_alarm_and_a_supervised_cluster_finishes_it_in_its_window(fleet: Fleet) -> None:
    fleet.clear()
    fleet.operator.install(KNOWN)
    fleet.controller.deploy()
    unsupervised = fleet.launch(shape("next-unsupervised", "unsupervised"))
    supervised = fleet.launch(
        shape("next-supervised", "supervised", repair="supervised", window=window(timedelta(days=3)))
    )
    databases, first_primary = (unsupervised, supervised), supervised.primary()
    writers = [Writer(database).start() for database in databases]

    fleet.operator.install(NEXT)

    eventually(
        "the unsupervised rollout to finish", lambda: is_upgraded(unsupervised), timeout=600, interval=3
    )
    eventually("the operator to wait", lambda: supervised.phase() == SUPERVISED_WAIT, timeout=600)
    supervised.await_condition("Repairing", "False", "Blocked", saying="next opens at")
    unchanging("the primary, outside its window", supervised.primary, AT_REST)
    assert supervised.primary() == first_primary

    supervised.annotate("window", window(-timedelta(minutes=1)))

    eventually("the supervised rollout to finish", lambda: is_upgraded(supervised), timeout=600, interval=3)
    supervised.await_condition("Repairing", "False", "Succeeded")
    assert (steps_taken(unsupervised), steps_taken(supervised)) == ([], ["switchover"])
    assert [writer.finish().lost for writer in writers] == [frozenset(), frozenset()]
    time.sleep(STALL_AFTER + AT_REST)  # for an alarm about the new pods to come due
    for database in databases:
        assert (database.history.stall_reasons, database.history.failures) == (set(), [])
        assert Terminal(database, database.kube.kubeconfig).explain()["state"] == "Healthy"
    assert unsupervised.footprint() == []
