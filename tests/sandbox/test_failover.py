"""The controller is killed, frozen and stopped in mid-repair."""

import signal
from functools import partial

import pytest

from tests.manifests.admission import eventually
from tests.sandbox.quick import SHORT_LEASES
from tests.sandbox.running import OPT_IN, WHOLE_STORY, assert_repaired_safely, await_condition, events, steps


@pytest.fixture
def start_controller(start_controller):
    return partial(start_controller, timings=SHORT_LEASES)


def stalled(sandbox, namespace):
    return sandbox.create_cluster(namespace, annotations=OPT_IN, upgraded_from="1.26.1")


def leader_and_follower(start_controller):
    leader = start_controller()
    eventually(lambda: leader.leads)
    follower = start_controller()
    eventually(lambda: follower.is_ready)
    return leader, follower


def test_killed_at_each_step_its_successors_finish_and_repeat_nothing(sandbox, namespace, start_controller):
    cluster = stalled(sandbox, namespace)
    for count in (1, 2, 3):
        controller = start_controller()
        eventually(lambda count=count: len(steps(cluster)) == count, timeout=120)
        controller.kill()
    start_controller()
    await_condition(sandbox, cluster, "Repairing", "Succeeded")
    assert_repaired_safely(sandbox, cluster)
    assert sorted(events(sandbox, cluster)) == sorted(WHOLE_STORY)


def test_a_leader_frozen_past_its_lease_takes_no_step_on_waking(sandbox, namespace, start_controller):
    leader, follower = leader_and_follower(start_controller)
    cluster = stalled(sandbox, namespace)
    eventually(lambda: leader.logs("step taken"))
    leader.send(signal.SIGSTOP)
    eventually(lambda: follower.logs("step taken"), timeout=120)
    leader.send(signal.SIGCONT)

    assert_repaired_safely(sandbox, cluster)
    assert [len(each.logs("step taken")) for each in (leader, follower)] == [1, 2]
    assert (leader.leads, follower.leads) == (False, True)
    assert "cnpg_unstick_cluster_state{" not in leader.get("/metrics")[1]


def test_on_sigterm_it_gives_up_its_lease_and_its_hold(sandbox, namespace, start_controller):
    def holder(lease):
        return sandbox.api.get(f"/apis/coordination.k8s.io/v1/namespaces/{lease}")["spec"].get(
            "holderIdentity"
        )

    leader, follower = leader_and_follower(start_controller)
    cluster = stalled(sandbox, namespace)
    eventually(lambda: leader.logs("step taken"))
    follower.send(signal.SIGSTOP)  # so that what the leader leaves behind can be seen
    leader.send(signal.SIGTERM)
    assert leader.exit_status() == 0
    assert not holder("cnpg-system/leases/cnpg-unstick")
    assert not holder(f"{namespace}/leases/cnpg-unstick-pg")
    follower.send(signal.SIGCONT)
    assert_repaired_safely(sandbox, cluster)
