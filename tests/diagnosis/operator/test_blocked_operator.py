"""The operator is down, cannot hear its instances, or stops at a plugin or an invalid spec."""

from datetime import timedelta

import pytest

from cnpg_unstick.model.snapshot import Subject
from tests.cases import Case
from tests.diagnosis.making import HEALTHY, HOOK, assert_names_the_cause, assert_stalled, operator_says
from tests.edits import both, objects, spec

CAUSES = {
    "a major below the data's": (
        HEALTHY,
        spec(imageName="localhost/postgresql:14"),
        "InvalidDefinition",
        "never downgrades",
    ),
    "an ObjectStore that is seen to be gone": (
        "healthy-with-plugin",
        objects(Subject.OBJECT_STORES),
        "ObjectStoreMissing",
        "backups",
    ),
    "another plugin's hook": (
        HEALTHY,
        both(spec(plugins=[{"name": "x.example"}]), operator_says(HOOK, "x.example")),
        "PluginHookStopped",
        "x.example",
    ),
    "a primary that only the operator cannot hear": (
        HEALTHY,
        lambda case: case.status["instancesReportedState"]["pg-1"].update(isPrimary=False),
        "InstanceUnreachable",
        "the primary",
    ),
}


@pytest.mark.parametrize("cause", CAUSES)
def test_it_names_the_cause_and_not_its_look_alike(cause):
    assert_names_the_cause(*CAUSES[cause])


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ("HTTP 500: password=s3cret is wrong", "HTTP 500"),
        ({"hello": "world"}, "makes no sense"),
        ({"isPrimary": [1], "instanceManagerVersion": "1.26.1"}, "isPrimary is not true or false"),
        ({"isPrimary": False, "instanceManagerVersion": "1.26.1", "replayLsn": "x"}, "not a WAL position"),
    ],
)
def test_a_pod_with_no_usable_answer_is_named_and_stops_any_step(answer, cause):
    case = Case.ready_to_repair("split-1-stalled")
    case.answers["pg-2"], case.steady_for = answer, timedelta(minutes=1)
    verdict = assert_stalled(case, "InstanceUnreachable", "pg-2", cause)
    assert case.decision().step is None
    assert "s3cret" not in repr(verdict)


def test_a_primarys_shutdown_is_progress_while_its_clients_may_stay_and_a_stall_long_after():
    case = Case("primary-deleted-by-hand")
    case.objects.pop(Subject.OPERATOR)
    case.now += timedelta(minutes=2)
    assert case.verdict().state == "Progressing"
    case.now += timedelta(minutes=23)
    assert_stalled(case, "ShutdownStuck", "Do not force")
    case.now += timedelta(minutes=10)
    assert_stalled(case, "InstanceUnreachable", "still terminating")


def test_a_stopped_operator_is_reported_under_a_healthy_phase_too():
    case = Case("healthy")
    case.deployment["status"]["availableReplicas"] = 0
    assert case.verdict().state == "Unknown"
    case.now += timedelta(minutes=1)
    assert_stalled(case, "OperatorUnavailable", "no available pod")


def test_a_plugin_that_is_down_is_found_without_the_phase():
    case = Case("plugin-down")
    case.status["phase"] = "Waiting for the instances to become active"
    assert_stalled(case, "PluginUnavailable", "Deployment barman-cloud")
