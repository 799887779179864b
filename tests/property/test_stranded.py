"""Stranded standbys, one story at a time. The referee watches these too."""

from cnpg_unstick.model.record import Stage
from cnpg_unstick.model.verdict import Repairing
from cnpg_unstick.sandbox.model import phases
from tests.mistakes import NEWER_IMAGE, make_mistake
from tests.property.ending import settle
from tests.property.scenario import Scenario, Setup
from tests.property.setups import STRANDED, about_to_begin
from tests.property.troubles import NO_TROUBLE


def test_a_fresh_pod_that_breaks_too_ends_the_repair_and_is_described():
    scenario = about_to_begin(Setup.of("tag corrected forward", "replicas"))
    scenario.world.break_image(NEWER_IMAGE)
    scenario.note_disturbance()
    verdict = scenario.watch_for(340).decision.verdict
    assert (verdict.repairing, verdict.reason) == (Repairing.FAILED, "PodNeverReady")
    assert (
        f"pg-3 was created again, and is broken too: image {NEWER_IMAGE} cannot be pulled"
        in verdict.repair_message
    )
    scenario.watch_for(3000)
    assert scenario.deeds == ["remove pg-3"]


def test_two_stranded_standbys_are_replaced_in_turn_and_the_pending_one_first():
    scenario = Scenario(STRANDED)
    scenario.cluster.abandon("pg-2")
    scenario.watch_for(900)
    assert (scenario.deeds, scenario.cluster.healthy) == (["remove pg-3", "remove pg-2"], True)


def test_a_dead_standby_is_not_held_against_the_switchover_that_has_to_wait_for_it():
    scenario = Scenario(Setup.of("image reverted", "replicas"))
    scenario.cluster.abandon("pg-2")
    scenario.cluster.edit_spec({"postgresql": {"parameters": {"max_connections": "500"}}})
    scenario.watch_for(1200)
    assert (scenario.deeds, scenario.cluster.healthy) == (["remove pg-3", "remove pg-2"], True)


def test_two_dead_standbys_that_the_budget_holds_are_replaced_once_the_owner_allows_deletion():
    scenario = Scenario(Setup.of("container not restarted", "replicas"))
    scenario.cluster.abandon("pg-2")
    verdict = scenario.watch_for(900).decision.verdict
    assert ([o.guard for o in verdict.blocked_by], scenario.deeds) == (["step-accepted"], [])
    assert "set cnpg-unstick.io/method=restart" in verdict.repair_message
    scenario.annotate("method", "restart")
    scenario.watch_for(900)
    assert (scenario.deeds, scenario.cluster.healthy) == (["remove pg-2", "remove pg-3"], True)


def test_after_a_catalogs_correction_the_operator_gets_its_turn():
    """It changes the image in the status, and not the Cluster's generation."""
    scenario = Scenario(Setup.of(NO_TROUBLE, "replicas"))
    cluster = scenario.cluster
    revert = make_mistake(cluster, "image")
    scenario.watch_for(400)
    generation, changed_at = cluster.generation, cluster.spec_changed_at
    cluster.edit_spec(revert)
    cluster.generation, cluster.spec_changed_at = generation, changed_at
    scenario.look(after=1)
    scenario.look(after=9)
    assert scenario.deeds == []
    scenario.look(after=1)
    assert scenario.deeds == ["remove pg-3"]


def test_a_dead_standby_is_replaced_though_it_keeps_the_phase_of_a_primarys_restart_from_ending():
    scenario = Scenario(Setup.of("container not restarted", "replicas"))
    scenario.cluster.set_phase(phases.RECREATING_PRIMARY)
    assert (settle(scenario).record.stage, scenario.deeds) == (Stage.SUCCEEDED, ["remove pg-3"])
