"""Times `explain` against `kubectl cnpg status`, and our repair against a script that checks nothing.

It measures, and asserts no time. Run it by name: `pytest -s e2e/benchmark.py`.
"""

import json
import statistics
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable
from itertools import cycle
from pathlib import Path

import pytest

from e2e.harness import faults
from e2e.harness.database import Database
from e2e.harness.fleet import STALL_CONFIRMED_AFTER, Fleet
from e2e.harness.invariants import violations
from e2e.harness.shapes import HASH_CHANGED, brisk, synchronous
from e2e.harness.terminal import PROGRAM, Terminal
from e2e.harness.waiting import eventually, unchanging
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


ORDER = (by_script, by_controller, by_controller, by_script, by_script, by_controller)


def await_stall(database: Database) -> None:
    eventually("the rollout to stall", database.is_split)
    database.await_condition("Stalled", "True", "ConfigurationSplit")
    unchanging("the number of steps", lambda: len(database.history.steps), STALL_CONFIRMED_AFTER)


def timed_repair(database: Database, way: Callable[[Database], None]) -> tuple[float, float]:
    """How long it took, and for how long writes paused."""

    def is_over() -> bool:
        return database.is_healthy() and primary_uid not in pod_uids(database)

    database.history.stop()  # the invariants hold for each repair
    database.start_history()
    primary_uid = database.pods()[database.primary()].metadata["uid"]
    writer, began = Writer(database).start(), time.monotonic()
    way(database)
    eventually("a healthy Cluster", is_over, interval=POLL)
    took, writes = time.monotonic() - began, writer.finish()
    pauses = [round(pause.seconds, 1) for pause in writes.pauses]
    print(f"\n{way.__name__}: took {took:.1f} s, paused {pauses}")
    assert not writes.lost
    assert not list(violations(database.history.product_steps(), behind_gate=True))
    return took, sum(pauses)


def seconds_of(terminal: Terminal, *command: object) -> float:
    began, database = time.monotonic(), terminal.database
    where = [database.name, "-n", database.namespace, "--kubeconfig", terminal.kubeconfig]
    done = subprocess.run([*command, *where], capture_output=True, text=True, check=False)
    assert database.namespace in done.stdout, done.stderr
    return time.monotonic() - began


def time_both_commands(terminals: dict[str, Terminal], state: str) -> None:
    """In turn, so that a change in the machine's speed meets both."""
    commands = (PROGRAM, "explain"), ("kubectl", "cnpg", "status")
    for login, terminal in terminals.items():
        rounds = [[seconds_of(terminal, *command) for command in commands] for _ in range(11)]
        ours, theirs = map(statistics.median, zip(*rounds, strict=True))
        print(
            f"\n{state}, by {login}, medians of 11: explain {ours:.2f} s, kubectl cnpg status {theirs:.2f} s"
        )


@pytest.mark.cluster(brisk("timed-commands", 3))
def test_explain_against_the_plugin(database: Database, terminal: Terminal, tmp_path: Path) -> None:
    """Only a token takes the login library."""
    binding = ("clusterrolebinding", database.namespace)
    database.kubectl(
        "create", *binding, "--clusterrole=cluster-admin", f"--serviceaccount={database.namespace}:default"
    )
    try:
        terminals = {
            way: terminal.as_account(tmp_path, "default", by_plugin=way == "plugin")
            for way in ("token", "plugin")
        }
        time_both_commands(terminals, "healthy")
        faults.reverted(faults.BAD_ENV).cause(database)
        database.await_condition("Stalled", "True", "OutdatedPodBroken")
        time_both_commands(terminals, "stalled")
    finally:
        database.kubectl("delete", *binding)


@pytest.mark.parametrize("upgrade", [HASH_CHANGED], ids=str)
@pytest.mark.cluster(synchronous("timed"))
def test_a_repair_against_the_script(database: Database, fleet: Fleet) -> None:
    """One Cluster, which each change between the two versions stalls anew. More would compete for the cores."""
    runs = defaultdict(list)
    for way, version in zip(ORDER, cycle((HASH_CHANGED.new, HASH_CHANGED.old))):
        database.opt_in("none")
        fleet.operator.install(version)
        await_stall(database)
        runs[way].append(timed_repair(database, way))
    for way, figures in runs.items():
        took, paused = map(statistics.median, zip(*figures, strict=True))
        print(f"\n{way.__name__}, median of {len(figures)}: took {took:.1f} s, paused {paused:.1f} s")
