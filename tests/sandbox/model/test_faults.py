"""Each fault holds the operator where it holds the real one, and no longer than it lasts."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cnpg_unstick.sandbox.model import ClusterView, EndpointFault, Shape, World, related

HOUR = 3600


@pytest.fixture
def world():
    return World("1.27.0")


@pytest.fixture
def cluster(world):
    return world.create_cluster()


def waiting_reason(cluster, name):
    pod = next(each for each in ClusterView(cluster).pods() if each["metadata"]["name"] == name)
    return pod["status"]["containerStatuses"][0]["state"]["waiting"]["reason"]


def test_a_crashed_primary_is_failed_over_to_the_most_advanced_standby(world, cluster):
    cluster.instances["pg-2"].faults.disconnected = True
    world.run(10)
    cluster.fail_over()
    world.run(HOUR)
    assert (cluster.primary.name, cluster.history.lost_bytes, cluster.healthy) == ("pg-3", 0, True)


def test_a_crashed_standby_comes_back_on_its_old_manager(world):
    cluster = world.create_cluster(upgraded_from="1.26.1")
    cluster.crash("pg-2")
    world.run(HOUR)
    assert cluster.stalled
    assert cluster.managers["pg-2"] == "1.26.1"


def test_a_pod_with_a_bad_image_outlasts_its_correction_until_it_is_evicted(world, cluster):
    good, bad = cluster.spec["imageName"], "postgresql:17.99"
    world.break_image(bad)
    for image in (bad, good):
        cluster.edit_spec({"imageName": image})
        world.run(HOUR)
        assert waiting_reason(cluster, "pg-3") == "ImagePullBackOff"
    assert cluster.instances["pg-3"].pod.role is None
    cluster.delete_pod("pg-3")
    world.run(20)
    assert cluster.healthy


def test_a_broken_release_takes_only_its_new_pods(world):
    cluster = world.create_cluster(upgraded_from="1.26.1")
    world.break_release("1.27.0")
    cluster.delete_pod("pg-2")
    world.run(HOUR)
    assert cluster.down == ("pg-2",)
    assert waiting_reason(cluster, "pg-2") == "CrashLoopBackOff"


@pytest.mark.parametrize(
    ("fault", "gate"),
    [("plugin_down", "plugin-down"), ("job_running", "job-running"), ("creation_refused", "pod-missing")],
)
def test_a_deleted_pod_is_not_recreated_while_an_earlier_gate_is_shut(world, cluster, fault, gate):
    setattr(cluster.faults, fault, True)
    cluster.delete_pod("pg-2")
    world.run(HOUR)
    assert (cluster.held_at, cluster.instances["pg-2"].pod) == (gate, None)
    setattr(cluster.faults, fault, False)
    world.run(60)
    assert cluster.healthy


def test_a_disabled_loop_does_not_even_fail_over(world, cluster):
    cluster.annotate({"cnpg.io/reconciliationLoop": "disabled"})
    cluster.crash("pg-1", down_for=2 * HOUR)
    world.run(HOUR)
    assert (cluster.primary.name, cluster.phase) == ("pg-1", "Cluster in healthy state")


def test_a_stopped_operator_recreates_nothing_and_lets_its_lease_expire(world, cluster):
    world.stop_operator()
    lease = related.operator_lease(world.environment.operator, world.now)
    cluster.delete_pod("pg-2")
    world.run(HOUR)
    assert cluster.instances["pg-2"].pod is None
    assert related.operator_lease(world.environment.operator, world.now) == lease
    world.start_operator()
    world.run(60)
    assert cluster.healthy


def test_a_hibernated_cluster_has_no_pods_and_a_healthy_phase(world, cluster):
    cluster.annotate({"cnpg.io/hibernation": "on"})
    world.run(HOUR)
    assert (ClusterView(cluster).pods(), cluster.phase) == ([], "Cluster in healthy state")
    cluster.annotate({"cnpg.io/hibernation": None})
    world.run(HOUR)
    assert (cluster.healthy, cluster.primary.name) == (True, "pg-1")


def test_a_pending_restart_under_the_restart_method_keeps_the_pod_of_the_primary(world):
    cluster = world.create_cluster(shape=Shape(update_method="restart"))
    cluster.set_parameter("shared_buffers", "1GB")
    world.run(HOUR)
    assert [each.pod for each in cluster.history.removals] == ["pg-3", "pg-2"]
    assert cluster.status["phaseReason"] == "Primary instance restarted in-place"


@pytest.mark.parametrize(
    ("fault", "status"),
    [(EndpointFault.ERROR, 500), (EndpointFault.HANG, 504), (EndpointFault.NONSENSE, 200)],
)
def test_a_faulty_endpoint_gives_no_report(cluster, fault, status):
    cluster.instances["pg-2"].faults.endpoint = fault
    answer = ClusterView(cluster).pg_status("pg-2")
    assert (answer.status, type(answer.body)) == (status, str)


def test_the_conditions_of_others_survive_a_rollout(world, cluster):
    foreign = {"type": "example.com/Seen", "status": "True", "reason": "Seen", "message": ""}
    cluster.patch_status({"conditions": [*cluster.status["conditions"], foreign]})
    world.upgrade_operator("1.28.2")
    world.run(HOUR)
    assert cluster.condition("example.com/Seen") == foreign


SHAPES = st.builds(
    Shape,
    instances=st.integers(1, 5),
    synchronous=st.sampled_from(["none", "legacy", "required", "preferred"]),
    number=st.integers(1, 2),
    update_method=st.sampled_from(["switchover", "restart"]),
    replica_cluster=st.booleans(),
)
BLOWS = {
    "crash": lambda cluster, name: cluster.crash(name),
    "delete": lambda cluster, name: cluster.delete_pod(name),
    "lose": lambda cluster, name: cluster.delete_pod(name, force=True),
    "promote": lambda cluster, name: cluster.switch_over(name),
    "fence": lambda cluster, name: cluster.fence(name),
    "resize": lambda cluster, name: cluster.set_parameter("shared_buffers", f"{name[-1]}GB"),
}


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(SHAPES, st.lists(st.tuples(st.sampled_from(list(BLOWS)), st.integers(0, 4), st.integers(0, 20))))
def test_an_operator_with_the_bypass_recovers_from_any_run_of_blows(shape, blows):
    world = World("1.28.2")
    cluster = world.create_cluster(shape=shape, upgraded_from="1.27.0")
    for blow, index, seconds in blows:
        BLOWS[blow](cluster, f"pg-{index % shape.instances + 1}")
        world.run(seconds)
    cluster.fence()
    world.run(HOUR)
    assert cluster.healthy
    assert [name for name, each in cluster.instances.items() if each.leads] == [cluster.primary.name]
    assert cluster.write_pause is None
