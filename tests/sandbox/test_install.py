"""Installing, using and removing the manifests as docs/install.md says, on a real API server."""

import os
import subprocess

import pytest

from tests.manifests.admission import BINDINGS, POLICIES, await_policies, eventually, refusal
from tests.manifests.rendering import CHART, MANIFESTS, ROOT, examples, helm, run
from tests.plane import AuditedPlane

CLUSTERS = "/apis/postgresql.cnpg.io/v1/namespaces/shop/clusters"
DEPLOYMENT = "/apis/apps/v1/namespaces/cnpg-system/deployments/cnpg-unstick"
RBAC = "/apis/rbac.authorization.k8s.io/v1"


def condition(name: str, status: str, reason: str = "Test") -> dict:
    moment = "2026-01-01T00:00:00Z"
    return {"type": name, "status": status, "reason": reason, "message": "", "lastTransitionTime": moment}


READY, ARCHIVING = condition("Ready", "False"), condition("ContinuousArchiving", "True")
STALLED = condition("cnpg-unstick.io/Stalled", "True", "ConfigurationSplit")
REPAIRING = condition("cnpg-unstick.io/Repairing", "True", "ReplacingInstance")
RESOLVED = condition("cnpg-unstick.io/Stalled", "False", "Resolved")
SUCCEEDED = condition("cnpg-unstick.io/Repairing", "False", "Succeeded")


def shell(plane: AuditedPlane, script: str) -> subprocess.CompletedProcess[str]:
    environment = {
        "PATH": os.pathsep.join([str(plane.bin), os.environ["PATH"]]),
        "KUBECONFIG": str(plane.kubeconfig),
        "HOME": str(plane.folder),
    }
    return subprocess.run(["sh", "-ec", script], cwd=ROOT, env=environment, capture_output=True, text=True)


def release(plane: AuditedPlane, *arguments: object) -> None:
    run(helm(), f"--kubeconfig={plane.kubeconfig}", "--namespace=cnpg-system", *map(str, arguments))


def report(plane: AuditedPlane, *conditions: dict) -> None:
    plane.api.patch(f"{CLUSTERS}/pg/status", {"status": {"conditions": conditions}})


def installed(plane: AuditedPlane) -> list[str]:
    """What is left of an install, in the places that matter."""
    collections = [POLICIES, BINDINGS, "/apis/apps/v1/deployments", "/api/v1/serviceaccounts"]
    collections += [
        f"{RBAC}/{kind}" for kind in ("roles", "rolebindings", "clusterroles", "clusterrolebindings")
    ]
    names = (
        item["metadata"]["name"] for path in collections for item in plane.api.get(path).get("items", ())
    )
    return [name for name in names if "cnpg-unstick" in name]


@pytest.fixture(scope="module")
def plane(control_plane: AuditedPlane) -> AuditedPlane:
    for namespace in ("cnpg-system", "shop", "other"):
        control_plane.create_namespace(namespace)
    restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
    control_plane.api.patch("/api/v1/namespaces/cnpg-system", {"metadata": {"labels": restricted}})
    for name in ("pg", "no-status"):
        cluster = {"apiVersion": "postgresql.cnpg.io/v1", "kind": "Cluster", "metadata": {"name": name}}
        control_plane.api.post(CLUSTERS, cluster | {"spec": {"instances": 1}})
    return control_plane


def test_kustomize_installs_a_restricted_pod_and_uninstalls_without_taking_the_namespace(plane):
    assert plane.kubectl("apply", "-k", str(MANIFESTS)).stderr == ""
    pod = plane.api.get(DEPLOYMENT)["spec"]["template"]
    pod["metadata"]["name"] = "controller"
    admitted = plane.api.post("/api/v1/namespaces/cnpg-system/pods?dryRun=All", pod)
    assert "runAsUser" not in str(admitted["spec"])

    plane.kubectl("delete", "--wait=false", "-k", str(MANIFESTS))
    assert installed(plane) == []
    assert plane.api.get("/api/v1/namespaces/cnpg-system")["status"]["phase"] == "Active"


def test_helm_installs_narrows_to_named_namespaces_and_uninstalls(plane):
    release(plane, "install", "cnpg-unstick", CHART, "--set=networkPolicy.enabled=true")
    us = plane.api_for("cnpg-system", "cnpg-unstick")
    await_policies(plane)
    us.get("/api/v1/pods")
    pod = {"metadata": {"name": "any"}, "spec": {"containers": [{"name": "any", "image": "any"}]}}
    assert "only create pods as a dry run" in refusal(us.post, "/api/v1/namespaces/shop/pods", pod)

    release(plane, "upgrade", "cnpg-unstick", CHART, "--set=watchNamespaces={shop},rights.clusterReads=false")
    eventually(lambda: refusal(us.get, "/api/v1/namespaces/other/pods"))
    for path in (
        CLUSTERS,
        "/api/v1/namespaces/shop",
        "/api/v1/namespaces/cnpg-system",
        "/apis/apps/v1/namespaces/cnpg-system/deployments",
    ):
        us.get(path)
    for path in ("/api/v1/namespaces", "/api/v1/namespaces/other", "/api/v1/nodes"):
        assert "forbidden" in refusal(us.get, path)

    release(plane, "uninstall", "cnpg-unstick")
    assert installed(plane) == []


def test_each_wait_recipe_returns_at_its_moment_and_not_before(plane):
    recipes = examples("install.md", "Waiting in scripts", "sh")
    moments = [(), (STALLED, REPAIRING), (RESOLVED, REPAIRING), (RESOLVED, SUCCEEDED)]

    for recipe, before, after in zip(recipes, moments[:-1], moments[1:], strict=True):
        report(plane, READY, *before)
        assert "timed out" in shell(plane, recipe.replace("15m", "500ms")).stderr
        report(plane, READY, *after)
        assert "condition met" in shell(plane, recipe.replace("15m", "30s")).stdout


def test_the_clean_up_removes_what_the_controller_wrote_and_nothing_else(plane):
    report(plane, STALLED, READY, REPAIRING, ARCHIVING)
    for namespace, metadata in [
        ("cnpg-system", {"name": "cnpg-unstick"}),
        ("cnpg-system", {"name": "db9c8771.cnpg.io"}),
        ("shop", {"name": "cnpg-unstick-pg", "labels": {"cnpg-unstick.io/state": "any"}}),
    ]:
        plane.api.post(f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases", {"metadata": metadata})
    [clean_up] = examples("install.md", "Uninstalling", "sh")

    for _ in range(2):
        result = shell(plane, clean_up)
        assert result.returncode == 0, result.stderr

    leases = {
        item["metadata"]["name"] for item in plane.api.get("/apis/coordination.k8s.io/v1/leases")["items"]
    }
    assert {name for name in leases if "cnpg" in name} == {"db9c8771.cnpg.io"}
    assert plane.api.get(f"{CLUSTERS}/pg")["status"]["conditions"] == [READY, ARCHIVING]
