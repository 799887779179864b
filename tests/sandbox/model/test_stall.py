"""Which upgrades stall, and what the operator does by itself, as measured on real ones."""

import pytest

from cnpg_unstick.sandbox.model import MEASURED, QUICK, ClusterView, Shape, World

HOUR = 3600


def upgrade(old, *versions, shape=None, durations=MEASURED, **options):
    world = World(old, durations)
    cluster = world.create_cluster(shape=shape)
    for version in versions:
        world.upgrade_operator(version, **options)
        world.run(HOUR)
    return world, cluster


def removed(cluster):
    return [removal.pod for removal in cluster.history.removals]


@pytest.mark.parametrize("durations", [MEASURED, QUICK], ids=["measured", "quick"])
@pytest.mark.parametrize("versions", [("1.26.1", "1.27.0"), ("1.27.0", "1.27.1")], ids="-".join)
@pytest.mark.parametrize(
    "shape",
    [
        Shape(),
        Shape(instances=2, synchronous="required"),
        Shape(instances=5, synchronous="preferred", number=2),
        Shape(update_method="restart"),
        Shape(supervised=True),
        Shape(replica_cluster=True),
    ],
)
def test_a_synchronous_cluster_stalls_after_one_standby(shape, versions, durations):
    _, cluster = upgrade(*versions, shape=shape, durations=durations)
    assert cluster.stalled
    assert cluster.held_at == "hashes-differ"
    assert cluster.phase == "Waiting for the instances to become active"
    assert removed(cluster) == [f"pg-{shape.instances}"]


@pytest.mark.parametrize(
    ("old", "new", "shape"),
    [
        ("1.26.1", "1.27.0", Shape(synchronous="none")),
        ("1.26.1", "1.27.0", Shape(instances=1)),
        ("1.26.1", "1.27.1", Shape()),
        ("1.25.1", "1.27.0", Shape()),
        ("1.27.0", "1.25.1", Shape()),
        ("1.27.0", "1.28.2", Shape()),
    ],
)
def test_other_upgrades_roll_through(old, new, shape):
    _, cluster = upgrade(old, new, shape=shape)
    assert cluster.healthy
    assert set(cluster.managers.values()) == {new}
    assert sorted(removed(cluster)) == list(cluster.instances)
    assert cluster.history.most_down == 1


def test_the_standby_furthest_behind_is_rolled_first():
    world, cluster = upgrade("1.26.1")
    cluster.instances["pg-2"].faults.replay_lag = 4096
    world.upgrade_operator("1.27.0")
    world.run(HOUR)
    assert removed(cluster) == ["pg-2"]


def test_after_a_further_upgrade_the_odd_pod_is_not_the_oldest():
    world, cluster = upgrade("1.26.1", "1.27.0", "1.27.1")
    assert cluster.stalled
    assert cluster.managers["pg-3"] == "1.27.0"
    cluster.delete_pod("pg-3")
    world.run(HOUR)
    assert cluster.healthy


def test_an_operator_with_the_bypass_finishes_a_stall():
    _, cluster = upgrade("1.26.1", "1.27.0", "1.28.2")
    assert cluster.healthy
    assert set(cluster.managers.values()) == {"1.28.2"}


def test_a_supervised_rollout_stops_short_of_the_primary():
    _, cluster = upgrade("1.26.1", "1.27.0", "1.28.2", shape=Shape(supervised=True))
    assert cluster.phase == "Waiting for user action"
    assert cluster.managers == {"pg-1": "1.26.1", "pg-2": "1.28.2", "pg-3": "1.28.2"}


def test_the_bypass_does_not_excuse_pods_of_one_version():
    world, cluster = upgrade("1.28.2")
    cluster.instances["pg-2"].faults.ignores_changes = True
    cluster.set_parameter("work_mem", "8MB")
    world.run(HOUR)
    assert cluster.stalled


def test_in_place_updates_avoid_the_stall_until_they_are_turned_off():
    world, cluster = upgrade("1.26.1", "1.27.0", in_place=True)
    assert cluster.healthy
    assert (set(cluster.managers.values()), removed(cluster)) == ({"1.27.0"}, [])
    world.upgrade_operator("1.27.0")
    world.run(HOUR)
    assert cluster.healthy
    assert sorted(removed(cluster)) == list(cluster.instances)


def test_in_place_updates_cannot_cure_a_stall():
    world, cluster = upgrade("1.26.1", "1.27.0")
    world.upgrade_operator("1.27.0", in_place=True)
    world.run(HOUR)
    assert cluster.stalled


def test_a_cluster_created_stalled_is_like_one_that_got_there():
    _, upgraded = upgrade("1.26.1", "1.27.0")
    created = World("1.27.0").create_cluster(upgraded_from="1.26.1")
    assert created.stalled
    assert created.status.keys() == upgraded.status.keys()
    for name, instance in created.instances.items():
        assert instance.reported_hash == upgraded.instances[name].reported_hash


def test_nothing_changes_in_a_stall():
    world = World("1.27.0")
    view = ClusterView(world.create_cluster(upgraded_from="1.26.1"))
    before = [view.cluster(), *view.pods()]
    world.run(HOUR)
    assert [view.cluster(), *view.pods()] == before


def test_the_outcome_does_not_depend_on_the_length_of_a_tick():
    def history(tick):
        world, cluster = upgrade("1.27.0")
        world.upgrade_operator("1.28.2")
        for _ in range(int(210 / tick)):
            world.run(tick)
        return [(removal.pod, removal.at) for removal in cluster.history.removals]

    assert len(history(210)) == 3
    assert history(0.25) == history(7) == history(210)
