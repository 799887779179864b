"""An operator upgrade stalls every synchronous Cluster at once."""

import time

from tests.manifests.admission import eventually
from tests.sandbox.quick import FLEET
from tests.sandbox.running import (
    OPT_IN,
    annotate,
    assert_repaired_safely,
    await_condition,
    condition,
    steps,
)


def most_slots_held(sandbox, namespace):
    """Replays the API server's own log of the records."""
    states, most = {}, 0
    for write in sandbox.plane.writes():
        if write.resource == "leases" and write.namespace.startswith(namespace):
            states[write.namespace, write.name] = write.body["metadata"]["labels"]["cnpg-unstick.io/state"]
            most = max(most, sum(state in ("active", "failed") for state in states.values()))
    return most


def most_repairs_at_once(clusters):
    """By the model's history, from each first eviction to each last."""
    spans = [(removals[0].at, removals[-1].at) for removals in (c.history.removals_by() for c in clusters)]
    return max(sum(start <= moment <= end for start, end in spans) for moment, _ in spans)


def test_fifty_clusters_are_all_repaired_and_never_more_than_the_cap_at_once(
    sandbox, namespace, start_controller
):
    names = [f"db{number}" for number in range(5)]
    clusters = [
        cluster
        for team in range(10)
        for cluster in sandbox.create_clusters(
            f"{namespace}-{team}", names, annotations=OPT_IN, upgraded_from="1.26.1"
        )
    ]
    start_controller("--max-repairs=5", timings=FLEET)
    start_controller("--max-repairs=5", timings=FLEET)
    sandbox.wait_until(lambda: all(cluster.healthy for cluster in clusters), timeout=420)
    for cluster in clusters:
        assert_repaired_safely(sandbox, cluster)
    assert most_slots_held(sandbox, namespace) == 5
    assert 1 < most_repairs_at_once(clusters) <= 5


def test_a_release_that_never_starts_stops_the_fleet_at_the_cap(sandbox, namespace, start_controller, cli):
    def touched():
        return [cluster for cluster in clusters if steps(cluster)]

    names = [f"db{number}" for number in range(6)]
    clusters = sandbox.create_clusters(namespace, names, annotations=OPT_IN, upgraded_from="1.26.1")
    with sandbox.paused() as world:
        world.break_release("1.27.0")
        for cluster in clusters:
            cluster.edit_spec({"smartShutdownTimeout": 1})
    start_controller("--max-repairs=2", "--step-timeout=3s")

    eventually(lambda: len(touched()) >= 2)
    failed = touched()
    for cluster in failed:
        await_condition(sandbox, cluster, "Repairing", "Failed", "made no progress")
    time.sleep(3)
    assert [steps(cluster) for cluster in touched()] == [["remove pg-2"]] * 2
    waiting = next(cluster for cluster in clusters if cluster not in failed)
    assert all(f"{namespace}/{c.name}" in condition(sandbox, waiting, "Repairing")["message"] for c in failed)

    annotate(sandbox, failed[0], retry="1")
    assert cli("retry", failed[1].name, "-n", namespace, "--kubeconfig", sandbox.kubeconfig).status == 0
    eventually(lambda: len(touched()) >= 4)
    assert [steps(cluster) for cluster in failed] == [["remove pg-2"]] * 2
    assert most_slots_held(sandbox, namespace) == 2
