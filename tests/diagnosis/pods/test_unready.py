"""Reasons that another detector gives too, for pods that are ready."""

import pytest

from cnpg_unstick.diagnosis.detectors.pods import unready
from tests.cases import Case


def test_a_former_primary_that_cannot_archive_is_named_ahead_of_the_failing_archive():
    verdict = Case("demoted-primary-cannot-archive").verdict()
    assert verdict.reason == "ArchivingFailing"
    assert "has not rejoined since the primary changed" in verdict.message


@pytest.mark.parametrize(
    ("recording", "reason"),
    [("standby-wal-gone", "StandbyWalRemoved"), ("standby-diverged", "StandbyDiverged")],
)
def test_a_standby_that_cannot_follow_keeps_its_reason_once_it_is_unready(recording, reason):
    case = Case(recording)
    [idle] = (i.name for i in case.snapshot().standbys if not case.snapshot().streams(i))
    case.make_unready(idle)
    assert next(unready.not_ready.detect(case.snapshot())).reason == case.verdict().reason == reason
