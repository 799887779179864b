"""The docs' snippets for a pipeline, Helm, Argo CD and Flux do what the docs say."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from cnpg_unstick.sandbox import programs
from tests.manifests.admission import apply, refusal
from tests.manifests.rendering import examples, helm, one, parse, run
from tests.releases import NEW_RULE, OWN_RULES, release, role

ARGO, FLUX = map(yaml.safe_load, examples("install.md", "Argo CD and Flux", "yaml"))


def condition(kind, status):
    moment = "2026-01-01T00:00:00Z"
    return {"type": kind, "status": status, "reason": "Test", "message": "why", "lastTransitionTime": moment}


READY, UNREADY = condition("Ready", "True"), condition("Ready", "False")
STALLED, RESOLVED = (condition("cnpg-unstick.io/Stalled", status) for status in ("True", "False"))
HEALTH = pytest.mark.parametrize(
    ("status", "argo", "flux"),
    [
        (None, "Progressing", "inProgress"),
        ({"phase": "Setting up primary"}, "Progressing", "inProgress"),
        ({"conditions": [UNREADY]}, "Progressing", "inProgress"),
        ({"conditions": [READY]}, "Healthy", "current"),
        ({"conditions": [READY, STALLED]}, "Degraded", "failed"),
        ({"conditions": [READY, RESOLVED]}, "Healthy", "current"),
    ],
    ids=["no-status", "no-conditions", "unready", "ready", "stalled-under-a-healthy-phase", "resolved"],
)


def cluster(**spec):
    spec = {"instances": 3, "storage": {"size": "1Gi"}, **spec}
    return {
        "apiVersion": "postgresql.cnpg.io/v1",
        "kind": "Cluster",
        "metadata": {"name": "pg"},
        "spec": spec,
    }


def as_lua(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {as_lua(each)}" for key, each in value.items()) + "}"
    return "{" + ", ".join(map(as_lua, value)) + "}" if isinstance(value, list) else json.dumps(value)


@HEALTH
def test_argo_cds_health_check_answers_for_any_status(status, argo, flux):
    [script] = ARGO["data"].values()
    program = (
        f"obj = {as_lua({'status': status} if status else {})}\nprint((function() {script} end)().status)"
    )
    assert run(programs.install("lua==5.1.5") / "lua", "-", stdin=program).strip() == argo


@pytest.fixture(scope="module")
def flux_health(control_plane):
    """A policy refuses each labelling of a Cluster with Flux's answer: the first expression that holds."""
    [check] = FLUX["spec"]["healthCheckExprs"]
    # Flux binds each top-level field as a variable, and one that is absent is an error there as it is here.
    bound = {
        state: re.sub(r"\b(status|metadata)\.", r"dyn(oldObject).\1.", text) for state, text in check.items()
    }
    answer = " : ".join(f"({bound[state]}) ? '{state}'" for state in ("inProgress", "failed", "current"))
    rule = {"apiGroups": ["postgresql.cnpg.io"], "apiVersions": ["v1"], "resources": ["clusters"]}
    policy = {
        "matchConstraints": {
            "resourceRules": [rule | {"operations": ["UPDATE"]}],
            "objectSelector": {"matchLabels": {"ask": "flux"}},
        },
        "validations": [{"expression": "false", "messageExpression": f"{answer} : 'inProgress'"}],
    }
    common = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": "flux"}}
    binding = {"policyName": "flux", "validationActions": ["Deny"]}
    apply(
        control_plane,
        [
            common | {"kind": "ValidatingAdmissionPolicy", "spec": policy},
            common | {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding},
        ],
    )
    label = {"metadata": {"labels": {"ask": "flux"}}}
    return lambda path: refusal(control_plane.api.patch, path, label).rpartition("denied request: ")[2]


@HEALTH
def test_fluxs_health_check_answers_for_any_status(control_plane, namespace, flux_health, status, argo, flux):
    clusters = f"/apis/postgresql.cnpg.io/v1/namespaces/{namespace}/clusters"
    control_plane.api.post(clusters, cluster())
    if status:
        control_plane.api.patch(f"{clusters}/pg/status", {"status": status})
    assert flux_health(f"{clusters}/pg") == flux
    control_plane.api.delete(f"{clusters}/pg")


@pytest.mark.parametrize(
    ("method", "annotations", "passes"),
    [
        ("switchover", {}, True),
        ("restart", {}, False),
        ("switchover", {"cnpg.io/fencedInstances": '["*"]'}, False),
    ],
)
def test_the_pull_requests_gate_stops_a_stall_and_a_restart(tmp_path, method, annotations, passes):
    [script] = examples("preflight.md", "Gating a pull request", "sh")
    (tmp_path / "deploy").mkdir()
    (tmp_path / "deploy/pg.yaml").write_text(yaml.safe_dump(cluster(primaryUpdateMethod=method)))
    kustomization = {"resources": ["pg.yaml"], "commonAnnotations": annotations}
    (tmp_path / "deploy/kustomization.yaml").write_text(yaml.safe_dump(kustomization))
    tools = (programs.install(*programs.CONTROL_PLANE_PACKAGES), programs.install("jq==1.8.1"))
    path = os.pathsep.join(map(str, (Path(sys.executable).parent, *tools, os.environ["PATH"])))

    result = subprocess.run(["sh", "-ec", script], cwd=tmp_path, env={"PATH": path}, capture_output=True)

    assert (result.returncode, result.stderr) == (0 if passes else 1, b"")


def hook_for(folder, version):
    """From a chart that wraps the operator's."""
    [template] = examples("preflight.md", "Gating an operator upgrade", "yaml")
    chart = {"apiVersion": "v2", "version": "1.0.0"}
    files = {
        "Chart.yaml": yaml.safe_dump(chart | {"name": "ours"}),
        "templates/preflight.yaml": template,
        "charts/operator/Chart.yaml": yaml.safe_dump(
            chart | {"name": "cloudnative-pg", "appVersion": version}
        ),
        "charts/operator/values.yaml": 'image: {tag: ""}',
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return one(parse(run(helm(), "template", folder)), "Job")


@pytest.mark.parametrize(
    ("version", "status", "verdict"), [("1.27.1", 1, "WillStall"), ("1.30.0", 0, "Safe")]
)
def test_the_hook_stops_an_upgrade_that_would_stall_with_the_rights_of_a_default_install(
    cli, sandbox, installed, namespace, tmp_path, version, status, verdict
):
    sandbox.create_cluster(namespace)
    job = hook_for(tmp_path, version)
    sandbox.plane.kubectl("create", "--dry-run=server", "-f", "-", stdin=json.dumps(job))
    pod = job["spec"]["template"]["spec"]
    kubeconfig = sandbox.plane.kubeconfig_for(job["metadata"]["namespace"], pod["serviceAccountName"])

    result = cli(*pod["containers"][0]["args"], "--kubeconfig", kubeconfig)

    assert result.status == status, result.words
    assert f"To {version}: 1 {verdict}." in result.words


def test_a_release_is_checked_against_the_rights_that_are_installed(cli, sandbox, installed, tmp_path):
    sandbox.create_cluster()
    (tmp_path / "new.yaml").write_text(yaml.safe_dump_all(release("1.27.0", rules=[*OWN_RULES, NEW_RULE])))

    def upgrade(kubeconfig):
        result = cli("preflight", "-A", "--kubeconfig", kubeconfig, "--to", tmp_path / "new.yaml", "-ojson")
        return result.status, json.loads(result.out)["upgrade"]

    apply(sandbox.plane, role(OWN_RULES))
    status, found = upgrade(sandbox.kubeconfig)
    assert (status, len(found["missingRights"])) == (3, 2)
    apply(sandbox.plane, role([NEW_RULE], "more"))
    assert upgrade(sandbox.kubeconfig)[0] == 0
    status, found = upgrade(installed)  # which may read no role
    assert (status, "forbidden" in found["notChecked"][0]) == (3, True)
