"""What many Clusters need is listed once and kept small, and no step rests on an old list."""

import asyncio
from collections import Counter
from math import inf

import pytest

from bench import bystanders
from cnpg_unstick.execution.evaluate import Evaluator
from cnpg_unstick.kube.api import ApiError
from cnpg_unstick.model.needs import LoadOf
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.model.timings import TIMINGS
from cnpg_unstick.repair.actor import ONLOOKER
from cnpg_unstick.sources.access import Reach
from cnpg_unstick.sources.live import Reader
from cnpg_unstick.sources.table import SOURCES
from tests.cases import Case, every_recording, node
from tests.property.scenario import Scenario, Setup

TRIMMED = (
    Subject.BACKUPS,
    Subject.SCHEDULES,
    Subject.POOLERS,
    Subject.EVENTS,
    Subject.NODES,
    Subject.WEBHOOKS,
)


def backup(name, phase, cluster="pg"):
    return {
        "metadata": {"name": name, "creationTimestamp": "2026-01-01T00:00:00Z"},
        "spec": {"cluster": {"name": cluster}},
        "status": {"phase": phase, "instanceID": {"podName": "pg-2"}},
    }


class Server:
    def __init__(self, **items):
        self.items, self.lists, self.clock, self.case = items, Counter(), 0, Case("split-1-stalled")
        self.case.objects[Subject.PVCS] = []
        self.reader = Reader(self, None, Reach(), TIMINGS)

    def monotonic(self):
        return self.clock

    async def get(self, path, query=None):
        plural, name = path.rpartition("/")[2], (query or {}).get("fieldSelector", "").partition("=")[2]
        self.lists[plural] += not name
        await asyncio.sleep(0)
        if isinstance(items := self.items.get(plural, []), ApiError):
            raise items
        return {"items": [body for body in items if name in ("", body["metadata"]["name"])]}

    def bundle(self, since=-inf):
        bundle = self.case.bundle()
        bundle.objects, bundle.gaps, bundle.share_since = dict(bundle.objects), {}, since
        return bundle

    def read(self, subject, *bundles):
        async def together():
            reads = (self.reader.add(bundle, subject) for bundle in bundles)
            return await asyncio.gather(*reads, return_exceptions=True)

        return asyncio.run(together())

    def names(self, subject, since=-inf):
        self.read(subject, bundle := self.bundle(since))
        return [body["metadata"]["name"] for body in bundle.objects[subject]]


@pytest.mark.parametrize(
    ("subject", "plural"),
    [
        (Subject.BACKUPS, "backups"),
        (Subject.SCHEDULES, "scheduledbackups"),
        (Subject.POOLERS, "poolers"),
        (Subject.VOLUMES, "nodes"),
        (Subject.WEBHOOKS, "mutatingwebhookconfigurations"),
    ],
)
def test_clusters_that_ask_together_or_soon_after_get_one_list(subject, plural):
    server = Server()
    assert server.read(subject, *(server.bundle() for _ in range(5))) == [None] * 5
    server.clock = TIMINGS.shared_reading_seconds
    server.read(subject, server.bundle())
    assert server.lists[plural] == 1
    server.clock += 1
    server.read(subject, server.bundle())
    assert server.lists[plural] == 2


def test_a_cluster_that_has_changed_gets_no_list_from_before_that():
    server = Server()
    assert server.names(Subject.BACKUPS) == []
    server.items["backups"], server.clock = [backup("new", "running")], 2
    assert (server.names(Subject.BACKUPS), server.names(Subject.BACKUPS, since=1)) == ([], ["new"])


def test_a_list_that_fails_fails_for_all_who_waited_and_leaves_no_older_one_in_use():
    server = Server()
    server.names(Subject.BACKUPS)
    server.items["backups"], server.clock = ApiError(500, "no"), 2
    errors = server.read(Subject.BACKUPS, *(server.bundle(since=1) for _ in range(3)))
    assert (errors, server.lists["backups"]) == ([server.items["backups"]] * 3, 2)
    server.items["backups"] = [backup("new", "running")]
    assert server.names(Subject.BACKUPS) == ["new"]


def test_a_cluster_is_given_all_of_its_own_backups_and_no_others():
    backups = [backup("old", "completed"), backup("another's", "running", "other"), backup("new", "running")]
    assert Server(backups=backups).names(Subject.BACKUPS) == ["old", "new"]


@pytest.mark.parametrize("again", [(), (Subject.NODES,)], ids=["once", "and afresh"])
@pytest.mark.parametrize(
    ("own", "seen"), [([node("lab", ready=False)], {"lab": False}), ([], {})], ids=["lost", "deleted"]
)
def test_among_the_shared_nodes_a_clusters_own_are_as_they_are_now(own, seen, again):
    server = Server(nodes=[node("lab"), node("other")])
    server.read(Subject.VOLUMES, server.bundle())
    server.items["nodes"], bundle = [*own, node("other")], server.bundle()
    for subject in (Subject.VOLUMES, *again):
        server.read(subject, bundle)
    nodes = bundle.snapshot(server.case.now).nodes
    assert ({each.name: each.ready for each in nodes}, server.lists["nodes"]) == ({**seen, "other": True}, 1)


def test_no_node_is_kept_with_its_images():
    server = Server(nodes=[bystanders.node(name, cordoned=False) for name in ("lab", "other")])
    server.read(Subject.VOLUMES, bundle := server.bundle())
    assert [len(repr(body)) < 2000 for body in bundle.objects[Subject.NODES]] == [True, True]


@pytest.mark.parametrize("subject", TRIMMED)
def test_what_is_trimmed_away_is_nothing_that_is_read(subject):
    source, reader = SOURCES[subject], Server().reader
    made_up = {
        Subject.NODES: [bystanders.node("lab", cordoned=True)],
        Subject.BACKUPS: [backup("running", "running"), bystanders.completed_backup(1, "pg", "shop")],
    }
    for bundle in (Case(recording).bundle() for recording in every_recording()):
        whole = [*bundle.objects.get(subject, ()), *made_up.get(subject, ())]
        trimmed = [reader.trim(subject, body) for body in whole]
        assert source.parse(trimmed, bundle) == source.parse(whole, bundle)


@pytest.mark.parametrize(("begun", "deeds"), [([], ["remove pg-2"]), ([backup("new", "running")], [])])
def test_a_step_goes_by_a_list_of_its_own_and_not_by_a_shared_one(begun, deeds):
    async def reconcile():
        other = await reader.survey("shop", "pg")
        await reader.add(other, Subject.BACKUPS)
        scenario.wait(1)
        scenario.server.get = lambda path, query: {"items": begun} if "backups" in path else get(path, query)
        process.begin_pass()
        return await process.repairer.advance("shop", "pg", history, share_since=-inf)

    scenario = Scenario(Setup())
    history, process = scenario.look().snapshot.history, scenario.process()
    reader, get = process.repairer.reader, scenario.server.get
    scenario.wait(10)
    outcome = asyncio.run(reconcile())
    assert (scenario.deeds, bool(outcome.decision.in_the_way)) == (deeds, bool(begun))


def test_the_pods_on_a_node_are_listed_once_for_many_clusters_and_again_for_a_step():
    async def read(renews=False):
        look = Evaluator(reader=server.reader, effects=None, actor=ONLOOKER, bundle=server.bundle())
        await look.read([LoadOf("lab")])
        if renews:
            await look.renew_shared(since=server.clock)
        return len([path for path in asked if path.endswith("/pods")])

    server, asked = Server(), []
    get, server.now = server.get, lambda: server.case.now
    server.get = lambda path, query=None: asked.append(path) or get(path, query)
    assert [asyncio.run(read()), asyncio.run(read())] == [1, 1]
    server.clock = 1
    assert asyncio.run(read(renews=True)) == 2
