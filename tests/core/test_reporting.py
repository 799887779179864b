"""What the controller tells of a verdict."""

import pytest

from cnpg_unstick.controller import conditions
from cnpg_unstick.controller.idle import unless_idle
from cnpg_unstick.controller.metrics import Gauges, summarize
from cnpg_unstick.execution.advance import Outcome
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.sources.summary import STALLED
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
    written = conditions.wanted(unless_idle(outcome_of(case)).decision.verdict, {}, case.now)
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
