"""Instances that disagree on their configuration."""

import pytest

from cnpg_unstick.model.snapshot import Subject
from tests.cases import Case, plan_of
from tests.diagnosis.making import assert_stalled


def test_pods_of_one_version_that_disagree_have_drifted_and_the_file_shows_how():
    case = Case.ready_to_repair("healthy")
    case.answers["pg-2"]["loadedConfigurationHash"] = "0" * 64
    case.files["pg-2"] = case.files["pg-2"].replace("'400'", "'200'") + "\napp.token = 's3cret'"
    verdict = assert_stalled(case, "ConfigurationDrift", "not been applied by pg-2")
    assert {d.setting: d.values["pg-2"] for d in verdict.diff} == {
        "app.token": "(hidden value 1)",
        "max_connections": "200",
    }
    assert (verdict.plan, verdict.repairing) == ((), "NoSafeRepair")
    assert "s3cret" not in repr(verdict) + repr(case.snapshot())


def test_hashes_that_differ_just_after_an_edit_are_no_stall():
    case = Case("healthy")
    case.answers["pg-2"]["loadedConfigurationHash"] = "0" * 64
    case.cluster["metadata"]["managedFields"] = [{"time": case.ago(2), "fieldsV1": {"f:spec": {}}}]
    assert case.verdict().state == "Progressing"


def test_a_split_that_cannot_be_rebuilt_has_to_last_and_says_why_there_is_no_diff():
    case = Case("split-1-stalled", stall_after="5m")
    case.answers["pg-3"]["loadedConfigurationHash"] = "0" * 64
    case.files, case.gaps[Subject.SETTINGS] = {}, "no permission for pods/exec"
    assert case.verdict().state == "Progressing"
    case.annotate({"cnpg-unstick.io/stall-after": "2m"})
    verdict = assert_stalled(case, "ConfigurationSplit", "no permission for pods/exec")
    assert (verdict.confidence, plan_of(verdict)[0]) == ("likely", "evict pg-2")


def test_with_no_way_to_any_pod_the_api_objects_give_a_likely_split():
    case = Case("split-1-stalled")
    case.answers = dict.fromkeys(case.answers, "forbidden")
    assert assert_stalled(case, "ConfigurationSplit", "forbidden").confidence == "likely"


@pytest.mark.parametrize(
    "phase", ["Cluster in healthy state", "Cluster upgrade delayed", "Waiting for user action"]
)
def test_a_stale_phase_does_not_hide_a_split(phase):
    case = Case("split-1-stalled")
    case.status["phase"] = phase
    assert_stalled(case, "ConfigurationSplit")
    assert not [line for line in case.verdict().evidence if line.startswith("Also")]
