"""A pod's trouble may be its node's."""

import pytest

from cnpg_unstick.model.snapshot import Subject
from tests.cases import node
from tests.diagnosis.making import assert_names_the_cause

CAUSES = {
    "an exited container on a node that does not answer": (
        "postgres-exited-not-restarted",
        lambda case: case.objects.update(
            {Subject.NODES: [node(case.pod("pg-1")["spec"]["nodeName"], ready=False)]}
        ),
        "NodeLost",
        "is not ready",
    ),
}


@pytest.mark.parametrize("cause", CAUSES)
def test_it_names_the_cause_and_not_its_look_alike(cause):
    assert_names_the_cause(*CAUSES[cause])
