"""WAL does not reach the archive."""

import pytest

from tests.diagnosis.making import HEALTHY, assert_names_the_cause, condition
from tests.edits import answer, both, spec

CAUSES = {
    "archiving": (
        HEALTHY,
        both(
            condition("ContinuousArchiving", status="False", message="403"), answer("pg-1", readyWalFiles=1)
        ),
        "ArchivingFailing",
        "403",
    ),
    "archiving in a replica cluster, which counts no files": (
        HEALTHY,
        both(
            condition("ContinuousArchiving", status="False"),
            spec(replica={"enabled": True}),
            answer("pg-1", isPrimary=False, readyWalFiles=0),
        ),
        "ArchivingFailing",
        "pg-1",
    ),
}


@pytest.mark.parametrize("cause", CAUSES)
def test_it_names_the_cause_and_not_its_look_alike(cause):
    assert_names_the_cause(*CAUSES[cause])
