"""The model's objects look like the recorded ones."""

import json

import pytest
import yaml

from cnpg_unstick.sandbox.model import ClusterView, Shape, World

RECORDED_SHAPE = Shape(
    image="ghcr.io/cloudnative-pg/postgresql:15.20",
    parameters={
        "hot_standby_feedback": "on",
        "max_connections": "400",
        "password_encryption": "scram-sha-256",
        "pg_stat_statements.max": "10000",
        "pg_stat_statements.track": "all",
    },
)


@pytest.fixture
def world():
    return World("1.27.0")


@pytest.fixture
def cluster(world):
    return world.create_cluster(shape=RECORDED_SHAPE, upgraded_from="1.26.1")


@pytest.fixture(scope="module")
def recorded(recordings):
    items = yaml.safe_load((recordings / "split-1-stalled" / "objects.yaml").read_text())["items"]
    return {(each["kind"], each["metadata"]["name"]): each for each in items}


def fields(document, prefix=""):
    if isinstance(document, list):
        return {path for each in document for path in fields(each, prefix)}
    if isinstance(document, dict):
        return {prefix} | {path for key, each in document.items() for path in fields(each, f"{prefix}.{key}")}
    return {prefix}


def test_it_has_the_recorded_objects_and_invents_no_field(cluster, recorded):
    view = ClusterView(cluster)
    objects = [view.cluster(), *view.pods(), *view.claims(), *view.budgets()]
    rendered = {(each["kind"], each["metadata"]["name"]): each for each in objects}
    assert rendered.keys() == recorded.keys()
    for key, each in rendered.items():
        assert fields(each) <= fields(recorded[key]), key


def test_its_labels_and_budgets_are_the_recorded_ones(cluster, recorded):
    view = ClusterView(cluster)
    for pod in view.pods():
        real = recorded["Pod", pod["metadata"]["name"]]
        assert pod["metadata"]["labels"] == real["metadata"]["labels"]
        assert pod["metadata"]["annotations"]["cnpg.io/operatorVersion"] == "1.27.0"
        assert pod["spec"]["initContainers"][0]["image"] == real["spec"]["initContainers"][0]["image"]
    for budget in view.budgets():
        real = recorded["PodDisruptionBudget", budget["metadata"]["name"]]
        assert budget["spec"] == real["spec"]
        assert budget["status"].items() <= real["status"].items()


@pytest.mark.parametrize("pod", ["pg-1", "pg-2", "pg-3"])
def test_its_pods_answer_as_the_recorded_ones(cluster, recordings, pod):
    real = json.loads((recordings / "split-1-stalled" / f"{pod}.status.json").read_text())
    report = ClusterView(cluster).pg_status(pod).body
    assert report.keys() == real.keys()
    same = [key for key, value in real.items() if isinstance(value, bool)]
    for key in [*same, "loadedConfigurationHash", "instanceManagerVersion"]:
        assert report[key] == real[key], key


def test_a_resource_version_changes_with_its_object_alone(world, cluster):
    view = ClusterView(cluster)
    before = view.pods()
    cluster.crash("pg-2")
    world.run(60)
    versions = [[pod["metadata"]["resourceVersion"] for pod in pods] for pods in (before, view.pods())]
    assert [old != new for old, new in zip(*versions, strict=True)] == [False, True, False]


def test_a_pod_answers_with_one_error_after_another_while_it_is_replaced(world, cluster):
    view = ClusterView(cluster)
    cluster.delete_pod("pg-2")
    statuses = []
    while 200 not in statuses:
        if (status := view.pg_status("pg-2").status) not in statuses[-1:]:
            statuses.append(status)
        world.run(0.25)
    assert statuses == [500, 404, 400, 500, 200]
