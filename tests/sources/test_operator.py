"""The operator is found however it was installed, and what it reads is read as it does."""

import asyncio
import copy

import pytest

from cnpg_unstick.cnpg.outdated import has_old_manager
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.model.timings import TIMINGS
from cnpg_unstick.saved.redact import Redactor
from cnpg_unstick.sources.access import Reach
from cnpg_unstick.sources.live import Reader
from cnpg_unstick.sources.objects import operators_in
from tests.cases import Case


def watch_by_reference(case, path, **annotations):
    template = case.deployment["spec"]["template"]
    template.setdefault("metadata", {})["annotations"] = annotations
    variable = {"name": "WATCH_NAMESPACE", "valueFrom": {"fieldRef": {"fieldPath": path}}}
    template["spec"]["containers"][0]["env"].append(variable)


@pytest.mark.parametrize(
    ("path", "targets", "watched"),
    [
        ("metadata.annotations['olm.targetNamespaces']", "shop,bank", {"shop", "bank"}),
        ("metadata.annotations['olm.targetNamespaces']", "", set()),
        ("metadata.namespace", "", {"cnpg-system"}),
    ],
)
def test_the_namespaces_to_watch_are_read_through_the_downward_api_also_from_a_bundle(path, targets, watched):
    case = Case("healthy")
    watch_by_reference(case, path, **{"olm.targetNamespaces": targets})
    for body in (case.deployment, Redactor(case.snapshot()).object("Deployment", case.deployment)):
        [operator] = operators_in([body])
        assert operator.watched_namespaces == watched


class RenamedRelease:
    """An API server on which the operator's Deployment lacks the usual label."""

    def __init__(self, case):
        self.deployment, self.now = case.deployment, lambda: case.now
        self.lease = case.find(Subject.OPERATOR, "db9c8771.cnpg.io")

    def monotonic(self):
        return 0

    async def get(self, path, query=None, **_):
        if path.endswith("/namespaces/cnpg-system/leases/db9c8771.cnpg.io"):
            return self.lease
        if path.endswith("/namespaces/cnpg-system/deployments"):
            return {"items": [self.deployment], "metadata": {}}
        is_named = query.get("fieldSelector") == "metadata.name=db9c8771.cnpg.io"
        return {"items": [self.lease] if is_named and path.endswith("/leases") else [], "metadata": {}}


def test_an_operator_under_another_name_is_found_by_its_lease():
    reader = Reader(RenamedRelease(Case("healthy")), None, Reach(), TIMINGS)
    [operator] = operators_in(asyncio.run(reader.operator_objects()))
    assert (operator.namespace, operator.leader is not None) == ("cnpg-system", True)


def test_a_pod_is_outdated_when_the_same_version_moves_to_another_registry():
    case = Case("healthy")
    pod = case.pod("pg-2")["spec"]["initContainers"][0]
    case.pod("pg-2")["metadata"]["annotations"].pop("cnpg.io/podSpec", None)
    pod["image"] = pod["image"].replace("ghcr.io", "mirror.example.com")
    snapshot = case.snapshot()
    assert [i.name for i in snapshot.instances if has_old_manager(snapshot, i)] == ["pg-2"]


def test_a_retired_deployment_beside_a_plugin_that_runs_is_no_outage():
    case = Case("plugin-down")
    assert case.verdict().reason == "PluginUnavailable"
    successor = copy.deepcopy(case.find(Subject.OPERATOR, "barman-cloud"))
    successor["metadata"]["name"], successor["status"] = "plugin-barman-cloud", {"availableReplicas": 1}
    case.objects[Subject.OPERATOR].append(successor)
    case.status["phase"] = "Cluster in healthy state"
    assert case.verdict().reason != "PluginUnavailable"


@pytest.mark.parametrize("annotation", ["pg-2", "*", '"pg-2"', '{"pg-2": true}', "[2]", '["pg-2"'])
def test_a_malformed_fencing_annotation_fences_nothing_but_holds_a_repair_back(annotation):
    fencing = {"cnpg.io/fencedInstances": annotation}
    assert Case("healthy").annotate(fencing).verdict().state == "Healthy"
    verdict = Case.ready_to_repair("split-1-stalled").annotate(fencing).verdict()
    assert verdict.reason == "ConfigurationSplit"
    assert "not a JSON list" in verdict.blocked_by[0].message
