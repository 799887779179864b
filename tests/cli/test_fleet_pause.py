"""A terminal finds the fleet's pause wherever the controller runs, or says that it cannot."""

import pytest

from cnpg_unstick.cli import repair
from cnpg_unstick.cli.exits import Exit
from cnpg_unstick.model.snapshot import Subject
from tests.cases import Case, node
from tests.recorded_server import RecordedServer, refusal

FORBIDDEN = refusal(403, "forbidden")
DEPLOYMENTS, LEASES = "/v1/deployments$", "/v1/leases$"
NO_SEARCH = {DEPLOYMENTS: FORBIDDEN, LEASES: FORBIDDEN}


def deployment(namespace, watches=""):
    labels = {"app.kubernetes.io/name": "cnpg-unstick"}
    container = {"args": ["run"], "env": [{"name": "CNPG_UNSTICK_NAMESPACE", "value": watches}]}
    return {
        "kind": "Deployment",
        "metadata": {"name": "own-cnpg-unstick", "namespace": namespace, "labels": labels},
        "spec": {"template": {"spec": {"containers": [container]}}},
    }


def lease(namespace):
    return {"kind": "Lease", "metadata": {"name": "cnpg-unstick", "namespace": namespace}}


def paused(name, until="true"):
    return {"kind": "Namespace", "metadata": {"name": name, "annotations": {"cnpg-unstick.io/pause": until}}}


@pytest.fixture
def server(cli, tmp_path, monkeypatch):
    """Its `repair` notes what the first step would be judged on, and takes none."""

    async def follow(repairer, shown, screen):
        server.begun.append(repairer.adjust(shown))
        return Exit.FINE

    def run(*words, **options):
        where = ("--kubeconfig", server.kubeconfig, "--operator-namespace", "cnpg-system")
        return cli(words[0], "pg", *words[1:], *where, **options)

    monkeypatch.setattr(repair, "follow", follow)
    case = Case("split-1-stalled")
    case.objects[Subject.NODES] = [node("lab")]
    with RecordedServer(case, "split-1-stalled").listening(tmp_path) as server:
        server.begun, server.run = [], run
        yield server


@pytest.mark.parametrize(
    ("objects", "failing"),
    [
        ([deployment("tools"), paused("tools")], {LEASES: FORBIDDEN}),
        ([lease("tools"), paused("tools")], {DEPLOYMENTS: FORBIDDEN}),
        ([lease("a"), lease("b"), lease("c"), paused("a", "2001-01-01T00:00:00Z"), paused("b")], {}),
        ([lease("a"), lease("b"), paused("b")], {"namespaces/a$": FORBIDDEN}),
        ([paused("cnpg-system")], {}),
        ([paused("cnpg-system")], NO_SEARCH),
    ],
    ids=["Deployment", "Lease", "one of several", "one of two is closed", "no controller", "no search"],
)
def test_a_pause_that_can_be_seen_holds_whatever_is_assumed(server, objects, failing):
    server.others, server.failing = objects, failing
    result = server.run("repair", "--yes", "--assume-not-paused")
    assert (result.status, "pauses the whole fleet" in result.words, server.begun) == (1, True, [])
    [cluster] = server.run("explain", "-ojson").clusters
    assert "not-paused" in [objection["guard"] for objection in cluster["blockedBy"]]


@pytest.mark.parametrize(
    ("objects", "failing"),
    [
        ([], {}),
        ([], {LEASES: FORBIDDEN}),
        ([deployment("tools"), lease("tools")], {}),
        ([deployment("tools", watches="other another"), lease("tools"), paused("tools")], {}),
        ([deployment("cnpg-system")], NO_SEARCH),
    ],
    ids=["no controller", "one search", "not paused", "another team's", "beside the operator"],
)
def test_with_no_pause_in_sight_yes_is_enough(server, objects, failing):
    server.others, server.failing = objects, failing
    result = server.run("repair", "--yes")
    assert (result.status, len(server.begun)) == (0, 1), result.words


@pytest.mark.parametrize(
    "failing", [NO_SEARCH, {"namespaces/tools$": FORBIDDEN}], ids=["search", "Namespace"]
)
def test_where_it_cannot_tell_yes_is_refused_and_names_the_flag_that_settles_it(server, failing):
    server.others, server.failing = [deployment("tools")], failing
    refused = server.run("repair", "--yes")
    assert (refused.status, "--assume-not-paused" in refused.words, server.begun) == (1, True, [])
    assert server.run("repair", "--yes", "--assume-not-paused").status == 0
    assert Subject.OWN_NAMESPACE not in server.begun[0].gaps


@pytest.mark.parametrize(
    ("answers", "begins"), [(b"y\ny\n", 1), (b"y\nn\n", 0), (b"y\n", 0), (b"n\ny\n", 0), (b"", 0)]
)
def test_where_it_cannot_tell_it_asks(server, answers, begins):
    server.failing = NO_SEARCH
    result = server.run("repair", stdin=answers)
    assert ("Do you know that no controller" in result.words, len(server.begun)) == (True, begins)


def test_a_search_that_fails_is_not_taken_for_an_empty_one(server):
    server.failing = {LEASES: refusal(500)}
    assert (server.run("repair", "--yes", "--assume-not-paused").status, server.begun) == (3, [])
