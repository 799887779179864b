"""Files as people really have them give the clean file's result, or a message that names the place."""

import json
import textwrap
import zipfile

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.cases import RECORDINGS

STALLED = RECORDINGS / "split-1-stalled"
YAML = (STALLED / "objects.yaml").read_text()
ITEMS = yaml.safe_load(YAML)["items"]
CLUSTER = yaml.safe_dump(ITEMS[0])
ANSWERS = [f"-f{path}" for path in (*STALLED.glob("*.status.json"), STALLED / "operator.yaml")]

FORMS = {
    "list": YAML,
    "json": json.dumps({"kind": "List", "items": ITEMS}, indent=4),
    "json array": json.dumps(ITEMS),
    "json stream": "\n".join(map(json.dumps, ITEMS)),
    "documents": yaml.safe_dump_all(ITEMS),
    "appended": "".join(map(yaml.safe_dump, ITEMS)),
    "no kinds": yaml.safe_dump(
        [{k: v for k, v in item.items() if k not in ("kind", "apiVersion")} for item in ITEMS]
    ),
    "unquoted": YAML.replace('"on"', "on")
    .replace('"400"', "400")
    .replace(': "2026', ": 2026")
    .replace('Z"\n', "Z\n"),
}
WRAPPINGS = {
    "bare": "{}",
    "fence": "Here is mine: see below\n\n```yaml\n{}\n```\nThanks!",
    "prompt": "$ kubectl get cluster,pods -o yaml\n{}\n$ ",
    "host prompt": "me@box:~/db$ kubectl get cluster -o yaml\n{}\nme@box:~/db$",
    "powershell": "PS C:\\Users\\me> kubectl get cluster -o yaml\n{}\nPS C:\\Users\\me> ",
    "fence and prompt": "```console\n% k get all\n{}\n```",
    "jira": "{{code:yaml}}\n{}\n{{code}}",
}
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]
SEEDED = settings(max_examples=60, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))


@pytest.fixture(scope="module")
def explain(cli):
    return lambda data, *more: cli("explain", "-f-", "-ojson", *more, stdin=data)


@pytest.fixture(scope="module")
def clean(explain):
    result = explain(YAML.encode(), *ANSWERS)
    assert result.clusters[0]["confidence"] == "proven"
    return result


@SEEDED
@given(*map(st.sampled_from, (list(FORMS), list(WRAPPINGS), ENCODINGS, ["\n", "\r\n"], ["", "    "])))
def test_any_form_wrapping_and_encoding_reads_like_the_clean_file(
    explain, clean, form, wrapping, encoding, newline, indent
):
    text = WRAPPINGS[wrapping].format(textwrap.indent(FORMS[form], indent))
    assert explain(text.replace("\n", newline).encode(encoding), *ANSWERS) == clean


def paths_in(value, path=()):
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    return [found for key, child in children for found in ((*path, key), *paths_in(child, (*path, key)))]


def with_value(document, path, value):
    edited = parent = json.loads(json.dumps(document))
    for key in path[:-1]:
        parent = parent[key]
    parent[path[-1]] = value
    return edited


JUNK = st.sampled_from([None, True, -1, 10**30, 1.5, "", "text", "\x1b[2J", [], [[]], [None], {}, {"a": [1]}])


@settings(SEEDED, max_examples=300)
@given(st.sampled_from(paths_in(ITEMS[:2])), JUNK)
def test_a_wrong_value_anywhere_gives_a_verdict_or_names_the_file(explain, path, junk):
    result = explain(json.dumps(with_value(ITEMS, path, junk)).encode(), *ANSWERS)
    assert "This is a bug" not in result.err
    assert result.out or "standard input" in result.err


@settings(SEEDED, max_examples=150)
@given(
    st.sampled_from(paths_in(ITEMS[0])), st.sampled_from(["...", "<redacted>", "***", "[REDACTED]", "xxx"])
)
def test_a_placeholder_anywhere_in_a_pasted_cluster_still_gives_a_verdict(explain, path, placeholder):
    text = yaml.safe_dump(with_value(ITEMS[0], path, "PLACEHOLDER")).replace("PLACEHOLDER", placeholder)
    assert len(explain(text.encode()).clusters) == 1


@settings(SEEDED, max_examples=200)
@given(st.binary(max_size=200) | st.text("{}[]:-&*!|>'\"\n abc%#,?", max_size=60).map(str.encode))
def test_what_is_no_cluster_is_refused_by_name(explain, data):
    result = explain(data)
    assert (result.status, "standard input" in result.err) == (2, True)


def test_a_cluster_alone_gives_what_is_likely_and_the_command_for_the_rest(explain):
    pasted = CLUSTER.replace("  certificates:\n", "  ...\n  certificates:\n").replace("8b442dcc", "1dc9a2909")
    [cluster] = explain(pasted.encode()).clusters
    assert (cluster["reason"], cluster["confidence"], cluster["plan"]) == ("ConfigurationSplit", "likely", [])
    assert "cnpg-unstick explain pg --save bundle -n shop" in cluster["nextStep"]


def test_a_healthy_phase_alone_is_not_called_healthy(explain):
    healthy = yaml.safe_load((RECORDINGS / "healthy" / "objects.yaml").read_text())["items"][0]
    assert explain(json.dumps(healthy).encode()).status == 3


def test_a_pod_left_out_of_the_files_is_not_taken_for_a_refused_one(explain):
    [cluster] = explain(json.dumps(ITEMS[:2]).encode(), "--stall-after=1s").clusters
    assert cluster["reason"] == "ConfigurationSplit"
    assert "the files lack pg-2 and pg-3" in cluster["evidence"][-1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("$ kubectl get\nkind: Cluster\nspec:\n\tinstances: 3\n", "line 4: this is not valid YAML"),
        ('{"kind": "Cluster",\n "spec": {"instances": 3', "line 2: this is not valid JSON"),
        (
            "kind: Cluster\nspec:\n  instances: 3\n  instances: 2\n",
            "line 3: the mapping that begins here gives one key two",
        ),
        (
            "kind: Cluster\nmetadata: {name: pg}\nspec: {instances: three}",
            "Cluster pg: spec.instances is not a whole number",
        ),
        ("kind: Cluster\nspec: {{ .Values.spec }}", "render it first"),
        ("apiVersion: cluster.x-k8s.io/v1beta1\nkind: Cluster\n", "No CloudNativePG Cluster"),
        ("", "No CloudNativePG Cluster"),
        ("[" * 100_000, "nested more than 100 levels"),
        ("a: " + "[" * 100_000, "nested more than 100 levels"),
        ("[" * 200 + "]" * 200, "nested more than 100 levels"),
        (
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30)),
            "aliases stand for more",
        ),
    ],
    ids=lambda value: value[:30],
)
def test_bad_input_is_refused_with_its_place_and_cause(explain, text, message):
    result = explain(text.encode())
    assert (result.status, "standard input" in result.err) == (2, True)
    assert message in result.err


def test_anchors_and_merges_are_followed(cli):
    text = "base: &base {instances: 3, maxSyncReplicas: 1}\nkind: Cluster\nspec: {<<: *base}\n"
    result = cli("preflight", "--from=1.26.1", "--to=1.27.0", "-f-", "-ojson", stdin=text.encode())
    assert result.clusters[0]["verdict"] == "WillStall"


def test_an_oversized_file_is_refused_unread(cli, tmp_path):
    with (tmp_path / "huge.yaml").open("wb") as sparse:
        sparse.truncate(2**40)
    assert (
        "huge.yaml: the input is larger than the limit of 1024 MiB"
        in cli("explain", "-f", tmp_path / "huge.yaml").err
    )


def test_a_zip_counts_by_its_unpacked_size(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("cnpg_unstick.saved.files.MOST_BYTES", 2**20)
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.yaml", " " * 2**21)
    assert "bomb.zip: the input is larger than the limit" in cli("explain", "-f", tmp_path / "bomb.zip").err


def test_a_truncated_zip_is_named(cli, tmp_path):
    (tmp_path / "cut.zip").write_bytes(
        (RECORDINGS / "cnpg-report" / "report-cluster.zip").read_bytes()[:3000]
    )
    assert "cut.zip: this zip file cannot be unpacked" in cli("explain", "-f", tmp_path / "cut.zip").err


def test_a_folder_reads_the_same_zipped_and_in_utf_16(cli, stalled, tmp_path):
    expected = cli("explain", "-f", stalled)
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.writestr("__MACOSX/._objects.yaml", b"\0\5\26")
        for path in stalled.iterdir():
            archive.writestr(f"stalled/{path.name}", path.read_text().replace("\n", "\r\n").encode("utf-16"))
    assert cli("explain", "-f", tmp_path / "all.zip") == expected


def test_now_is_the_option_else_the_bundles_own_time_and_never_a_deletion_time(cli):
    def state(recording, *options):
        return cli("explain", "-f", RECORDINGS / recording, "-ojson", *options).clusters[0]["state"]

    assert state("cnpg-report", "--stall-after=36m") == "Stalled"
    assert state("cnpg-report", "--stall-after=36m", "--now=2026-12-25T12:40:00Z") == "Progressing"
    assert state("primary-deleted-by-hand", "--stall-after=1s") == "Progressing"


def test_each_of_two_clusters_with_like_pod_names_gets_its_own_answers(cli):
    result = cli(
        "explain",
        "-ojson",
        *(f"-f{RECORDINGS / name}" for name in ("split-supervised", "split-two-instances")),
    )
    assert [(c["namespace"], c["confidence"]) for c in result.clusters] == [
        ("sup", "proven"),
        ("two", "proven"),
    ]
