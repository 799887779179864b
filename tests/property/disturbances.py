"""What can happen to a Cluster while it is being repaired. The values pick a pod, a version or a size."""

from collections.abc import Callable
from typing import NamedTuple

from cnpg_unstick.sandbox.model.cluster import ClusterFaults
from cnpg_unstick.sandbox.model.instance import PENDING, Instance, InstanceFaults, Stage
from tests.mistakes import make_mistake
from tests.property.referee import CLOSED_WINDOW
from tests.property.scenario import Scenario
from tests.property.troubles import raise_size

_LATER_OPERATORS = ("1.27.1", "1.27.0", "1.28.1", "1.26.1", "1.28.2")
_WITHDRAWALS = (
    ("repair", None),
    ("repair", "replicas"),
    ("pause", "true"),
    ("repair", "switchover"),
    ("window", CLOSED_WINDOW),
)
_LIMITS = ("200", "50", "300", "80", "100")


def _instance(scenario: Scenario, which: int) -> Instance:
    instances = list(scenario.cluster.instances.values())
    return instances[which % len(instances)]


def _standby(scenario: Scenario, which: int) -> Instance:
    cluster = scenario.cluster
    standbys = [each for each in cluster.instances.values() if each is not cluster.primary]
    return standbys[which % len(standbys)] if standbys else cluster.primary


def container_dies(scenario: Scenario, which: int) -> None:
    scenario.cluster.crash(_standby(scenario, which).name)


def container_stays_down(scenario: Scenario, which: int) -> None:
    scenario.cluster.crash(_instance(scenario, which).name, down_for=1200)


def pod_is_lost(scenario: Scenario, which: int) -> None:
    scenario.cluster.delete_pod(_instance(scenario, which).name, force=True)


def pod_is_drained(scenario: Scenario, which: int) -> None:
    scenario.cluster.delete_pod(_standby(scenario, which).name)


def primary_fails(scenario: Scenario, _: int) -> None:
    scenario.cluster.fail_over()


def owner_switches_over(scenario: Scenario, which: int) -> None:
    if not scenario.cluster.down and scenario.cluster.target == scenario.cluster.primary.name:
        scenario.cluster.switch_over(_standby(scenario, which).name)


def standby_lags(scenario: Scenario, which: int) -> None:
    _standby(scenario, which).faults.replay_lag = 2**28


def standby_is_cut_off(scenario: Scenario, which: int) -> None:
    standby = _standby(scenario, which)
    standby.faults.disconnected, standby.streaming = True, False


def setting_changes(scenario: Scenario, which: int) -> None:
    scenario.cluster.set_parameter(("maintenance_work_mem", "shared_buffers")[which % 2], f"{which + 1}GB")


def limit_changes(scenario: Scenario, which: int) -> None:
    scenario.cluster.set_parameter("max_connections", _LIMITS[which])


def archiving_fails(scenario: Scenario, _: int) -> None:
    scenario.cluster.faults.archiving_fails = True


def new_pods_are_refused(scenario: Scenario, _: int) -> None:
    scenario.cluster.faults.creation_refused = True


def object_store_is_deleted(scenario: Scenario, _: int) -> None:
    scenario.cluster.faults.object_store_missing = True


def resize_is_refused(scenario: Scenario, which: int) -> None:
    cluster = scenario.cluster
    cluster.faults.expansion_refused = True
    raise_size(cluster, by=which + 1)


def environment_changes(scenario: Scenario, which: int) -> None:
    scenario.cluster.edit_spec({"env": [{"name": "TZ", "value": f"Etc/GMT+{which}"}]})


def operator_is_upgraded(scenario: Scenario, which: int) -> None:
    scenario.world.upgrade_operator(_LATER_OPERATORS[which])


def opt_in_is_withdrawn(scenario: Scenario, which: int) -> None:
    scenario.annotate(*_WITHDRAWALS[which])


def spec_gets_a_mistake(scenario: Scenario, which: int) -> None:
    spec_is_corrected(scenario)
    scenario.revert = make_mistake(scenario.cluster, ("image", "secret")[which % 2])


def spec_is_corrected(scenario: Scenario, _: int = 0) -> None:
    scenario.cluster.edit_spec(scenario.revert)
    scenario.revert = {}


def container_is_not_restarted(scenario: Scenario, which: int) -> None:
    scenario.cluster.abandon(_standby(scenario, which).name)


def join_hangs(scenario: Scenario, _: int) -> None:
    scenario.cluster.faults.job_running = True


def node_is_cordoned(scenario: Scenario, which: int) -> None:
    scenario.world.environment.cordoned_nodes.add(
        (scenario.cluster.primary, _instance(scenario, which))[which % 2].node
    )


def node_of_a_dead_pod_falls_silent(scenario: Scenario, _: int) -> None:
    dead = (each for each in scenario.cluster.instances.values() if each.stage in (*PENDING, Stage.CRASHED))
    scenario.world.environment.silent_nodes.update(each.node for each in dead)


def everything_is_put_right(scenario: Scenario, _: int = 0) -> None:
    cluster = scenario.cluster
    # With the primary gone a join cannot finish, whatever else is put right.
    cluster.faults = ClusterFaults(
        job_running=cluster.faults.job_running and len(cluster.instances) == 1 and not cluster.primary.pod
    )
    cluster.environment.cordoned_nodes.clear()
    cluster.environment.silent_nodes.clear()
    spec_is_corrected(scenario)
    scenario.annotate("window", None)
    for instance in cluster.instances.values():
        instance.faults = InstanceFaults()
    scenario.annotate("repair", scenario.setup.repair)
    scenario.annotate("pause", None)


class Disturbance(NamedTuple):
    happen: Callable[[Scenario, int], None]
    which: int = 0

    def __call__(self, scenario: Scenario) -> None:
        self.happen(scenario, self.which)
        scenario.note_disturbance()
        scenario.referee.tally[f"disturbance: {self.happen.__name__}"] += 1

    def __repr__(self) -> str:
        return f"Disturbance({self.happen.__name__}, {self.which})"


DISTURBANCES = [
    Disturbance(happen, which)
    for happen in (
        everything_is_put_right,
        container_dies,
        container_stays_down,
        pod_is_lost,
        pod_is_drained,
        primary_fails,
        owner_switches_over,
        standby_lags,
        standby_is_cut_off,
        setting_changes,
        limit_changes,
        archiving_fails,
        new_pods_are_refused,
        object_store_is_deleted,
        resize_is_refused,
        environment_changes,
        operator_is_upgraded,
        opt_in_is_withdrawn,
        spec_gets_a_mistake,
        spec_is_corrected,
        container_is_not_restarted,
        join_hangs,
        node_is_cordoned,
        node_of_a_dead_pod_falls_silent,
    )
    for which in range(5)
]
