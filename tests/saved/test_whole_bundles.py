"""A bundle shows that it is whole, and one of an earlier release is judged by what that release saved."""

import errno
import json
import shutil
from itertools import islice
from pathlib import Path

import pytest

from cnpg_unstick.saved import save as saving
from tests.cases import RECORDINGS, Case, folder_of


@pytest.fixture
def bundle(cli, tmp_path):
    cli("explain", "-f", RECORDINGS / "split-1-stalled", "--save", tmp_path / "bundle")
    return tmp_path / "bundle"


@pytest.fixture
def earlier(tmp_path):
    """`healthy-with-plugin`, as the code of each of these commits saved it."""
    shutil.unpack_archive(RECORDINGS.with_name("bundles-with-plugin.tar.xz"), tmp_path, filter="data")
    return tmp_path


def cuts_that_pass(cli, path):
    whole, passed = path.read_bytes(), []
    end_of_a_line = whole.rfind(b"\n", 0, len(whole) // 2) + 1
    for length in {0, 5, end_of_a_line, len(whole.rstrip()) - 1}:
        path.write_bytes(whole[:length])
        result = cli("explain", "-f", path.parent)
        if result.status != 2 or f"{path} is cut short" not in result.err:
            passed.append((path.name, length, result.err))
    path.write_bytes(whole)
    return passed


def test_a_cut_in_any_file_is_refused_by_name(cli, bundle):
    assert [cut for path in list(bundle.iterdir()) for cut in cuts_that_pass(cli, path)] == []


def test_any_missing_file_is_refused_by_name(cli, bundle):
    for path in list(bundle.iterdir()):
        aside = path.rename(bundle.with_name("aside"))
        result = cli("explain", "-f", bundle)
        assert (result.status, f"{path} is missing" in result.err) == (2, True)
        aside.rename(path)


def test_the_objects_can_be_named_alone_unless_they_are_cut(cli, bundle):
    objects = bundle / "objects.yaml"
    assert cli("explain", "-f", objects, "-ojson").clusters[0]["name"] == "pg"
    objects.write_text(objects.read_text().rpartition("- apiVersion")[0])
    assert "objects.yaml is cut short" in cli("explain", "-f", objects).err


def test_other_line_ends_and_a_name_hidden_by_hand_are_no_cut(cli, bundle):
    for path in bundle.iterdir():
        path.write_bytes(path.read_text().replace("shop", "x").replace("\n", "\r\n").encode("utf-16"))
    [cluster] = cli("explain", "-f", bundle, "-ojson").clusters
    assert (cluster["namespace"], cluster["reason"]) == ("x", "ConfigurationSplit")


@pytest.mark.parametrize(
    ("pattern", "save_again"),
    [("*.yaml", str.rstrip), ("*.json", str.rstrip), ("*.json", lambda text: json.dumps(json.loads(text)))],
    ids=["no last line break in YAML", "none in JSON", "JSON on one line"],
)
def test_a_whole_file_that_was_saved_again_reads_the_same(cli, bundle, pattern, save_again):
    before = cli("explain", "-f", bundle, "-ojson")
    for path in bundle.glob(pattern):
        path.write_text(save_again(path.read_text()))
    assert (cli("explain", "-f", bundle, "-ojson").out, before.status) == (before.out, 1)


def test_a_save_that_is_killed_leaves_nothing_that_opens(cli, tmp_path):
    cases = map(Case, ("split-supervised", "split-two-instances"))
    files = list(saving._files(tmp_path, [(case.bundle(), case.snapshot()) for case in cases]))
    for path, text in islice(files, len(files) - 1):
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        assert cli("explain", "-f", tmp_path).status == 2


def test_a_save_to_a_full_disk_says_so_and_leaves_the_folder_empty(cli, tmp_path, monkeypatch):
    def open_until_full(path, *arguments, real=Path.open, **options):
        if path == tmp_path / "pg-2.status.json":
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(path, *arguments, **options)

    monkeypatch.setattr(Path, "open", open_until_full)
    result = cli("explain", "-f", RECORDINGS / "healthy", "--save", tmp_path)
    assert (result.status, list(tmp_path.iterdir())) == (2, [])
    assert f"Cannot write the bundle: {tmp_path}: No space left on device" in result.err


@pytest.mark.parametrize("commit", ["bec4393", "73a6d64"])
def test_a_healthy_cluster_with_the_barman_plugin_is_healthy_in_an_earlier_bundle(cli, earlier, commit):
    result = cli("explain", "-f", earlier / commit, "-ojson", "--save", earlier / "again")
    assert result.clusters[0]["state"] == "Healthy"
    assert cli("explain", "-f", earlier / "again", "-ojson").out == result.out
    assert cli("preflight", "-f", earlier / commit, "-ojson").clusters[0]["verdict"] == "Safe"


def test_an_earlier_bundle_still_shows_a_change_that_it_did_save(cli, earlier):
    objects = earlier / "bec4393" / "objects.yaml"
    objects.write_text(objects.read_text().replace("resources: {}", "resources: {limits: {cpu: 2}}", 1))
    assert "outdated" in cli("explain", "-f", objects.parent).out


def test_a_cut_in_any_file_of_an_earlier_bundle_is_refused(cli, earlier):
    paths = list((earlier / "bec4393").iterdir())
    assert [cut for path in paths for cut in cuts_that_pass(cli, path)] == []


def test_a_log_beside_a_bundle_is_read(cli, tmp_path):
    recording = folder_of("parameter-rejected")
    without_logs = (f"-f{path}" for path in recording.iterdir() if path.suffix != ".log")
    assert cli("explain", *without_logs, "--save", tmp_path).status == 3
    assert cli("explain", "-f", tmp_path, "-f", recording / "pg-2.log").status == 1
