"""What the controller tells of a verdict."""

import pytest

from cnpg_unstick.controller import conditions
from cnpg_unstick.controller.hold import as_reported
from cnpg_unstick.controller.metrics import Gauges, summarize
from cnpg_unstick.execution.advance import Outcome
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.sources.summary import REPAIRING, STALLED
from tests.cases import Case


def outcome_of(case):
    return Outcome(snapshot=case.snapshot(), decision=case.decision(), body=case.cluster, record=None)


def without_operator(recording):
    case = Case(recording, stall_after="0s")
    case.deployment["status"].update(availableReplicas=0)
    case.find(Subject.OPERATOR, "db9c8771.cnpg.io")["spec"]["renewTime"] = case.ago(600)
    return case


@pytest.mark.parametrize(
    ("recording", "is_marked"),
    [
        ("healthy-1.30", False),
        ("supervised-env-change", False),
        ("rolling-under-1.28.2", True),
        ("env-reverted", True),
    ],
)
def test_an_operator_that_is_down_marks_only_the_clusters_with_work_for_it(recording, is_marked):
    case = without_operator(recording)
    assert case.verdict().reason == "OperatorUnavailable"
    written = conditions.wanted(as_reported(outcome_of(case), "").decision.verdict, {}, case.now)
    assert (written and written[STALLED].reason) == ("OperatorUnavailable" if is_marked else {})


@pytest.mark.parametrize(
    ("recording", "impact"),
    [("single-bad-image-reverted", "Down"), ("env-reverted", "Degraded"), ("split-1-stalled", "None")],
)
def test_the_impact_leads_the_condition_and_has_a_series(recording, impact):
    case = Case(recording)
    assert conditions.wanted(case.verdict(), {}, case.now)[STALLED].message.startswith(f"Impact: {impact}. ")
    clusters = [
        ("shop/pg", summarize(outcome_of(case))),
        ("shop/well", summarize(outcome_of(Case("healthy")))),
    ]
    gauges = Gauges(clusters=lambda: clusters, leading=lambda: True, watch_ages=dict, queue_depth=int)
    [family] = [family for family in gauges.collect() if family.name == "cnpg_unstick_cluster_impact"]
    assert [sample.labels for sample in family.samples] == [
        {"namespace": "shop", "cluster": "pg", "impact": impact}
    ]


def series_of(name, case):
    clusters = [("shop/pg", summarize(outcome_of(case)))]
    gauges = Gauges(clusters=lambda: clusters, leading=lambda: True, watch_ages=dict, queue_depth=int)
    return [sample.labels for family in gauges.collect() if family.name == name for sample in family.samples]


def test_the_condition_and_the_series_name_every_fault():
    case = Case("two-faults")
    stalled = conditions.wanted(case.verdict(), {}, case.now)[STALLED]
    assert stalled.reason == "OutdatedPodBroken"
    assert "Also ArchivingFailing (Pod pg-1): pg-1 cannot archive" in stalled.message.partition("Next:")[0]
    found = [(each["kind"], each["reason"]) for each in series_of("cnpg_unstick_finding", case)]
    assert found == [("stall", "OutdatedPodBroken"), ("stall", "ArchivingFailing")]


def test_two_findings_of_one_reason_are_one_series():
    assert len(series_of("cnpg_unstick_finding", Case("demoted-primary-cannot-archive"))) == 1


def test_only_a_cluster_that_has_had_no_primary_is_marked_as_never_up():
    case = Case("single-bad-image-reverted")
    assert not series_of("cnpg_unstick_cluster_never_up", case)
    del case.status["currentPrimary"]
    assert series_of("cnpg_unstick_cluster_never_up", case)


def test_a_repair_that_waits_for_the_owners_switchover_gives_its_command():
    case = Case.ready_to_repair("split-2-standbys-replaced", repair="replicas")
    message = conditions.wanted(case.verdict(), {}, case.now)[REPAIRING].message
    assert message.startswith("opted-in: ")
    assert "kubectl cnpg promote pg pg-" in message
