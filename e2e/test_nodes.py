"""A node is lost or closed, and doing what `explain` prints cures the Cluster and loses no row.

It takes three workers. The tests of a class share one outage, and the last of them ends it.
"""

import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from e2e.harness import nodes
from e2e.harness.fleet import Fleet
from e2e.harness.kube import Object
from e2e.harness.nodes import Machine, placed
from e2e.harness.settings import Settings
from e2e.harness.shapes import NO_UPGRADE, Shape, brisk
from e2e.harness.waiting import eventually, unchanging
from e2e.owner import Site
from e2e.test_cures import follow

SETTINGS = Settings.from_environment()
MOVABLE = {"size": "1Gi", "storageClass": SETTINGS.movable_storage_class}
REPORTED_WITHIN = timedelta(minutes=4)
DRAINED = "cnpg-unstick-e2e/drained"


@pytest.fixture(scope="class")
def workers(fleet: Fleet) -> list[str]:
    """The first runs nothing that the tests need."""
    fleet.clear()
    fleet.operator.install(NO_UPGRADE.new)
    fleet.controller.deploy()
    names = nodes.untainted(fleet.kube)
    if len(names) < 3 or not nodes.control_plane(fleet.kube):
        pytest.skip("it takes a control plane node, and three without a taint")
    first, *_ = eventually("a worker without pods", lambda: nodes.without_bystanders(fleet.kube, names))
    return [first, *(name for name in names if name != first)][:3]


@pytest.fixture(scope="class")
def machine(fleet: Fleet, workers: list[str]) -> Machine:
    machine = Machine(fleet.kube, SETTINGS, workers[0])
    if not machine.can_be_switched():
        pytest.skip("this is not kind, and E2E_NODE_OFF, _ON, _CUT and _HEAL are not all set")
    return machine


@contextmanager
def launched(
    fleet: Fleet, clean_up: Callable[[], object], **plans: tuple[Shape, list[str]]
) -> Iterator[dict[str, Site]]:
    """Each Cluster with its instances on those nodes, the primary on the first."""
    undo = ExitStack()

    def launch(shape: Shape, homes: list[str]) -> Site:
        database = fleet.launch(placed(shape, *homes))
        undo.callback(fleet.discard, database)
        site = Site.of(database)
        assert site.homes() == homes
        client = database.kubectl("get", "pod", site.judge.writer.name, "-ojsonpath={.spec.nodeName}")
        assert client == nodes.control_plane(database.kube), "the control plane has no room for the client"
        return site

    with undo:
        with ThreadPoolExecutor() as pool:
            sites = {name: pool.submit(launch, *plan) for name, plan in plans.items()}
        undo.callback(clean_up)
        yield {name: site.result() for name, site in sites.items()}


def patient(name: str, instances: int, **spec: object) -> Shape:
    """With the default stall-after."""
    return replace(brisk(name, instances, **spec), annotations={})


class TestANodeThatIsOff:
    @pytest.fixture(scope="class")
    @classmethod
    def sites(cls, fleet: Fleet, workers: list[str], machine: Machine) -> Iterator[dict[str, Site]]:
        lost, other, _ = workers
        plans = {
            "lone": (patient("off-lone", 1), [lost]),
            "standby": (brisk("off-standby", 2), [other, lost]),
            "primary": (brisk("off-primary", 2), [lost, other]),
        }
        if SETTINGS.movable_storage_class:
            plans["movable"] = (brisk("off-movable", 1, storage=MOVABLE), [lost])
        with launched(fleet, machine.bring_back, **plans) as sites:
            yield sites

    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def not_ready_at(cls, sites: dict[str, Site], machine: Machine) -> datetime:
        moment = machine.power_off()
        sites["primary"].await_failover("pg-1")
        return moment

    def test_the_controller_reports_a_lone_primary_within_four_minutes(
        self, sites: dict[str, Site], machine: Machine, not_ready_at: datetime
    ) -> None:
        database = sites["lone"].database

        message = database.await_condition("Stalled", "True", "NodeLost", saying=machine.name)

        took = datetime.now(UTC) - not_ready_at
        print(f"reported {took.total_seconds():.0f} s after NotReady: {message}")
        assert took < REPORTED_WITHIN
        assert "Impact: Down." in message

    def test_no_volume_of_a_primary_or_a_former_one_is_offered_for_deletion(
        self, sites: dict[str, Site]
    ) -> None:
        for name, impact in (("lone", "Down"), ("primary", "Degraded")):
            verdict = sites[name].await_stall("NodeLost", impact, saying="Discard nothing")
            assert "kubectl delete" not in verdict["nextStep"]

    def test_a_standby_is_given_up_once_the_owner_says_that_the_node_is_gone(
        self, sites: dict[str, Site], machine: Machine
    ) -> None:
        site = sites["standby"]
        verdict, volumes = site.await_stall("NodeLost", "Degraded"), site.volumes()

        site.paste_commands(verdict)
        site.confirm(verdict, f"confirmed that {machine.name} is off and gone for good")

        site.assert_cured()
        assert volumes < site.volumes()

    def test_the_only_instance_moves_with_its_volume_once_the_owner_says_that_the_node_is_off(
        self, sites: dict[str, Site], machine: Machine
    ) -> None:
        if not (site := sites.get("movable")):
            pytest.skip("E2E_MOVABLE_STORAGE_CLASS is not set")
        verdict, volumes = site.await_stall("NodeLost", "Down", saying="only copy"), site.volumes()

        site.paste_commands(verdict)
        site.confirm(verdict, f"confirmed that {machine.name} is powered off")

        site.assert_cured()
        assert volumes == site.volumes()

    def test_primaries_with_a_pinned_volume_come_back_with_the_node(
        self, sites: dict[str, Site], machine: Machine
    ) -> None:
        volumes = {}
        for name, impact in (("lone", "Down"), ("primary", "Degraded")):
            verdict = sites[name].await_stall("NodeLost", impact, saying=f"Bring node {machine.name} back")
            sites[name].paste_commands(verdict)
            volumes[name] = sites[name].volumes()

        machine.bring_back()

        for site in sites.values():
            site.assert_cured()
        assert volumes == {name: sites[name].volumes() for name in volumes}
        sites["lone"].database.await_condition("Stalled", "False", "Resolved")


class TestANodeThatIsDeleted:
    @pytest.fixture(scope="class")
    @classmethod
    def sites(cls, fleet: Fleet, workers: list[str], machine: Machine) -> Iterator[dict[str, Site]]:
        lost, other, _ = workers
        with launched(
            fleet,
            machine.bring_back,
            lone=(brisk("deleted-lone", 1), [lost]),
            standby=(brisk("deleted-standby", 2), [other, lost]),
            primary=(brisk("deleted-primary", 2), [lost, other]),
        ) as sites:
            machine.power_off()
            sites["primary"].await_failover("pg-1")
            sites["primary"].await_stall("NodeLost", "Degraded", saying="take it out of Kubernetes")
            fleet.kube.kubectl("delete", "node", machine.name)
            yield sites

    @pytest.mark.parametrize("role", ["standby", "primary"])
    def test_its_instance_is_replaced_and_the_volume_kept(
        self, sites: dict[str, Site], machine: Machine, role: str
    ) -> None:
        site = sites[role]
        verdict = site.await_stall("NodeLost", "Degraded", saying="has been deleted")
        volumes = site.volumes()

        site.paste_commands(verdict)
        site.confirm(verdict, f"confirmed that {machine.name} is off and gone for good")

        site.assert_cured()
        assert volumes < site.volumes()

    def test_the_only_copy_comes_back_with_its_node(self, sites: dict[str, Site], machine: Machine) -> None:
        site = sites["lone"]
        verdict = site.await_stall("NodeLost", "Down", saying="with its name and its disks")
        assert "kubectl delete" not in verdict["nextStep"]

        site.paste_commands(verdict)
        machine.bring_back()

        for each in sites.values():
            each.assert_cured()


class TestANodeThatIsCutOff:
    def test_its_primary_is_said_to_take_writes_and_rejoins_once_the_node_is_back(
        self, fleet: Fleet, workers: list[str], machine: Machine
    ) -> None:
        with launched(fleet, machine.bring_back, pair=(brisk("cut-primary", 2), workers[:2])) as sites:
            site = sites["pair"]
            machine.cut_off()
            site.await_failover("pg-1")
            verdict = site.await_stall("NodeLost", "Degraded", saying="pg-1 may still take writes")
            assert not re.search("kubectl (delete|taint)", verdict["nextStep"])

            site.paste_commands(verdict)
            machine.bring_back()

            site.assert_cured()


class TestNodesThatTakeNoPod:
    TAINT = "cnpg-unstick-e2e/closed"

    @pytest.fixture
    def site(self, fleet: Fleet, workers: list[str], request: pytest.FixtureRequest) -> Iterator[Site]:
        """Its standby is on the first worker."""

        def reopen() -> None:
            fleet.kube.kubectl("uncordon", *workers)
            if workers[0] not in nodes.untainted(fleet.kube):
                fleet.kube.kubectl("taint", "node", workers[0], f"{self.TAINT}-")

        with launched(fleet, reopen, pair=(brisk(request.param, 2), workers[1::-1])) as sites:
            yield sites["pair"]

    @pytest.mark.parametrize("site", ["cordoned"], indirect=True)
    def test_a_cordoned_node_is_uncordoned(self, site: Site, workers: list[str]) -> None:
        site.database.kubectl("cordon", workers[0])
        site.database.delete_pod("pg-2")

        site.confirm(site.await_stall("NodeCordoned", "Degraded"), f"Once the work on {workers[0]} is over")

        site.assert_cured()

    @pytest.mark.parametrize("site", ["tainted"], indirect=True)
    def test_a_standby_leaves_a_tainted_node_that_is_retired(self, site: Site, workers: list[str]) -> None:
        site.database.kubectl("taint", "node", workers[0], f"{self.TAINT}:NoSchedule")
        site.database.delete_pod("pg-2")
        verdict, volumes = site.await_stall("NodeCordoned", "Degraded", saying=self.TAINT), site.volumes()

        site.paste_commands(verdict)
        site.confirm(verdict, f"if {workers[0]} is being retired")

        site.assert_cured()
        assert volumes < site.volumes()


class TestAPodThatFitsNowhere:
    @pytest.fixture
    def site(self, fleet: Fleet, workers: list[str], request: pytest.FixtureRequest) -> Iterator[Site]:
        """It may use two nodes, and has an instance on each."""
        with launched(fleet, lambda: None, pair=(brisk(request.param, 2), workers[1:])) as sites:
            yield sites["pair"]

    def ask_for_too_many(self, site: Site) -> Object:
        homes = {"key": nodes.HOSTNAME, "operator": "In", "values": site.homes()}
        terms = {"nodeSelectorTerms": [{"matchExpressions": [homes]}]}
        only_there = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}
        site.database.edit(instances=3, affinity=only_there)
        return site.await_stall("JobFailed", "Degraded", saying="ruled out by required pod anti-affinity")

    def clear_what_the_job_left(self, site: Site) -> None:
        if not site.judge.recovers():
            follow(site.await_stall("VolumeOrphaned", site.judge.impact()), site.terminal)

    @pytest.mark.parametrize("site", ["anti-affinity"], indirect=True)
    def test_anti_affinity_is_made_a_preference(self, site: Site) -> None:
        site.confirm(self.ask_for_too_many(site), "If instances may share a node")

        follow(site.await_stall("JobFailed", "None", saying="no longer asks for"), site.terminal)
        self.clear_what_the_job_left(site)
        site.assert_cured()
        site.database.edit(instances=3)

        site.assert_cured()

    @pytest.mark.parametrize("site", ["scaled-back"], indirect=True)
    def test_what_is_left_over_after_scaling_back_is_removed(self, site: Site) -> None:
        self.ask_for_too_many(site)
        site.database.edit(instances=2)

        follow(site.await_stall("JobFailed", "None", saying="no longer asks for"), site.terminal)
        self.clear_what_the_job_left(site)

        site.assert_cured()

    @pytest.mark.parametrize("site", ["too-big"], indirect=True)
    def test_a_request_that_no_node_can_meet_is_lowered(self, site: Site) -> None:
        site.database.edit(resources={"requests": {"cpu": "1000"}})
        verdict = site.await_stall("PodNeverReady", "Degraded", saying="too little cpu")
        assert "lower spec.resources.requests" in verdict["nextStep"]

        site.paste_commands(verdict)
        site.database.edit(resources={"requests": {"cpu": "40m"}})

        site.assert_cured()


class TestWhatRaisesNothing:
    AWAY_FOR = 30  # seconds from NotReady, or from the end of a drain
    AFTERWARDS = 75  # more than a round of the controller's health poll

    def assert_nothing_was_raised(self, *sites: Site) -> None:
        for site in sites:
            site.assert_cured()
        unchanging("what it wrote", lambda: [site.database.footprint() for site in sites], self.AFTERWARDS)
        assert [site.database.footprint() for site in sites] == [[] for _ in sites]

    def test_a_drain_of_each_node_in_turn(self, fleet: Fleet, workers: list[str]) -> None:
        shape = patient("drained", 3, inheritedMetadata={"labels": {DRAINED: "true"}})
        with launched(
            fleet, lambda: fleet.kube.kubectl("uncordon", *workers), trio=(shape, workers)
        ) as sites:
            database = sites["trio"].database
            for node in workers:
                before = database.pods()
                database.kubectl("drain", node, "--delete-emptydir-data", f"--pod-selector={DRAINED}=true")
                assert node in [pod.obj["spec"]["nodeName"] for pod in before.values()]
                assert node not in sites["trio"].homes()
                time.sleep(self.AWAY_FOR)
                database.kubectl("uncordon", node)
                eventually("the Cluster to be healthy", database.is_healthy)

            self.assert_nothing_was_raised(sites["trio"])

    def test_a_node_that_is_back_within_a_minute(
        self, fleet: Fleet, workers: list[str], machine: Machine
    ) -> None:
        lost, other, _ = workers
        with launched(
            fleet,
            machine.bring_back,
            lone=(patient("blip-lone", 1), [lost]),
            standby=(patient("blip-standby", 2), [other, lost]),
            primary=(patient("blip-primary", 2), [lost, other]),
        ) as sites:
            not_ready_at = machine.power_off()
            time.sleep(self.AWAY_FOR)
            away = machine.bring_back() - not_ready_at
            print(f"NotReady for {away.total_seconds():.0f} s")
            sites["primary"].await_failover("pg-1")

            self.assert_nothing_was_raised(*sites.values())
