"""What holds for every row of the table of sources."""

import asyncio
import json
import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest
import yaml

from cnpg_unstick.kube import resources
from cnpg_unstick.kube.api import ApiError
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.model.timings import TIMINGS
from cnpg_unstick.saved.load import load
from cnpg_unstick.saved.save import save
from cnpg_unstick.sources.access import Reach
from cnpg_unstick.sources.bundle import Bundle
from cnpg_unstick.sources.live import Reader
from cnpg_unstick.sources.table import RIGHTS, SOURCES
from tests.cases import RECORDINGS, log_line
from tests.manifests.rendering import CHART

# Bundles in users' hands hold these. Add to them, and change none.
STORED_AS = {
    "pods": Subject.PODS,
    "namespace": Subject.NAMESPACE,
    "own_namespace": Subject.OWN_NAMESPACE,
    "operator": Subject.OPERATOR,
    "record": Subject.RECORD,
    "fleet": Subject.FLEET,
    "jobs": Subject.JOBS,
    "claims": Subject.PVCS,
    "backups": Subject.BACKUPS,
    "events": Subject.EVENTS,
    "nodes": Subject.NODES,
    "volumes": Subject.VOLUMES,
    "webhooks": Subject.WEBHOOKS,
    "quotas": Subject.QUOTAS,
    "settings": Subject.SETTINGS,
    "object_stores": Subject.OBJECT_STORES,
    "operator_log": Subject.OPERATOR_LOG,
    "instance_logs": Subject.INSTANCE_LOGS,
    "budgets": Subject.BUDGETS,
    "schedules": Subject.SCHEDULES,
    "poolers": Subject.POOLERS,
}
# What the API server has besides the objects of the released bundle. A new source adds a sample here.
OWN = {"namespace": "shop", "labels": {"cnpg.io/cluster": "pg"}}
OF_PG = {"cluster": {"name": "pg"}}
LATER_OBJECTS = {
    Subject.SCHEDULES: [
        {"metadata": {"name": "nightly", **OWN}, "spec": {**OF_PG, "schedule": "@daily", "suspend": True}}
    ],
    Subject.POOLERS: [{"metadata": {"name": "pool", **OWN}, "spec": {**OF_PG, "instances": 2}}],
    Subject.OBJECT_STORES: [{"metadata": {"name": "backups", "namespace": "shop"}}],
    Subject.BUDGETS: [{"metadata": {"name": "pg-primary", **OWN}, "status": {"expectedPods": 1}}],
}
LOG_LINE = {"controller": "cluster", "namespace": "shop", "name": "pg", "msg": "Waiting", "level": "error"}

every_source = pytest.mark.parametrize("source", SOURCES.values(), ids=lambda source: source.stored_as)


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """A bundle as bec4393 wrote it, with something of every source that it knew, and every key set."""
    folder = tmp_path_factory.mktemp("released")
    shutil.unpack_archive(RECORDINGS.with_name("bundle-v1-full.tar.xz"), folder, filter="data")
    return folder / "bundle-v1-full"


class Server:
    """Serves each source's objects where the table says that they live."""

    def __init__(self, saved):
        self.now, self.monotonic, self._bundle = lambda: saved.now, lambda: 0, saved.bundle
        self._served = [(resources.CLUSTERS, saved.bundle.body)] + [
            (resources.LEASES if body.get("kind") == "Lease" else SOURCES[subject].resource, body)
            for subject, bodies in (saved.bundle.objects | LATER_OBJECTS).items()
            for body in bodies
            if subject is not Subject.OPERATOR_LOG
        ]

    async def get(self, path, query=None):
        if path == "/version":
            return {"gitVersion": "v1.34.3"}
        items = []
        for resource, body in self._served:
            namespace, name = body["metadata"].get("namespace"), body["metadata"]["name"]
            if path == resource.path(namespace, name):
                return body
            if path in (resource.path(namespace), resource.path()):
                items.append(body)
        if not items:
            raise ApiError(404, f"{path} has no sample in LATER_OBJECTS")
        return {"items": [body for body in items if selects((query or {}).get("fieldSelector", ""), body)]}

    async def status(self, namespace, pod):
        return self._bundle.answers[pod.name]

    async def metrics(self, namespace, pod):
        return 'cnpg_collector_pg_wal{value="size"} 1\n'

    async def custom_conf(self, namespace, pod):
        return self._bundle.files[pod.name]

    async def tail(self, *_, **__):
        return json.dumps(LOG_LINE) + "\n" + log_line("pg-1", "2026-12-26T16:00:00Z", "redo starts at 0/28")


def selects(selector, body):
    reason = dict(term.split("=", 1) for term in selector.split(",") if term).get("reason")
    return reason in (None, body.get("reason"))


@pytest.fixture(scope="module")
def live(released):
    async def read():
        reader = Reader(server, server, Reach(operator_namespace="cnpg-system"), TIMINGS)
        bundle = await reader.survey("shop", "pg")
        for subject in SOURCES:
            await (
                reader.add_files(bundle, bundle.pods)
                if subject is Subject.SETTINGS
                else reader.add(bundle, subject)
            )
        return bundle

    [saved] = load([str(released)])
    plugin = {"name": "barman-cloud.cloudnative-pg.io", "parameters": {"barmanObjectName": "backups"}}
    saved.bundle.body["spec"]["plugins"] = [plugin]
    server = Server(replace(saved, bundle=replace(saved.bundle)))
    return SimpleNamespace(bundle=asyncio.run(read()), now=saved.now)


@pytest.fixture(scope="module")
def loaded(live, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    save(folder, [(live.bundle, live.bundle.snapshot(live.now))])
    return load([str(folder)])[0]


@every_source
def test_what_was_read_live_is_what_its_bundle_gives_back(source, live, loaded):
    assert live.bundle.gaps.get(source.subject) is None
    found, kept = (
        bundle.files if source.subject is Subject.SETTINGS else bundle.objects[source.subject]
        for bundle in (live.bundle, loaded.bundle)
    )
    assert len(kept) == len(found) > 0
    if source.field:
        assert getattr(loaded.snapshot(), source.field) == getattr(
            live.bundle.snapshot(live.now), source.field
        )


def test_the_whole_snapshot_comes_back(live, loaded):
    assert loaded.snapshot() == live.bundle.snapshot(live.now)


@every_source
def test_a_gap_comes_back_under_the_stored_name_whatever_the_member_is_called(
    source, live, tmp_path, monkeypatch
):
    monkeypatch.setitem(SOURCES, source.subject, replace(source, stored_as="another name"))
    bundle = Bundle(body=live.bundle.body, gaps={source.subject: "forbidden"})
    save(tmp_path, [(bundle, bundle.snapshot(live.now))])
    assert json.loads((tmp_path / "bundle.json").read_text())["gaps"] == {"another name": "forbidden"}
    assert load([str(tmp_path)])[0].bundle.gaps == bundle.gaps


def test_every_subject_has_a_source_and_no_stored_name_changes():
    stored_as = {source.stored_as: subject for subject, source in SOURCES.items()}
    assert set(stored_as.values()) == set(Subject)
    assert STORED_AS.items() <= stored_as.items()


def test_the_chart_can_grant_every_right():
    """Its rules are one a line, so they are read here without Helm, and whichever value they are behind."""
    lines = (CHART / "templates/rights.yaml").read_text().splitlines()
    rules = yaml.safe_load("\n".join(line for line in lines if line.startswith("- {apiGroups")))
    granted = {
        (verb, group, name)
        for rule in rules
        if "resourceNames" not in rule
        for verb in rule["verbs"]
        for group in rule["apiGroups"]
        for name in rule["resources"]
    }
    needed = {
        (each.verb, each.resource.group, f"{each.resource.plural}/{each.subresource}".rstrip("/"))
        for each in (*SOURCES.values(), *RIGHTS)
    }
    assert needed - granted == set()


def items_of(text):
    """With every scalar as text, as the loader takes it. Only the messages that are read are saved again."""
    items = yaml.load(text, yaml.BaseLoader)["items"]
    for item in items:
        for each in (item, *item.get("status", {}).get("conditions", ())):
            each.pop("message", None)
    return sorted(items, key=repr)


def test_a_bundle_that_the_first_release_wrote_opens_whole(released, tmp_path):
    [saved] = load([str(released)])
    save(tmp_path, [(saved.bundle, saved.snapshot())])
    assert load([str(tmp_path)])[0].snapshot() == saved.snapshot()
    for old in released.iterdir():
        before, after = old.read_text(), (tmp_path / old.name).read_text()
        if old.name == "bundle.json":
            note, again = json.loads(before), json.loads(after)
            assert [line["detail"] for line in again["operatorLog"]] == [note.pop("loggedRefusal")]
            again["read"].remove("operator_log")
            assert note.items() <= again.items()
        elif old.suffix == ".yaml":
            assert items_of(after) == items_of(before)
        else:
            assert after == before
