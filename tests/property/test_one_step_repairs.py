"""What holds for every repair of one step. The referee watches these too."""

import pytest

from cnpg_unstick.model.record import Stage
from tests.mistakes import make_mistake
from tests.property.ending import settle
from tests.property.mishaps import Crash
from tests.property.process import Request
from tests.property.referee import CLOSED_WINDOW
from tests.property.scenario import Scenario, Setup
from tests.property.setups import ALONE, AWAITED, DOWN, HUNG, STRANDED
from tests.property.troubles import NO_TROUBLE

REPAIRS = [
    (STRANDED, "remove pg-3"),
    (Setup.of("tag corrected forward", "replicas"), "remove pg-3"),
    (Setup.of("memory reverted", "replicas"), "remove pg-3"),
    (Setup.of("container not restarted", "replicas"), "remove pg-3"),
    (DOWN, "remove pg-1"),
    (HUNG, "remove pg-1"),
    (Setup.of("container not restarted", "outage", **ALONE), "remove pg-1"),
    (Setup.of("primary's image withdrawn", "outage"), "remove pg-1"),
    (Setup.of("join hangs", "outage", **ALONE), "delete the Job"),
    (AWAITED, "switch over to pg-2"),
    (Setup.of("restart awaited", "supervised"), "switch over to pg-2"),
    (Setup.of("primary's disk full", "resize"), "grow pg-1 to 2Gi"),
    (Setup.of("standby's disk full", "resize"), "grow pg-3 to 2Gi"),
    (Setup.of("WAL gone", "rebuild"), "mark pg-3"),
]
IDS = [f"{setup.trouble}, {setup.repair}" for setup, _ in REPAIRS]


@pytest.mark.parametrize(("setup", "deed"), REPAIRS, ids=IDS)
def test_one_step_repairs_it_also_after_a_crash_between_claim_and_step(setup, deed):
    scenario = Scenario(setup)
    scenario.process().ambush = Request.STEP, Crash(arrives_after=None)
    while scenario.server.stage is None:
        scenario.look(after=11)
    assert scenario.deeds == []
    scenario.watch_for(400)
    assert (settle(scenario).record.stage, scenario.deeds) == (Stage.SUCCEEDED, [deed])
    assert (scenario.cluster.healthy, scenario.cluster.history.lost_bytes) == (True, 0)


@pytest.mark.parametrize("setup", [setup for setup, _ in REPAIRS], ids=IDS)
@pytest.mark.parametrize("hindrance", ["every other opt-in", "a closed window"])
def test_without_its_opt_in_or_outside_its_window_nothing_is_written(setup, hindrance):
    scenario = Scenario(setup)
    others = {"switchover", "outage", "supervised", "resize", "rebuild"} - {setup.repair}
    others -= {"switchover"} if setup.repair == "replicas" else set()
    scenario.annotate(*(("window", CLOSED_WINDOW) if "window" in hindrance else ("repair", ",".join(others))))
    assert scenario.watch_for(600).decision.verdict.plan
    assert (scenario.server.writes, scenario.cluster.healthy) == (0, False)


def test_a_mistake_that_stands_is_never_repaired():
    for which in ("image", "secret", "memory", "library"):
        scenario = Scenario(Setup.of(NO_TROUBLE, "switchover,outage", **ALONE))
        make_mistake(scenario.cluster, which)
        verdict = scenario.watch_for(900).decision.verdict
        assert (verdict.impact, verdict.plan, scenario.server.writes) == ("Down", (), 0), which
