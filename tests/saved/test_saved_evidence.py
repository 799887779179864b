"""Logs and answers, as people really save them, give the verdict of the originals or say what is wrong."""

import gzip
import json
import re
import shutil

import pytest

from tests.cases import folder_of


@pytest.fixture
def copy(tmp_path):
    return lambda recording: shutil.copytree(folder_of(recording), tmp_path / recording)


def entries(text):
    return [json.loads(line) for line in text.splitlines() if line.startswith("{")]


def as_jq_prints(text, **options):
    return "".join(json.dumps(entry, **{"indent": 2, **options}) + "\n" for entry in entries(text))


def renamed(text):
    return text.replace('"ts":', '"@when":').replace('"level":', '"severity":')


FORMS = {
    "jq .": as_jq_prints,
    "jq -S --tab": lambda text: as_jq_prints(text, indent="\t", sort_keys=True),
    "jq -s": lambda text: json.dumps(entries(text), indent=2),
    "jq -C": lambda text: re.sub(r'("\w+"):|(?m:^([{}])$)', "\x1b[1;34m\\g<0>\x1b[0m", as_jq_prints(text)),
    "fields renamed": renamed,
    "fields renamed, jq .": lambda text: as_jq_prints(renamed(text)),
    "prefixed": lambda text: re.sub("(?m)^{", "[pod/pg/postgres] 2026-12-26T16:00:00Z {", text),
}


@pytest.mark.parametrize("ending", [".log", ".json"])
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("recording", ["parameter-rejected", "resize-refused"])
def test_a_log_in_another_form_reads_like_the_original(cli, copy, recording, form, ending):
    folder = copy(recording)
    original = cli("explain", "-f", folder, "-ojson", "--stall-after=30s")
    assert "log" in " ".join(original.clusters[0]["evidence"])
    for log in list(folder.glob("*.log")):
        text = FORMS[form](log.read_text())
        log.rename(log.with_suffix(ending)).write_text(text)
    assert cli("explain", "-f", folder, "-ojson", "--stall-after=30s") == original


UNREADABLE = {
    "empty": lambda _: b"",
    "an error": lambda _: b"Error from server (Forbidden): pods is forbidden\n",
    "messages alone": lambda text: "\n".join(entry["msg"] for entry in entries(text)).encode(),
    "records alone": lambda text: "\n".join(json.dumps(e.get("record")) for e in entries(text)).encode(),
    "no times": lambda text: re.sub('"ts":"[^"]*",', "", text).encode(),
    "wrapped by a terminal": lambda text: re.sub("(.{200})", "\\1\n", text).encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("spoil", UNREADABLE.values(), ids=UNREADABLE)
def test_a_log_that_cannot_be_read_is_named_and_gives_no_good_news(cli, copy, tmp_path, spoil):
    log = copy("parameter-rejected") / "pg-2.log"
    log.write_bytes(spoil(log.read_text()))
    result = cli("explain", "-f", log.parent, "-ojson", "--save", tmp_path / "bundle")
    assert (result.status, f"Cannot read the log {log}" in result.err) == (3, True)
    assert "pg-2.log" in result.clusters[0]["message"]
    assert cli("explain", "-f", tmp_path / "bundle").status == 3
    assert cli("preflight", "-f", log.parent).status == 3


def test_an_unreadable_log_hides_no_stall_and_spoils_no_other_folder(cli, copy, stalled):
    (stalled / "pg-1.log").write_text("?")
    result = cli("explain", "-f", stalled, "-f", copy("healthy-with-plugin"), "-ojson")
    assert [cluster["state"] for cluster in result.clusters] == ["Stalled", "Healthy"]


@pytest.mark.parametrize(("answer", "name"), [("pg-1", "pg-2"), ("pg-2", "pg-1")])
def test_an_answer_under_another_pods_name_is_not_that_pods(cli, copy, answer, name):
    folder = copy("healthy-1.30")
    shutil.copy(folder / f"{answer}.status.json", folder / f"{name}.status.json")
    result = cli("explain", "-f", folder, "-ojson")
    [cluster] = result.clusters
    assert (cluster["state"], cluster["reason"]) == ("Unknown", None)
    assert f"{name}.status.json holds the answer of {answer}" in result.err


def test_answers_that_were_swapped_go_to_their_own_pods(cli, copy):
    folder = copy("healthy-1.30")
    original = cli("explain", "-f", folder).out
    first, second = folder / "pg-1.status.json", folder / "pg-2.status.json"
    for path, text in ((first, second.read_text()), (second, first.read_text())):
        path.write_text(text)
    assert cli("explain", "-f", folder).out == original


def test_a_byte_that_is_no_text_is_refused_in_objects_and_harmless_in_a_log(cli, copy):
    folder = copy("parameter-rejected")
    log, objects = folder / "pg-1.log", folder / "objects.yaml"
    log.write_bytes(b"caf\xe9\n" + log.read_bytes())
    assert cli("explain", "-f", folder).status == 1
    objects.write_bytes(b"# one\n# caf\xe9\n" + objects.read_bytes())
    result = cli("explain", "-f", folder)
    assert (result.status, "objects.yaml: line 2 is not valid UTF-8" in result.err) == (2, True)
