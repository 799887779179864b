"""Troubles that one step repairs, each with its opt-in."""

from tests.property.scenario import Scenario, Setup

ALONE = {"instances": 1, "update_method": "restart"}
AWAITED = Setup.of("minor upgrade awaited", "supervised")
DOWN = Setup.of("image reverted", "outage", **ALONE)
HUNG = Setup.of("library reverted", "outage", **ALONE)
STRANDED = Setup.of("secret reverted", "replicas")


def about_to_begin(setup):
    scenario = Scenario(setup)
    scenario.look()
    scenario.wait(10)
    return scenario
