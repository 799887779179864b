"""A few lists show which quiet Clusters may have a risk, and none of them is read in every round."""

import asyncio
from datetime import timedelta
from types import SimpleNamespace

import pytest

from cnpg_unstick.controller.cache import Cache
from cnpg_unstick.controller.health_poller import HealthPoller
from cnpg_unstick.kube.api import ApiError
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.model.timings import TIMINGS
from cnpg_unstick.sources.summary import Member, summarize_cluster
from tests.cases import recorded
from tests.diagnosis.backups import setups
from tests.diagnosis.backups.setups import LAPSES, edited, nightly
from tests.recorded_controller import Controller
from tests.recorded_server import LISTS, refusal


class Polled:
    def __init__(self, case):
        self.case, self.lists, self.readings, self.failure = case, [], 0, None
        queue = SimpleNamespace(add=self._read)
        reader = SimpleNamespace(api=self, timings=TIMINGS, reach=SimpleNamespace(namespaces=()))
        reconciler = SimpleNamespace(queue=queue, state_of=lambda _: None, cache=Cache(lambda _: None))
        self.poller = HealthPoller(reconciler, reader)

    def _read(self, *_):
        self.readings += 1

    def now(self):
        return self.case.now

    async def get(self, path, query=None):
        self.lists.append(plural := path.rpartition("/")[2])
        if self.failure and plural == "scheduledbackups":
            raise ApiError(self.failure, "no")
        return {"items": self.case.objects.get(LISTS[plural], [])}

    def rounds(self, count=1):
        """How many full readings they call for."""
        members = {self.case.bundle().cluster.key: Member(summarize_cluster(self.case.cluster), {})}
        before = self.readings
        for _ in range(count):
            asyncio.run(self.poller._check_lists(members))
            self.case.now += timedelta(minutes=1)
        return self.readings - before


def test_a_sound_cluster_costs_one_list_of_each_kind_and_none_of_backups():
    polled = Polled(nightly())
    assert polled.rounds() == 0
    assert len(polled.lists) == len(set(polled.lists))
    assert not {"backups", "pods"} & set(polled.lists)
    assert [each.last_backup.hour for each in polled.poller.recovery_windows().values()] == [2]


@pytest.mark.parametrize("reason", LAPSES)
def test_each_lapse_calls_for_a_reading_when_it_comes_and_goes_and_seldom_between(reason):
    polled = Polled(edited(LAPSES[reason]))
    assert polled.rounds() == 1
    assert polled.rounds(30) <= 1
    polled.case = nightly()
    assert polled.rounds() == 1


def test_a_pooler_that_is_down_calls_for_one_reading():
    assert Polled(recorded("pooler-wrong-setting")).rounds(2) == 1


def test_a_new_cluster_is_read_again_once_its_time_is_up():
    polled = Polled(edited(setups.never_taken, setups.unscheduled, lambda case: setups.born(case, 50 * 60)))
    assert (polled.rounds(10), polled.rounds(30)) == (1, 1)


def test_a_list_that_fails_changes_nothing():
    polled = Polled(edited(setups.suspended))
    polled.rounds()
    polled.failure = 500
    assert polled.rounds() == 0
    assert polled.poller.recovery_windows()


@pytest.mark.parametrize("code", [403, 500])
def test_schedules_that_cannot_be_listed_leave_a_cluster_healthy_and_are_admitted(serve, code):
    server = serve("backups-working")
    server.failing["scheduledbackups"] = refusal(code)
    [listed], [explained] = (server.run(command, "-ojson").clusters for command in ("status", "explain"))
    assert (listed["state"], explained["state"], explained["findings"]) == ("Healthy", "Healthy", [])
    assert Subject.SCHEDULES in listed["notLookedAt"]
    assert {"restorable": "unknown"}.items() <= {c["name"]: c["result"] for c in explained["checks"]}.items()


def test_the_backups_of_a_sound_cluster_are_not_read_and_status_shows_the_age_of_the_last(serve):
    server = serve("backups-working")
    server.case = nightly()
    assert "last backup 5h ago" in " ".join(server.run("explain").out.split())
    assert {"name": "restorable", "result": "pass"}.items() <= server.run("status", "-ojson").clusters[0][
        "checks"
    ][4].items()
    assert " 5h " in server.run("status", "-owide").out
    assert not any(path.endswith("/backups") and "objectstores" not in path for path in server.requests)


@pytest.mark.parametrize("reason", LAPSES)
def test_the_controller_reports_each_lapse_and_ends_it_once_it_is_mended(serve, reason):
    server = serve("backups-working")
    server.case = edited(LAPSES[reason])
    controller = Controller(server)
    poller = HealthPoller(controller.reconciler, controller.reader)
    controller.run(poller._check_lists(controller.reconciler.cache.members()))
    controller.look()
    assert [risk.reason for risk in controller.reconciler.risks_of(controller.key)] == [reason]
    server.case, conditions = nightly(), server.case.status["conditions"]
    server.case.status["conditions"] = conditions
    controller.run(poller._check_lists(controller.reconciler.cache.members()))
    controller.look()
    assert controller.reconciler.risks_of(controller.key) == ()
