"""An operator that keeps exiting is named with its cause, also at a moment when its pod is up."""

from copy import deepcopy

import pytest

from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.saved.load import load
from cnpg_unstick.saved.save import save
from tests.cases import commands_of, gist, recorded, words_of

RECORDING, POD = "operator-upgrade-lacks-rbac", "cnpg-controller-manager-7c9d6b5f4-w8n2t"
RIGHT = "list endpointslices.discovery.k8s.io"


def manager(case):
    return case.find(Subject.OPERATOR, POD)["status"]["containerStatuses"][0]


def up_for(seconds):
    case = recorded(RECORDING)
    manager(case).update(ready=True, state={"running": {"startedAt": case.ago(seconds)}})
    case.deployment["status"]["availableReplicas"] = 1
    lease = {"holderIdentity": f"{POD}_1", "leaseDurationSeconds": 15, "renewTime": case.ago(1)}
    case.find(Subject.OPERATOR, "db9c8771.cnpg.io")["spec"].update(lease, acquireTime=case.ago(seconds))
    return case


@pytest.mark.parametrize("moment", [lambda: recorded(RECORDING), lambda: up_for(60)], ids=["down", "up"])
def test_the_missing_right_is_named_and_that_nothing_can_fail_over(moment):
    verdict = moment().verdict()
    assert gist(verdict) == "Stalled None OperatorUnavailable"
    assert RIGHT in verdict.message
    assert "no failover" in words_of(verdict)
    assert commands_of(verdict) == []


def test_a_run_that_outlasts_the_others_ends_it():
    assert up_for(400).verdict().state == "Healthy"


def test_restarts_between_long_runs_are_no_loop():
    case = up_for(20)
    manager(case)["lastState"]["terminated"]["startedAt"] = case.ago(86400)
    assert case.verdict().state == "Healthy"


def test_one_short_run_of_an_old_pod_is_no_stall():
    case = up_for(20)
    case.find(Subject.OPERATOR, POD)["metadata"]["creationTimestamp"] = case.ago(30 * 86400)
    manager(case)["lastState"]["terminated"].update(startedAt=case.ago(40), finishedAt=case.ago(30))
    assert case.verdict().state == "Unknown"


def test_a_replica_that_is_sound_keeps_the_operator_running():
    case = up_for(60)
    other = deepcopy(case.find(Subject.OPERATOR, POD))
    other["metadata"]["name"] = POD[:-5] + "abcde"
    other["status"]["containerStatuses"][0].update(restartCount=0, lastState={})
    case.objects[Subject.OPERATOR].append(other)
    assert case.verdict().state == "Healthy"


def test_a_bundle_keeps_the_loop_and_its_cause(tmp_path):
    case = up_for(60)
    save(tmp_path / "bundle", [(case.bundle(), case.snapshot())])
    [saved] = load([str(tmp_path / "bundle")])
    assert saved.snapshot().operator.crash_loop == case.snapshot().operator.crash_loop
