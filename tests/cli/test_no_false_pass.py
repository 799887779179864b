"""Files that show too little, or that were not understood, never get an all-clear."""

import gzip
import json
import shutil
import textwrap
import zipfile

import pytest
import yaml

from cnpg_unstick.saved.load import load
from tests.cases import RECORDINGS, Case, job

WITH_PODS = sorted(p.parent.name for p in RECORDINGS.glob("*/objects.yaml") if p.parent.name != "hibernated")
HEAD = "apiVersion: postgresql.cnpg.io/v1\nkind: Cluster\nmetadata:\n  name: pg\n"
SAFE = HEAD + "spec:\n  instances: 3\n  storage: {size: 1Gi}\n"
SYNCHRONOUS = "  postgresql:\n    synchronous: {method: any, number: 1}\n"
STALLS = (SAFE + SYNCHRONOUS).replace("name: pg", "name: sync")
JSON_PATCH = "- {op: add, path: /spec/maxSyncReplicas, value: 1}\n"
BASE = {"base/cluster.yaml": SAFE, "base/kustomization.yaml": "resources: [cluster.yaml]"}


@pytest.fixture
def copy(tmp_path):
    return lambda recording: shutil.copytree(RECORDINGS / recording, tmp_path / recording)


@pytest.fixture
def preflight(cli, tmp_path):
    def run(files, *given):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        paths = (f"-f{tmp_path / name}" for name in given or [""])
        return cli("preflight", "--from=1.26.1", "--to=1.27.0", "-ojson", *paths)

    return run


def edit(path, change):
    document = yaml.safe_load(path.read_text())
    change(document["items"])
    path.write_text(yaml.safe_dump(document))


@pytest.mark.parametrize("recording", WITH_PODS)
def test_a_dump_of_the_objects_alone_is_a_stall_or_says_what_is_missing(cli, tmp_path, recording):
    result = cli("explain", "-f", RECORDINGS / recording / "objects.yaml", "-ojson", "--save", tmp_path)
    [cluster] = result.clusters
    if result.status != 1:
        assert (result.status, cluster["state"]) == (3, "Unknown")
        assert "/pg/status" in cluster["message"] or "--now" in cluster["nextStep"]
    assert cli("explain", "-f", tmp_path, "-ojson").out == result.out


def test_a_dump_with_its_time_shows_the_stall(cli, stalled):
    result = cli("explain", "-f", stalled / "objects.yaml", "-ojson", "--now=2026-12-25T13:00:00Z")
    assert (result.status, result.clusters[0]["reason"]) == (1, "ConfigurationSplit")


def test_one_missing_answer_is_enough_to_withhold_healthy(cli, copy):
    folder = copy("standby-replay-paused")
    [paused] = (p for p in folder.glob("*.status.json") if json.loads(p.read_text())["replayPaused"])
    paused.unlink()
    result = cli("explain", "-f", folder)
    assert (result.status, f"none from {paused.name[:4]}" in result.words) == (3, True)


@pytest.mark.parametrize("recording", ["healthy", "rolling-under-1.28.2"])
def test_a_job_that_the_cluster_counts_and_the_files_lack_is_missed(cli, copy, recording):
    folder = copy(recording)
    edit(folder / "objects.yaml", lambda items: items[0]["status"].update(jobCount=1))
    result = cli("explain", "-f", folder)
    assert (result.status, "Cannot see Jobs" in result.words) == (3, True)
    done = {"kind": "Job", **job("pg-3-join", succeeded=1)}
    done["metadata"]["namespace"] = Case(recording).cluster["metadata"]["namespace"]
    (folder / "jobs.json").write_text(json.dumps(done))
    assert cli("explain", "-f", folder).status == 0


def age_the_operators_file(folder):
    path = folder / "operator.yaml"
    path.write_text(path.read_text().replace("2026-12-25T", "2026-12-24T"))
    return folder


def test_an_operator_saved_earlier_is_judged_by_its_own_time(cli, copy, tmp_path):
    result = cli("explain", "-f", age_the_operators_file(copy("healthy")), "--save", tmp_path / "b")
    assert (result.status, "Lease was saved before the rest" in result.err) == (0, True)
    assert cli("explain", "-f", tmp_path / "b").out == result.out


def test_an_earlier_lease_does_not_tell_the_time_of_the_rest(cli, copy):
    assert cli("explain", "-f", age_the_operators_file(copy("rolling-under-1.28.2"))).status == 3


def test_a_lease_that_lapsed_in_the_clusters_own_file_is_an_outage(cli, copy):
    folder = age_the_operators_file(copy("healthy"))
    operator = yaml.safe_load((folder / "operator.yaml").read_text())["items"]
    (folder / "operator.yaml").unlink()
    edit(folder / "objects.yaml", lambda items: items.extend(operator))
    assert cli("explain", "-f", folder, "-ojson").clusters[0]["reason"] == "OperatorUnavailable"


def test_the_operators_manifest_is_no_sign_that_it_is_down(cli, tmp_path):
    deployment = Case("healthy").deployment
    del deployment["status"], deployment["metadata"]["uid"]
    (tmp_path / "all.yaml").write_text(f"{SAFE}---\n{yaml.safe_dump(deployment)}")
    assert cli("status", "-f", tmp_path, "-ojson").clusters[0]["state"] == "Unknown"


UNRELATED = {
    "tsconfig.json": '{\n  // why: because\n  "a": [1,\n}',
    "chart/templates/app.yaml": "kind: Deployment\nspec: {{ .Values.spec }}",
    "odd.yaml": "kind: Job\nmetadata: {labels: [a]}",
}


@pytest.mark.parametrize("name", UNRELATED)
def test_an_unrelated_file_that_does_not_parse_is_named_and_skipped(preflight, name):
    files = {"db.yaml": STALLS, name: UNRELATED[name]}
    result = preflight(files)
    assert result.clusters[0]["verdict"] == "WillStall"
    assert result.err.startswith("Skipped ")
    assert name in result.err
    assert preflight(files, *files).status == 2


@pytest.mark.parametrize(
    "text",
    [HEAD + "spec: {{ .Values.spec }}", '{"items": [{"metadata": {"resourceVersion": "1", "na'],
    ids=["template", "dump"],
)
def test_a_broken_file_that_may_matter_is_refused(preflight, text):
    result = preflight({"db.yaml": SAFE, "broken.yaml": text})
    assert (result.status, "broken.yaml, line" in result.err) == (2, True)


def overlay(text, **files):
    own = {f"prod/{name}.yaml": content for name, content in files.items()}
    return {**BASE, "prod/kustomization.yaml": f"resources: [../base]\n{text}", **own}


PATCH = f"{HEAD}spec:\n{SYNCHRONOUS}"
TARGETED = {"target": {"kind": "Cluster"}, "patch": JSON_PATCH}
FLUX = {"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "spec": {"patches": [TARGETED]}}
ARGO = {"apiVersion": "argoproj.io/v1alpha1", "spec": {"source": {"kustomize": {"patches": [TARGETED]}}}}
UNRENDERED = {
    "merge patch": (overlay("patches: [{path: p.yaml}]", p=PATCH),),
    "older merge patch": (overlay("patchesStrategicMerge: [p.yaml]", p=PATCH),),
    "inline merge patch": (overlay(f"patches: [{json.dumps({'patch': PATCH})}]"),),
    "JSON patch": (overlay("patchesJson6902: [{path: p.yaml, target: {kind: Cluster}}]", p=JSON_PATCH),),
    "inline JSON patch": (overlay(f"patches: [{json.dumps(TARGETED)}]"),),
    "target by name": (overlay("patches: [{path: p.yaml, target: {name: pg}}]", p=JSON_PATCH),),
    "replacement": (overlay("replacements: [{targets: [{select: {kind: Cluster}}]}]"),),
    "base left out": (overlay("", own=SAFE), "prod"),
    "patch alone": ({"p.yaml": HEAD + "spec: {instances: 5}"}, "p.yaml"),
    "loose JSON patch": ({"db.yaml": SAFE, "p.yaml": JSON_PATCH},),
    "Flux": ({**BASE, "flux.json": json.dumps(FLUX)},),
    "Argo CD": ({**BASE, "argo.json": json.dumps(ARGO)},),
}


@pytest.mark.parametrize("arguments", UNRENDERED.values(), ids=UNRENDERED)
def test_an_unrendered_overlay_is_refused(preflight, arguments):
    result = preflight(*arguments)
    assert (result.status, "kubectl kustomize" in result.err) == (2, True)


def test_an_overlay_that_patches_something_else_is_read(preflight):
    patches = "patches: [{path: app.yaml}, {path: p.yaml, target: {kind: Deployment}}]"
    result = preflight(overlay(patches, app="kind: Deployment\nmetadata: {name: app}", p=JSON_PATCH))
    assert (result.status, result.err) == (0, "")


@pytest.mark.parametrize(
    "files",
    [
        {"db.yaml": f"# ```\n# example\n# ```\n{STALLS}"},
        {"db.yaml": f"kind: Note\ncomment: |\n  ```\n{textwrap.indent(SAFE, '  ')}  ```\n---\n{STALLS}"},
        {"db.yaml": f'# logs look like {{"level":"info"}}\n{STALLS}'},
        {".deploy/db.yaml": STALLS},
        {".db.yaml": STALLS},
        {"db.jsonl": json.dumps(yaml.safe_load(STALLS))},
    ],
    ids=["fence in a comment", "fence in a value", "log line", "hidden folder", "hidden file", "JSON lines"],
)
def test_no_cluster_in_a_folder_is_overlooked(preflight, files):
    result = preflight({"safe.yaml": SAFE, **files})
    assert [(c["name"], c["verdict"]) for c in result.clusters] == [("sync", "WillStall"), ("pg", "Safe")]


def test_an_object_outside_the_fences_is_not_dropped(preflight):
    result = preflight({"db.yaml": f"{STALLS}```\n{SAFE}```\n"})
    assert (result.status, "line 1: this object is outside" in result.err) == (2, True)


def test_a_linked_folder_is_read_once(preflight, tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a/link").symlink_to(tmp_path)
    assert preflight({"a/safe.yaml": SAFE, "b/db.yaml": STALLS}, "a").status == 1


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"Name:         pg\nNamespace:    shop\nKind:         Cluster\n", "kubectl describe, which leaves"),
        (b"NAME   AGE   INSTANCES   READY\npg     1d    3           3\n", "a table from kubectl get"),
        (gzip.compress(SAFE.encode()), "such as a .tar.gz. Unpack it"),
        (b"a.yaml".ljust(257, b"\0") + b"ustar\x0000", "a tar archive. Unpack it"),
        (
            b"a0: &a0 [x]\n" + b"".join(b"a%d: &a%d [*a%d]\n" % (n + 1, n + 1, n) for n in range(1200)),
            "line 100: it is nested more than 100 levels",
        ),
        (b"a: &a %s\nb: [%s]" % (b"x" * 100_000, b"*a," * 2000), "aliases stand for more"),
    ],
    ids=["describe", "table", "gzip", "tar", "deep aliases", "long aliases"],
)
def test_what_cannot_be_read_is_called_what_it_is(cli, data, message):
    result = cli("explain", "-f-", stdin=data)
    assert (result.status, message in result.err) == (2, True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("zipped", [False, True])
def test_only_the_tail_of_a_log_is_read_and_counted(tmp_path, monkeypatch, encoding, zipped):
    def refusal(name):
        entry = {"level": "error", "namespace": "default", "name": name, "error": "unable to create Pod: no"}
        return json.dumps({**entry, "controller": "cluster"}) + "\n"

    monkeypatch.setattr("cnpg_unstick.saved.files.MOST_BYTES", 2**21)
    log = refusal("pg") + '{"level":"info"}\n' * 2**18 + refusal("sync")
    files = {"db.yaml": f"{SAFE}---\n{STALLS}".encode(), "operator-logs.jsonl": log.encode(encoding)}
    with zipfile.ZipFile(tmp_path / "report.zip", "w") as archive:
        for name, data in files.items():
            archive.writestr(f"logs/{name}", data)
            (tmp_path / name).write_bytes(data)
    everything = load([str(tmp_path / name) for name in (["report.zip"] if zipped else files)])
    logged = [[line.detail for line in saved.snapshot().operator_log or ()] for saved in everything]
    assert logged == [[], ["unable to create Pod: no"]]


def test_a_cluster_is_given_only_its_own_volumes_and_events(stalled):
    claim = Case("split-1-stalled").snapshot().pvcs[0]
    volumes = [{"kind": "PersistentVolume", "metadata": {"name": name}} for name in (claim.volume, "other")]
    about = {"name": "web", "namespace": "shop"}
    (stalled / "more.json").write_text(json.dumps([*volumes, {"involvedObject": about, "metadata": about}]))
    [saved] = load([str(stalled)])
    assert list(saved.snapshot().volume_affinity) == [claim.volume]
    assert "web" not in [event["involvedObject"]["name"] for event in saved.bundle.objects["Events"]]
