"""The plan for a configuration split."""

from tests.cases import Case, plan_of
from tests.diagnosis.making import assert_stalled, under_operator


def test_an_operator_that_passes_the_split_itself_is_left_to_it():
    case = under_operator(Case.ready_to_repair("split-1-stalled"), "8b59f395")
    decision = case.decision()
    assert (decision.plan, decision.verdict.reason) == ((), "RolloutNotStarted")


def test_stalled_and_then_upgraded_the_odd_pod_is_the_newer_one():
    verdict = under_operator(Case("split-1-stalled"), "9daa6813").verdict()
    assert plan_of(verdict) == ["evict pg-3"]
    assert verdict.afterwards == "The operator then replaces pg-2, then switches over and replaces pg-1."


def test_with_no_fresh_pod_and_no_confirmed_recipe_there_is_no_plan():
    case = under_operator(Case("split-1-stalled"), "9daa6813")
    case.answers["pg-3"]["loadedConfigurationHash"] = "0" * 64
    assert (case.verdict().plan, case.verdict().repairing) == ((), "NoSafeRepair")


def test_a_replica_cluster_is_diagnosed_and_never_repaired():
    case = Case.ready_to_repair("split-1-stalled")
    case.spec["replica"] = {"enabled": True}
    assert (assert_stalled(case, "ConfigurationSplit").repairing, case.decision().step) == (
        "NoSafeRepair",
        None,
    )


def test_the_switchover_goes_to_a_synchronous_standby_and_then_to_the_least_behind():
    case = Case("split-2-standbys-replaced")
    case.answers["pg-1"]["currentLsn"] = case.answers["pg-3"]["replayLsn"] = "1/100"
    case.answers["pg-2"]["replayLsn"] = "1/0"
    assert plan_of(case.verdict())[0] == "switchover pg-3"
    case.link("pg-3")["syncState"] = "potential"
    assert plan_of(case.verdict())[0] == "switchover pg-2"


def test_the_switchover_that_the_owner_is_asked_for_holds_still_and_is_not_asked_for_twice():
    case = Case("split-2-standbys-replaced").annotate({"cnpg-unstick.io/repair": "replicas"})
    case.answers["pg-1"]["currentLsn"] = case.answers["pg-3"]["replayLsn"] = "1/100"
    case.answers["pg-2"]["replayLsn"] = "1/0"
    assert "kubectl cnpg promote pg pg-2" in case.verdict().next_step
    case.status.update(targetPrimary="pg-3", targetPrimaryTimestamp=case.ago(1))
    verdict = case.verdict()
    assert "promote" not in verdict.repair_message + verdict.next_step
