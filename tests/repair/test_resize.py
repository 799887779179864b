"""A full instance's PVC is grown to the size in the spec, and never a stale standby's first."""

import pytest

from cnpg_unstick.model.related import Admission
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.model.step import Action, Step
from tests.cases import commands_of, plan_of, recorded
from tests.edits import annotate, both, forbid, silence, spec, status
from tests.repair.allowed import allowed, in_the_way

GROWN, STANDBY, PRIMARY_GONE = "disk-full-spec-grown", "disk-full-standby", "disk-full-standby-primary-gone"
OPT_IN = annotate("repair", "resize")


def storage(**fields):
    return lambda case: case.spec["storage"].update(fields)


def full_too(name):
    def edit(case):
        case.pod(name)["status"] = case.pod("pg-1")["status"]
        case.answers[name] = case.answers["pg-1"]

    return edit


def test_the_full_primarys_pvc_is_grown():
    assert allowed(GROWN, OPT_IN).decision().step == Step(Action.RESIZE, "pg-1")


def test_a_full_standbys_pvc_is_grown_while_the_primary_is_ready():
    assert allowed(STANDBY, OPT_IN, storage(size="2Gi")).decision().step == Step(Action.RESIZE, "pg-1")


def test_of_several_the_primarys_comes_first():
    case = allowed(GROWN, OPT_IN, full_too("pg-2"), status(currentPrimary="pg-2", targetPrimary="pg-2"))
    assert (plan_of(case.verdict()), in_the_way(case)) == (["resize pg-2", "resize pg-1"], [])


def test_no_standbys_is_grown_while_the_primary_has_no_pod():
    [refusal] = allowed(PRIMARY_GONE, OPT_IN, storage(size="2Gi")).verdict().blocked_by
    assert (refusal.guard, refusal.proven) == ("no-failover", True)


def test_no_standbys_is_grown_while_the_primary_is_ready_and_silent():
    case = allowed(STANDBY, OPT_IN, storage(size="2Gi"), silence("pg-2"))
    assert (in_the_way(case), commands_of(case.verdict())) == (["no-failover"], [])


def test_the_primarys_is_not_grown_while_a_standby_has_no_pod():
    assert in_the_way(allowed(GROWN, OPT_IN, lambda case: case.remove_pod("pg-3"))) == ["no-failover"]


def test_no_other_opt_in_covers_it_and_the_commands_stay():
    assert in_the_way(allowed(GROWN)) == ["opted-in"]
    verdict = recorded(GROWN).verdict()
    assert (verdict.repairing, "repair=resize" in verdict.next_step) == ("NotOptedIn", True)
    assert ["patch pvc pg-1" in line for line in commands_of(verdict)] == [True]


def test_a_class_that_cannot_expand_stops_it_before_any_claim():
    case = allowed(GROWN, OPT_IN)
    case.extras["dry_runs"][Step(Action.RESIZE, "pg-1")] = Admission(False, "must support resize")
    assert (in_the_way(case), case.decision().record) == (["step-accepted"], None)


def test_it_does_not_free_an_operator_that_would_delete_pvcs():
    no_reuse = spec(nodeMaintenanceWindow={"inProgress": True, "reusePVC": False})
    assert in_the_way(allowed(GROWN, OPT_IN, no_reuse)) == ["volumes-safe"]


@pytest.mark.parametrize(
    "edit",
    [
        storage(size="1Gi"),
        storage(resizeInUseVolumes=False),
        forbid(Subject.PVCS),
        status(targetPrimary="pg-2"),
        both(
            full_too("pg-2"),
            lambda c: c.find(Subject.PVCS, "pg-1")["spec"]["resources"].update(requests={"storage": "5Gi"}),
        ),
    ],
    ids=["not raised", "resizing is off", "PVCs unseen", "primary changing", "primary grown and still full"],
)
def test_there_is_no_plan_unless_the_spec_asks_for_it_and_the_primary_is_settled(edit):
    assert allowed(GROWN, OPT_IN, edit).verdict().plan == ()
