"""A standby that streams is not thereby one that replays."""

from dataclasses import replace
from datetime import timedelta

import pytest

from cnpg_unstick.diagnosis.progress import remember
from cnpg_unstick.repair.decide import decide
from tests.cases import Case, commands_of, gist


def behind(lag, lsn="0/1000"):
    case = Case("healthy-1.30", "5s")
    case.now += timedelta(seconds=5)
    case.link("pg-2").update(replayLag=lag, replayLsn=lsn)
    case.answers["pg-2"]["replayLsn"] = lsn
    return case


def test_replay_that_has_stopped_without_a_pause_is_a_stall_and_only_the_owner_restarts_it():
    verdict = behind("00:03:10.5").verdict()
    assert gist(verdict) == "Stalled Degraded ReplayStuck"
    assert commands_of(verdict) == []
    assert "kubectl cnpg restart pg pg-2" in verdict.next_step


@pytest.mark.parametrize("lag", ["00:00:31", "PT3M", ""])
def test_a_short_lag_or_one_that_cannot_be_read_is_no_trouble(lag):
    assert behind(lag).verdict().state == "Healthy"


def test_a_lag_that_lingers_after_it_has_caught_up_is_no_trouble():
    written = Case("healthy-1.30").answers["pg-1"]["currentLsn"]
    assert behind("00:03:10", written).verdict().state == "Healthy"


@pytest.mark.parametrize(("lsn", "state"), [("0/1000", "Stalled"), ("0/2000", "Healthy")])
def test_a_second_reading_tells_slow_from_stuck(lsn, state):
    first, second = behind("01:00:00").snapshot(), behind("01:00:00", lsn).snapshot()
    assert decide(replace(second, history=remember(remember(None, first), second))).verdict.state == state


def test_a_standby_that_was_slow_counts_as_stuck_from_when_it_last_moved():
    first, second = behind("01:00:00").snapshot(), behind("01:00:00", "0/2000").snapshot()
    later = replace(second, now=second.now + timedelta(seconds=50), operator=None)
    history = remember(remember(remember(None, first), second), later)
    verdict = decide(replace(later, history=history)).verdict
    assert (verdict.reason, verdict.since) == ("ReplayStuck", second.now)
