"""What `preflight --drain` predicts, set against the drain that follows. It takes three nodes that accept pods.

A cordon concerns every Cluster, so there is one at a time. Neighbouring scenarios of one shape share it.
"""

import json
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import pykube
import pytest
from pykube.query import Query

from e2e.harness.database import Database
from e2e.harness.fleet import Fleet
from e2e.harness.kube import CommandError, Object, is_ready
from e2e.harness.settings import Settings
from e2e.harness.shapes import NO_UPGRADE, Shape, brisk
from e2e.harness.terminal import Terminal
from e2e.harness.waiting import eventually

HANGS_AFTER = 75  # seconds. The slowest drain that finishes takes about half of that
TAKES_HOLD = 5  # for the operator to meet a change
QUIET = 20
LABEL = "cnpg-unstick-e2e/drained"
MOVABLE_CLASS = Settings.from_environment().movable_storage_class
USUAL = {"enablePDB": True, "nodeMaintenanceWindow": None}
WINDOW = {"nodeMaintenanceWindow": {"inProgress": True, "reusePVC": True}}
NO_REUSE = {"nodeMaintenanceWindow": {"inProgress": True, "reusePVC": False}}
NO_BUDGET = {"enablePDB": False}
PRIMARY, STANDBY, OTHER_STANDBY = range(3)

THREE, PAIR, LONE = (brisk(f"drain-{count}", count) for count in (3, 2, 1))
MOVABLE = brisk("drain-movable", 2, storage={"size": "1Gi", "storageClass": MOVABLE_CLASS})


def cordon_the_standby(database: Database) -> None:
    database.kube.kubectl("cordon", database.pods()[database.standbys()[0]].obj["spec"]["nodeName"])


def add_a_budget(database: Database) -> None:
    database.kubectl("create", "pdb", "mine", "--selector=cnpg.io/cluster=pg", "--min-available=1")


@dataclass(frozen=True)
class Scenario:
    name: str
    shape: Shape
    drained: tuple[int, ...]  # the nodes of these instances, in this order
    finishes: bool | None  # None: evictions race with the operator
    spec: Object = field(default_factory=dict)
    cause: Callable[[Database], None] = lambda _: None


SCENARIOS = [
    Scenario("pinned-standby", THREE, (STANDBY,), True),
    Scenario("pinned-primary", THREE, (PRIMARY,), True),
    Scenario("two-standbys", THREE, (STANDBY, OTHER_STANDBY), False),
    Scenario("standby-and-primary", THREE, (STANDBY, PRIMARY), None),
    Scenario("two-standbys-in-maintenance", THREE, (STANDBY, OTHER_STANDBY), True, WINDOW),
    Scenario("second-budget", THREE, (STANDBY,), False, cause=add_a_budget),
    Scenario("no-reuse-and-no-node", THREE, (STANDBY,), True, NO_REUSE),
    Scenario("both-of-a-pair", PAIR, (STANDBY, PRIMARY), False),
    Scenario("standby-cordoned", PAIR, (PRIMARY,), False, cause=cordon_the_standby),
    Scenario("no-reuse", PAIR, (PRIMARY,), True, NO_REUSE),
    Scenario("lone", LONE, (PRIMARY,), False),
    Scenario("lone-in-maintenance", LONE, (PRIMARY,), True, WINDOW),
    Scenario("lone-without-reuse-or-budget", LONE, (PRIMARY,), True, NO_REUSE | NO_BUDGET),
    Scenario("movable-standby", MOVABLE, (STANDBY,), True),
    Scenario("movable-primary", MOVABLE, (PRIMARY,), True),
    Scenario("movable-primary-without-budget", MOVABLE, (PRIMARY,), True, NO_BUDGET),
    Scenario("movable-pair-with-one-node-left", MOVABLE, (STANDBY, PRIMARY), True),
]


@pytest.fixture(scope="module")
def workers(fleet: Fleet) -> list[str]:
    nodes = Query(fleet.kube.api, pykube.Node)
    names = [node.name for node in nodes if not node.obj["spec"].get("taints")][:3]
    if len(names) < 3:
        pytest.skip("it takes three nodes without a taint")
    fleet.clear()
    fleet.operator.install(NO_UPGRADE.new)
    return names


@pytest.fixture(scope="module")
def launched(fleet: Fleet) -> Iterator[dict[str, Database]]:
    databases: dict[str, Database] = {}
    yield databases
    for database in databases.values():
        fleet.discard(database)


@pytest.fixture
def site(
    fleet: Fleet, workers: list[str], launched: dict[str, Database], scenario: Scenario
) -> Iterator[Database]:
    """Healthy, with each instance on a node of its own."""
    shape = scenario.shape
    if shape is MOVABLE and not MOVABLE_CLASS:
        pytest.skip("E2E_MOVABLE_STORAGE_CLASS is not set")
    if shape.name not in launched:
        while launched:
            fleet.discard(launched.popitem()[1])
        launched[shape.name] = fleet.launch(_on(workers, shape))
    database = launched[shape.name]
    eventually("the Cluster to be healthy", database.is_healthy, timeout=600)
    yield database
    fleet.kube.kubectl("uncordon", *workers)
    database.kubectl("delete", "pdb", "mine", "--ignore-not-found")
    database.edit(**USUAL)


def _on(workers: list[str], shape: Shape) -> Shape:
    terms = [{"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": workers}]}]
    affinity = {
        "podAntiAffinityType": "required",
        "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}},
    }
    labels = {"labels": {LABEL: shape.name}}
    return replace(shape, spec={**shape.spec, "affinity": affinity, "inheritedMetadata": labels})


def drain(database: Database, nodes: list[str]) -> bool:
    """Whether it finishes. Only this Cluster's pods are evicted."""
    options = (f"--pod-selector={LABEL}={database.shape.name}", f"--timeout={HANGS_AFTER}s")
    database.kube.kubectl("cordon", *nodes)
    try:
        for node in nodes:
            database.kube.kubectl("drain", node, "--delete-emptydir-data", *options)
    except CommandError as error:
        refusals = ("disruption budget", "more than one PodDisruptionBudget")
        if not any(words in str(error) for words in refusals):
            raise
        return False
    return True


def claims(database: Database) -> dict[str, str]:
    found = Query(database.kube.api, pykube.PersistentVolumeClaim, database.namespace)
    return {each.name: each.metadata["uid"] for each in found if "deletionTimestamp" not in each.metadata}


def failovers(database: Database) -> str:
    return database.kubectl("get", "events", "--field-selector=reason=FailingOver", "-ojsonpath={..count}")


def await_rest(database: Database) -> None:
    """Until each pod is ready or fits no node, and nothing has changed for a while."""
    last, since = None, time.monotonic()

    def has_rested() -> bool:
        nonlocal last, since
        pods = [p for p in Query(database.kube.api, pykube.Pod, database.namespace) if not _has_ended(p)]
        state = database.primary(), claims(database), {pod.metadata["uid"] for pod in pods}
        if state != last or any(pod.obj["spec"].get("nodeName") and not _serves(pod) for pod in pods):
            last, since = state, time.monotonic()
        return time.monotonic() - since > QUIET

    eventually("the Cluster to come to rest", has_rested, timeout=400, interval=2)


def _has_ended(pod: pykube.Pod) -> bool:
    return pod.obj["status"]["phase"] == "Succeeded" and "cnpg.io/jobRole" in pod.labels


def _serves(pod: pykube.Pod) -> bool:
    return is_ready(pod) and "cnpg.io/jobRole" not in pod.labels


def fate_of(database: Database, before: pykube.Pod, claim: str) -> str:
    pods = database.pods()
    pod = pods.get(before.name)
    if claims(database).get(before.name) != claim:
        is_whole = sum(map(is_ready, pods.values())) == database.shape.spec["instances"]
        return "cloned" if is_whole else "discarded"
    if pod and pod.metadata["uid"] == before.metadata["uid"]:
        return "stays"
    return "moves" if pod and is_ready(pod) else "waits"


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.name)
def test_a_drain_goes_as_predicted(site: Database, scenario: Scenario) -> None:
    site.edit(**scenario.spec)
    scenario.cause(site)
    time.sleep(TAKES_HOLD)
    primary, pods, volumes = site.primary(), site.pods(), claims(site)
    names = [[primary, *site.standbys()][role] for role in scenario.drained]
    nodes = [pods[name].obj["spec"]["nodeName"] for name in names]
    done = Terminal(site, site.kube.kubeconfig).run("preflight", "-ojson", *(f"--drain={n}" for n in nodes))
    (predicted,) = json.loads(done.stdout)["clusters"]

    began, earlier_failovers = time.monotonic(), failovers(site)
    finished = drain(site, nodes)
    took = time.monotonic() - began
    await_rest(site)
    fates = {name: fate_of(site, pods[name], volumes[name]) for name in names}
    print(
        f"{scenario.name}: finished={finished} in {took:.0f} s, {fates}, primary {primary} to {site.primary()}"
    )

    assert predicted["drain"]["finishes"] is scenario.finishes
    assert scenario.finishes in (finished, None)
    foretold = {each["name"]: each["fate"] for each in predicted["drain"]["instances"]}
    assert foretold.keys() == fates.keys()
    assert all(foretold[name] in (fates[name], None) for name in names)

    now = site.pods().get(site.primary())
    is_accepted = scenario.spec == WINDOW and now is not None and is_ready(now)
    is_fine = finished and (is_accepted or set(fates.values()) <= {"moves", "cloned"})
    assert (predicted["verdict"], done.returncode) == (("Safe", 0) if is_fine else ("WillStall", 1))

    is_undisturbed = now is not None and now.metadata["uid"] == pods[primary].metadata["uid"]
    assert (predicted["disruption"] == "none") == is_undisturbed
    if predicted["disruption"] == "switchover":
        assert site.primary() != primary
        assert failovers(site) == earlier_failovers
