"""Times our repair against a script that takes the same steps with no checks. It measures, and asserts no time.

Run it by name: `pytest -s e2e/benchmark.py`. The comparison of commands needs `kubectl cnpg`.
"""

import json
import statistics
import subprocess
import time

import pytest

from e2e.harness.database import Database
from e2e.harness.shapes import synchronous
from e2e.harness.terminal import PROGRAM
from e2e.harness.waiting import eventually
from e2e.harness.writer import Writer

POLL = 0.3


def pod_uids(database: Database) -> set[str]:
    return {pod.metadata["uid"] for pod in database.pods().values()}


def evict(database: Database, pod: str) -> None:
    def is_accepted() -> bool:
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
        url = f"pods/{pod}/eviction"
        return database.kube.api.post(namespace=database.namespace, url=url, data=json.dumps(eviction)).ok

    uid = database.pods()[pod].metadata["uid"]
    database.history.announce(pod, switchover=False)
    eventually("the eviction", is_accepted, interval=POLL)
    eventually("the pod to go", lambda: uid not in pod_uids(database), interval=POLL)


def all_stream_from(database: Database, primary: str) -> bool:
    pods = database.pods().values()
    links = (
        database.statuses().get(primary, {}).get("replicationInfo", []) if all(p.ready for p in pods) else []
    )
    return [link.get("state") for link in links] == ["streaming"] * 2


def by_script(database: Database) -> None:
    primary, managers = database.primary(), database.managers()
    (standby,) = (pod for pod in database.standbys() if managers[pod] == managers[primary])
    evict(database, standby)
    eventually("the standby", lambda: all_stream_from(database, primary), interval=POLL)
    target = database.standbys()[0]
    database.promote(target)
    eventually("the former primary", lambda: all_stream_from(database, target), interval=POLL)
    evict(database, primary)


def by_controller(database: Database) -> None:
    database.opt_in("switchover")


# Each run leaves one Cluster less on the machine, so neither way always goes first.
ORDER = (by_script, by_controller, by_controller, by_script, by_controller, by_script)


@pytest.fixture(scope="module")
def results():
    found = {by_script: [], by_controller: []}
    yield found
    for way, runs in found.items():
        if runs:
            took, paused = (statistics.median(figures) for figures in zip(*runs, strict=True))
            print(f"\n{way.__name__}, median of {len(runs)}: took {took:.1f} s, paused {paused:.1f} s")


@pytest.mark.parametrize(
    "way",
    [
        pytest.param(way, marks=pytest.mark.cluster(synchronous(f"timed-{run}")), id=f"{run}-{way.__name__}")
        for run, way in enumerate(ORDER)
    ],
)
def test_repair(database: Database, way, results) -> None:
    def is_over() -> bool:
        return database.is_healthy() and primary_uid not in pod_uids(database)

    database.await_condition("Stalled", "True", "ConfigurationSplit")
    primary_uid = database.pods()[database.primary()].metadata["uid"]
    writer, began = Writer(database).start(), time.monotonic()
    way(database)
    eventually("a healthy Cluster", is_over, interval=POLL)
    took, writes = time.monotonic() - began, writer.finish()
    pauses = [round(pause.seconds, 1) for pause in writes.pauses]
    print(f"\n{way.__name__}: took {took:.1f} s, paused {pauses}")
    results[way].append((took, sum(pauses)))
    assert not writes.lost


@pytest.mark.cluster(synchronous("timed-commands"))
def test_commands(database: Database) -> None:
    def seconds(*command: object) -> float:
        began = time.monotonic()
        where = [database.name, "-n", database.namespace, "--kubeconfig", database.kube.kubeconfig]
        done = subprocess.run([*command, *where], capture_output=True, text=True, check=False)
        assert f"{database.name}-1" in done.stdout, done.stderr
        return time.monotonic() - began

    for command in ((PROGRAM, "explain"), ("kubectl", "cnpg", "status")):
        print(
            f"\n{command[-1]}, median of 11: {statistics.median(seconds(*command) for _ in range(11)):.2f} s"
        )
