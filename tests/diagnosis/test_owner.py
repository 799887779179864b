"""Waits that the owner chose."""

import pytest

from tests.diagnosis.making import HEALTHY, assert_names_the_cause, rolling
from tests.edits import annotate, both, unready


def gone(pod):
    def edit(case):
        case.remove_pod(pod)
        case.status["instancesStatus"]["healthy"].remove(pod)

    return edit


CAUSES = {
    "a pod missing while another is fenced": (
        HEALTHY,
        both(gone("pg-3"), unready("pg-2"), annotate("cnpg.io/fencedInstances", '["pg-2"]')),
        "Fenced",
        "create the pod of pg-3",
    ),
}


@pytest.mark.parametrize("cause", CAUSES)
def test_it_names_the_cause_and_not_its_look_alike(cause):
    assert_names_the_cause(*CAUSES[cause])


@pytest.mark.parametrize(
    ("annotations", "phase", "reason"),
    [
        ({"cnpg.io/fencedInstances": '["*"]'}, "Cluster in healthy state", "Fenced"),
        ({"cnpg.io/reconciliationLoop": "disabled"}, "Cluster in healthy state", "ReconciliationDisabled"),
        ({}, "Cluster upgrade delayed", "RolloutDelayed"),
    ],
)
def test_a_wait_that_the_owner_chose_is_no_stall(annotations, phase, reason):
    case = rolling().annotate(annotations)
    case.status["phase"] = phase
    assert (case.verdict().state, case.verdict().reason) == ("Waiting", reason)
