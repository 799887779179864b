import json
from dataclasses import replace

import pytest

from cnpg_unstick.cnpg.hashes import rebuild_all
from cnpg_unstick.model.related import Admission
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.repair.decide import decide
from cnpg_unstick.saved.load import load
from cnpg_unstick.saved.save import save
from tests.cases import RECORDINGS, Case, job
from tests.diagnosis.test_stalls_of_1_30 import RIGHT, gist
from tests.repair.test_guards import REFUSED, edited

SECRET = "s3cret-value"


def read_back(case, folder):
    save(folder, [(case.bundle(), case.snapshot())])
    return load([str(folder)])[0].snapshot()


@pytest.mark.parametrize("recording", sorted(path.name for path in RECORDINGS.iterdir()))
def test_a_saved_bundle_gives_the_same_answer(cli, tmp_path, recording):
    original = cli(
        "explain", "-f", RECORDINGS / recording, "-ojson", "--stall-after=30s", "--save", tmp_path / "b"
    )
    assert cli("explain", "-f", tmp_path / "b", "-ojson", "--stall-after=30s").out == original.out


@pytest.mark.parametrize(("recording", "edit"), [case[1:] for case in REFUSED])
def test_a_bundle_keeps_all_that_any_guard_reads(tmp_path, recording, edit):
    case = edited(recording, edit)
    live = replace(case.snapshot(), history=None)
    assert decide(read_back(case, tmp_path)).verdict == decide(live).verdict


def test_no_secret_is_saved_and_the_proof_still_holds(tmp_path):
    case = Case("split-1-stalled")
    case.spec["postgresql"]["parameters"]["app.key"] = SECRET
    case.spec.update(
        env=[{"name": "A", "value": SECRET}], newField=SECRET, bootstrap={"initdb": {"sql": SECRET}}
    )
    case.annotate({"note": SECRET, "cnpg.io/podPatch": SECRET})
    case.status["phaseReason"] = f"cannot connect with password={SECRET}"
    case.files["pg-1"] += f"\napp.key = '{SECRET}'"
    case.objects[Subject.JOBS] = [job("done", succeeded=1)]
    case.objects[Subject.JOBS][0]["spec"]["template"]["spec"] = {"containers": [{"command": [SECRET]}]}
    case.deployment["spec"]["template"]["spec"]["containers"][0]["env"].append({"name": "B", "value": SECRET})
    pod = case.pod("pg-1")
    pod["spec"]["containers"][0]["env"].append({"name": "C", "value": SECRET})
    pod["metadata"]["annotations"]["cnpg.io/podSpec"] = json.dumps(pod["spec"])
    true_hashes = {name: file.hash for name, file in rebuild_all(case.snapshot()).by_pod.items()}
    for name, digest in true_hashes.items():
        case.answers[name]["loadedConfigurationHash"] = digest

    before, after = case.verdict(), decide(read_back(case, tmp_path)).verdict

    everything = "".join(path.read_text() for path in tmp_path.iterdir())
    assert not [leak for leak in (SECRET, *true_hashes.values()) if leak in everything]
    assert (after.confidence, after.plan, after.diff) == ("proven", before.plan, before.diff)
    assert after.blocked_by == before.blocked_by


def test_no_message_takes_a_credential_into_a_bundle(tmp_path):
    leak = f"postgres://app@server:{SECRET}@db or password='it\\'s {SECRET}'"
    case = Case("split-1-stalled")
    case.objects[Subject.EVENTS][0]["message"] = leak
    case.objects[Subject.JOBS] = [job("done", succeeded=1, conditions=[{"reason": leak}], newField=[leak])]
    case.set_condition("Ready", message=leak)
    case.answers["pg-1"]["newField"], case.answers["pg-2"] = leak, leak
    case.gaps[Subject.NODES] = leak
    case.extras.update(admission={"pg-2": Admission(False, leak)})
    read_back(case, tmp_path)
    assert [path.name for path in tmp_path.iterdir() if SECRET in path.read_text()] == []


def test_several_clusters_get_a_folder_each(cli, tmp_path):
    sources = [f"-f{RECORDINGS / name}" for name in ("split-supervised", "split-two-instances")]
    original = cli("explain", *sources, "--save", tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["sup_pg", "two_pg"]
    assert cli("explain", "-f", tmp_path).out == original.out


def test_a_folder_with_anything_in_it_is_left_alone(cli, stalled):
    before = {path: path.read_bytes() for path in stalled.iterdir()}
    assert cli("explain", "-f", stalled, "--save", stalled).status == 2
    assert {path: path.read_bytes() for path in stalled.iterdir()} == before


def test_a_bundle_of_format_1_opens_whole(cli):
    saved = cli("explain", "-f", RECORDINGS.parent / "bundle-v1", "-ojson")
    expected = json.loads(cli("explain", "-f", RECORDINGS / "split-1-stalled", "-ojson").out)
    [never_saved] = (each for each in expected["clusters"][0]["checks"] if each["name"] == "certificates")
    never_saved.update(result="unknown", message="The Cluster's status does not say when they expire.")
    assert json.loads(saved.out) == expected


def test_a_bundle_of_a_later_format_is_refused_by_name(cli, stalled, tmp_path):
    cli("explain", "-f", stalled, "--save", tmp_path / "b")
    note = tmp_path / "b" / "bundle.json"
    note.write_text(note.read_text().replace('"formatVersion": 1', '"formatVersion": 2'))
    assert "bundle.json: this bundle has format 2" in cli("explain", "-f", tmp_path / "b").err


@pytest.mark.parametrize("recording", RIGHT)
def test_a_bundle_of_a_stall_on_1_30_gives_the_same_verdict(recording, tmp_path):
    case = Case(recording)
    save(tmp_path, [(case.bundle(), case.snapshot())])
    [saved] = load([str(tmp_path)])
    again, first = decide(saved.snapshot()).verdict, case.verdict()
    assert (gist(again), again.confidence, again.next_step) == (
        gist(first),
        first.confidence,
        first.next_step,
    )
