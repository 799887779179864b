"""`preflight --drain`, on files and against an API server."""

import json
import shutil
from dataclasses import replace

import pytest

from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.model.timings import TIMINGS
from tests.cases import RECORDINGS
from tests.drains import ZONE, Site, budget
from tests.recorded_server import RecordedServer, refusal

QUICK = replace(TIMINGS, second_reading_seconds=0)
ALL_PODS = "^/api/v1/pods$"


@pytest.fixture(scope="module")
def drains(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drains")
    shutil.unpack_archive(RECORDINGS.with_name("drains.tar.xz"), folder, filter="data")
    return folder


@pytest.mark.parametrize(
    ("recording", "node", "finishes", "fates", "saying"),
    [
        ("drain-lone", "node2", False, ["stays"], "no standby to switch over to"),
        ("drain-standby", "node1", True, ["waits"], "its volume can be used only on node1"),
        ("drain-standby", "node2", None, [None], "First get pg-3 running again"),
        ("drain-standby-also-cordoned", "node-a", False, ["stays"], "Uncordon node-b"),
        ("drain-single-no-reuse", "node-1", False, ["stays"], "reusePVC: true"),
    ],
)
def test_a_recorded_drain_that_stalls_is_foreseen(cli, drains, recording, node, finishes, fates, saying):
    arguments = ("preflight", "-f", drains / recording, "--drain", node)
    result, [cluster] = cli(*arguments), cli(*arguments, "-ojson").clusters
    assert (result.status, cluster["verdict"], cluster["commands"]) == (1, "WillStall", [])
    assert cluster["drain"]["finishes"] is finishes
    assert [each["fate"] for each in cluster["drain"]["instances"]] == fates
    assert saying in result.words
    assert "enablePDB: false" not in result.words


def test_the_json_has_all_that_preflight_has_and_the_manual_names_the_rest(cli, drains):
    usual, drained = (
        json.loads(cli("preflight", "-f", drains / "drain-lone", "-ojson", *more).out)
        for more in ((), ("--drain=node/node2", "--drain-selector", f"{ZONE} in (zone1,zone2)"))
    )
    assert (drained.keys() ^ usual.keys(), drained["nodes"]) == ({"nodes"}, ["node1", "node2"])
    [cluster] = drained["clusters"]
    assert cluster.keys() ^ usual["clusters"][0].keys() == {"drain"}
    manual = (RECORDINGS.parents[2] / "docs/preflight.md").read_text()
    assert all(f"`{key}`" in manual for key in (*cluster["drain"], *cluster["drain"]["instances"][0]))


def test_a_node_without_instances_passes(cli, drains):
    result = cli("preflight", "-f", drains / "drain-lone", "--drain", "node1")
    assert (result.status, result.words) == (0, "A drain of node1: 1 with no instance there.")


@pytest.mark.parametrize(
    ("options", "saying"),
    [
        (["--drain", "node1", "--drain", "nodee2"], "no Node nodee2"),
        (["--drain", "node1", "--drain-selector", "pool=none"], "pool=none"),
        (["--drain", ""], "names no node"),
        (["--drain-selector", " "], "names no label"),
        (["--drain-selector", "a=(b"], "not a label selector"),
        (["--drain", "node1", "--to", "1.30.0"], "not both"),
    ],
)
def test_a_mistake_in_naming_the_nodes_does_not_open_the_gate(cli, drains, options, saying):
    result = cli("preflight", "-f", drains / "drain-lone", *options)
    assert (result.status, saying in result.words) == (2, True)


def test_files_without_nodes_are_refused_with_the_way_to_save_them(cli, recordings):
    result = cli("preflight", "-f", recordings / "healthy", "--drain", "lab")
    assert (result.status, "pdb,pv,nodes" in result.words) == (2, True)


def test_a_bundle_keeps_what_shows_that_a_drain_hangs(cli, drains, tmp_path):
    cli("explain", "-f", drains / "drain-lone", "--save", tmp_path / "bundle")
    [cluster] = cli("preflight", "-f", tmp_path / "bundle", "--drain", "node2", "-ojson").clusters
    assert cluster["drain"]["finishes"] is False


def test_a_budget_in_the_files_counts_though_it_lacks_the_clusters_label(cli, drains, tmp_path):
    mine = {"kind": "PodDisruptionBudget", **budget("mine", {}, minAvailable=0)}
    mine["metadata"]["namespace"] = "lone"
    (tmp_path / "mine.json").write_text(json.dumps(mine))
    result = cli("preflight", "-f", drains / "drain-lone", "-f", tmp_path, "--drain", "node2")
    assert "mine" in result.words


@pytest.fixture
def server(cli, tmp_path):
    site = Site()
    for node in site.objects[Subject.NODES]:
        node["status"]["allocatable"] = {"pods": "110", "cpu": "4"}
    with RecordedServer(site, "healthy-1.30").listening(tmp_path) as server:
        server.drain = lambda node, *more: cli(
            "preflight", "--kubeconfig", server.kubeconfig, "--drain", node, *more, timings=QUICK
        )
        yield server


def test_a_live_drain_looks_at_every_namespace_and_lists_nodes_and_pods_once(server):
    result = server.drain("a")
    assert (result.status, "disruption: switchover" in result.words) == (0, True), result.words
    for path in ("/api/v1/nodes", "/api/v1/pods", "/apis/postgresql.cnpg.io/v1/clusters"):
        assert server.requests.count(path) == 1


def test_nodes_are_listed_once_for_a_cluster_in_trouble_too(server):
    server.case.make_unready("pg-2", since=900, state={"waiting": {"reason": "ImagePullBackOff"}})
    assert server.drain("a").status == 1
    assert server.requests.count("/api/v1/nodes") == 1


def test_a_cluster_that_is_elsewhere_costs_no_further_reads(server):
    assert server.drain("d").status == 0
    assert not [path for path in server.requests if "persistentvolume" in path or path == "/api/v1/pods"]


def test_other_pods_take_up_room(server):
    def stranger(node):
        spec = {"nodeName": node, "containers": [{"resources": {"requests": {"cpu": "4"}}}]}
        return {"metadata": {"name": f"on-{node}"}, "spec": spec}

    server.case.pod("pg-2")["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "1"}}
    server.failing[ALL_PODS] = 200, {"items": list(map(stranger, "acd"))}, {}
    result = server.drain("b")
    assert (result.status, "lack of room rules out a, c and d" in result.words) == (1, True)


@pytest.mark.parametrize("status", [403, 500])
@pytest.mark.parametrize("path", ["/nodes$", ALL_PODS, "/persistentvolumes/", "/poddisruptionbudgets$"])
def test_a_live_read_that_fails_does_not_open_the_gate(server, path, status):
    server.failing[path] = refusal(status)
    assert server.drain("b").status == 3
