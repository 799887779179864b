"""The Helm chart and the kustomize components give the same install for the same choices."""

import json
import re
from itertools import product

import pytest
import yaml

from cnpg_unstick import __version__
from manifests.generate import generated
from tests.manifests.rendering import (
    CHART,
    MANIFESTS,
    ROOT,
    chart,
    examples,
    helm,
    kustomize,
    one,
    overlay,
    run,
)

HELM_LABELS = {"app.kubernetes.io/instance", "app.kubernetes.io/version", "app.kubernetes.io/managed-by"}
DEFAULT = ("conditions", "repair", "disruption-budget")
ON, OFF = {"enabled": True}, {"enabled": False}


def grants(objects: list[dict]) -> set[tuple]:
    """Who may do what, and where, however the roles are cut."""
    roles = {
        (each["kind"], each["metadata"].get("namespace"), each["metadata"]["name"]): each["rules"]
        for each in objects
        if each["kind"].endswith("Role")
    }
    found = set()
    for binding in (each for each in objects if each["kind"].endswith("RoleBinding")):
        namespace, role = binding["metadata"].get("namespace"), binding["roleRef"]
        for rule in roles[role["kind"], namespace if role["kind"] == "Role" else None, role["name"]]:
            users = [subject["name"] for subject in binding["subjects"]]
            names = rule.get("resourceNames", [None])
            found |= set(
                product(users, [namespace], rule["apiGroups"], rule["resources"], names, rule["verbs"])
            )
    return found


def container(objects: list[dict]) -> dict:
    [only] = one(objects, "Deployment")["spec"]["template"]["spec"]["containers"]
    return only


def environment(objects: list[dict]) -> dict[str, str]:
    own_namespace = one(objects, "Deployment")["metadata"]["namespace"]
    from_field = {"fieldRef": {"fieldPath": "metadata.namespace"}}
    return {
        each["name"]: own_namespace if each.get("valueFrom") == from_field else each["value"]
        for each in container(objects)["env"]
    }


def meaning(objects: list[dict]) -> dict:
    container(objects)["env"] = environment(objects)
    result = {"grants": grants(objects)}
    for each in objects:
        metadata = each["metadata"]
        metadata["labels"] = {
            key: value for key, value in metadata["labels"].items() if key not in HELM_LABELS
        }
        if each["kind"].startswith("ValidatingAdmission"):
            metadata.pop("namespace", None)  # older kustomize takes them for namespaced, and kubectl does not
        if "Role" not in each["kind"]:
            # kustomize doubles some of the line breaks in a folded expression.
            result[each["kind"], metadata["name"]] = json.loads(re.sub(r"(\\n)+", r"\\n", json.dumps(each)))
    return result


def test_the_default_installs_are_the_same():
    assert meaning(chart({})) == meaning(kustomize(MANIFESTS))


@pytest.mark.parametrize(
    ("values", "components"),
    [
        ({"rights": {"conditions": False, "repair": False}, "disruptionBudget": OFF}, ()),
        ({"rights": {"repair": False}}, ("conditions", "disruption-budget")),
        ({"rights": {"conditions": False}}, ("repair", "disruption-budget")),
        ({"rights": {"exec": True, "clusterReads": False}}, (*DEFAULT, "exec", "without-cluster-reads")),
        ({"rights": {"logs": True}}, (*DEFAULT, "logs")),
        ({"rights": {"outage": True}}, (*DEFAULT, "outage")),
        ({"rights": {"resize": True}}, (*DEFAULT, "resize")),
        ({"rights": {"rebuild": True, "logs": True}}, (*DEFAULT, "logs", "rebuild")),
        ({"rights": {"operatorLog": False}}, (*DEFAULT, "without-operator-log")),
        ({"rights": {"exec": True}, "confinement": False}, (*DEFAULT, "exec", "without-confinement")),
        (
            {"statusVia": "port-forward", "networkPolicy": ON},
            (*DEFAULT, "network-policy", "status-via-port-forward"),
        ),
        ({"statusVia": "direct", "networkPolicy": ON}, (*DEFAULT, "network-policy", "status-via-direct")),
        ({"statusVia": "direct", "serviceMonitor": ON}, (*DEFAULT, "service-monitor", "status-via-direct")),
    ],
)
def test_each_value_has_a_component_that_does_the_same(values, components):
    assert meaning(chart(values)) == meaning(overlay(*components))


def test_by_default_it_may_read_logs_only_in_the_operators_namespace_and_tries_no_other():
    objects = chart({"operatorNamespace": "cnpg"})
    assert {grant[1] for grant in grants(objects) if grant[3] == "pods/log"} == {"cnpg"}
    assert "CNPG_UNSTICK_INSTANCE_LOGS" not in environment(objects)


def test_both_ship_the_same_alerts_and_dashboard():
    values = {"prometheusRule": ON, "dashboard": ON}
    assert meaning(chart(values)) == meaning(overlay(resources=(".", "monitoring")))


def test_both_move_to_another_namespace_alike():
    moved = overlay(resources=(".",), namespace="platform", transformers=["relocate"])
    assert meaning(chart({}, namespace="platform")) == meaning(moved)


@pytest.mark.parametrize("change", [{"namespace": "platform"}, {"namePrefix": "our-"}])
def test_a_service_account_that_its_policies_no_longer_match_gets_no_rights(change):
    objects = overlay(resources=(".",), **change)
    account = one(objects, "ServiceAccount")["metadata"]
    [user] = {grant[0] for grant in grants(objects)}
    assert user == "system:serviceaccount:cnpg-system:cnpg-unstick"
    assert user != f"system:serviceaccount:{account['namespace']}:{account['name']}"


def test_the_documented_overlay_for_named_namespaces_matches_the_chart(tmp_path):
    (tmp_path / "cnpg-unstick").symlink_to(ROOT)
    for example in examples("install.md", "Named namespaces", "yaml"):
        path = tmp_path / example.splitlines()[0].removeprefix("# ")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(example)
    assert meaning(chart({"watchNamespaces": ["shop"]})) == meaning(kustomize(tmp_path / "overlay"))


def test_the_chart_can_do_without_any_cluster_scoped_object():
    values = {"watchNamespaces": ["shop", "123"], "rights": {"clusterReads": False}, "confinement": False}
    namespaces = {each["metadata"].get("namespace") for each in chart(values | {"operatorNamespace": "cnpg"})}
    assert namespaces == {"shop", "123", "cnpg", "cnpg-system"}


def test_naming_the_operators_namespace_gives_up_the_search():
    objects = chart({"operatorNamespace": "cnpg"})
    assert {grant[1] for grant in grants(objects) if grant[3] == "deployments"} == {"cnpg"}
    assert environment(objects)["CNPG_UNSTICK_OPERATOR_NAMESPACE"] == "cnpg"


def test_a_release_of_another_name_binds_and_confines_its_own_service_account():
    objects = chart({"rights": {"exec": True}}, release="blue", namespace="platform")
    user = "system:serviceaccount:platform:blue-cnpg-unstick"
    policies = {
        each["metadata"]["name"]: each["spec"] for each in objects if each["kind"].endswith("nPolicy")
    }

    assert one(objects, "ServiceAccount")["metadata"]["name"] == "blue-cnpg-unstick"
    assert all(each["metadata"]["name"].startswith("blue-") for each in objects)
    assert {grant[0] for grant in grants(objects)} == {user}
    assert all(f"'{user}'" in spec["matchConditions"][0]["expression"] for spec in policies.values())
    assert {each["spec"]["policyName"] for each in objects if each["kind"].endswith("PolicyBinding")} == {
        *policies
    }


def test_values_reach_the_objects():
    pod = {
        "imagePullSecrets": [{"name": "pull"}],
        "priorityClassName": "platform",
        "nodeSelector": {"pool": "system"},
        "tolerations": [{"operator": "Exists"}],
        "affinity": {"podAntiAffinity": {}},
    }
    digest, peers, labels = "sha256:" + "0" * 64, [{"namespaceSelector": {}}], {"release": "monitoring"}
    objects = chart(
        pod
        | {
            "image": {"repository": "example.com/unstick", "digest": digest},
            "maxRepairs": 7,
            "readOnly": True,
        }
        | {"podLabels": {"team": "dba"}, "podAnnotations": {"note": "x"}}
        | {"networkPolicy": ON | {"metricsFrom": peers}, "serviceMonitor": ON | {"labels": labels}}
        | {"prometheusRule": ON | {"labels": labels, "runbookBaseUrl": "https://example.com/main/"}}
    )
    template, rule = one(objects, "Deployment")["spec"]["template"], one(objects, "PrometheusRule")

    assert template["spec"].items() >= pod.items()
    assert template["metadata"]["labels"] == {"team": "dba", "app.kubernetes.io/name": "cnpg-unstick"}
    assert template["metadata"]["annotations"] == {"note": "x"}
    assert container(objects)["image"] == f"example.com/unstick@{digest}"
    assert (
        environment(objects).items()
        >= {"CNPG_UNSTICK_MAX_REPAIRS": "7", "CNPG_UNSTICK_READ_ONLY": "true"}.items()
    )
    assert one(objects, "NetworkPolicy")["spec"]["ingress"][0]["from"] == peers
    assert one(objects, "ServiceMonitor")["metadata"]["labels"].items() >= labels.items()
    assert rule["metadata"]["labels"].items() >= labels.items()
    assert "https://example.com/main/docs/monitoring.md#" in json.dumps(rule)


@pytest.mark.parametrize(
    ("values", "naming"),
    [
        ({"rights": {"repairs": False}}, "repairs"),
        ({"rights": {"repair": "false"}}, "rights/repair"),
        ({"watchNamespaces": [""]}, "watchNamespaces"),
    ],
)
def test_a_mistake_that_would_grant_too_much_is_refused_by_name(values, naming):
    with pytest.raises(AssertionError, match=naming):
        chart(values)


def test_an_old_kubernetes_is_told_of_the_switch():
    with pytest.raises(AssertionError, match="set confinement=false"):
        chart({}, "--kube-version=1.29.4")
    assert chart({"confinement": False}, "--kube-version=1.29.4")
    assert chart({}, "--kube-version=1.30.0-eks-1")


def test_the_chart_lints():
    run(helm(), "lint", "--strict", CHART)


def test_the_docs_name_every_value_and_component():
    page = (ROOT / "docs/install.md").read_text()
    names = [*yaml.safe_load((CHART / "values.yaml").read_text())]
    names += [folder.name for folder in (MANIFESTS / "components").iterdir()]
    assert [name for name in names if f"`{name}" not in page] == []


def test_the_image_and_the_chart_carry_the_packages_version():
    about = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert about["version"] == about["appVersion"] == __version__
    assert container(kustomize(MANIFESTS))["image"] == f"cnpg-unstick:{__version__}"


def test_the_generated_files_are_current():
    stale = [path.name for path, text in generated().items() if path.read_text() != text]
    assert not stale, "run: python manifests/generate.py"
