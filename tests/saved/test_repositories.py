"""A GitOps repository is read as it would be deployed, and what cannot be read so is named."""

import json
import shutil

import pytest
import yaml

SPEC = {"instances": 3, "storage": {"size": "1Gi"}}
SYNCHRONOUS = {"postgresql": {"synchronous": {"method": "any", "number": 1}}}
JSON_PATCH = "- {op: add, path: /spec/replicas, value: 1}\n"


def an_object(api_version, kind, name, **spec):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}


def cluster(name="pg", **spec):
    return an_object("postgresql.cnpg.io/v1", "Cluster", name, **SPEC | spec)


def flux(name, **spec):
    return an_object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, **spec)


def argo_cd(**spec):
    return an_object("argoproj.io/v1alpha1", "Application", "db", **spec)


def release(**spec):
    return an_object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "db", **spec)


BASE = {"base/db.yaml": cluster(), "base/kustomization.yaml": {"resources": ["db.yaml"]}}


@pytest.fixture
def preflight(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(files, *arguments, output="json"):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content if isinstance(content, str) else yaml.safe_dump(content))
        return cli("preflight", "--from=1.26.1", "--to=1.27.0", "-o", output, *arguments or ["-f."])

    return run


def verdicts(result):
    return sorted(f"{c['namespace']}/{c['name']} {c['verdict']}" for c in result.clusters)


UNRELATED = {
    "a patch of everything": {"patches": [{"target": {"labelSelector": "a=b"}, "patch": JSON_PATCH}]},
    "a patch by name": {"patches": [{"target": {"name": "web"}, "patch": JSON_PATCH}]},
    "a patch that is missing": {"patches": [{"path": "gone.yaml"}]},
    "a resource that is missing": {"resources": ["secret.yaml"]},
    "a remote component": {"components": ["https://git.example/c"]},
    "transformers": {"transformers": ["labels.yaml"]},
    "replacements in a file": {"replacements": [{"path": "gone.yaml"}]},
    "a wrong type": {"patches": "none", "resources": 3},
    "no YAML": "resources: [web.yaml\n",
}


@pytest.mark.parametrize("kustomization", UNRELATED.values(), ids=UNRELATED)
def test_a_kustomization_without_a_cluster_refuses_nothing(preflight, kustomization):
    result = preflight({**BASE, "web/kustomization.yaml": kustomization})
    assert (result.status, verdicts(result)) == (0, ["default/pg Safe"])


@pytest.mark.parametrize(
    "more",
    [
        UNRELATED["a patch of everything"],
        UNRELATED["a patch that is missing"],
        UNRELATED["a remote component"],
        UNRELATED["transformers"],
        UNRELATED["replacements in a file"],
        {"patches": [{"target": {"name": "p.*"}, "patch": JSON_PATCH}]},
        {"components": ["../component"]},
        {"images": [{"name": "postgresql", "newTag": "18"}], "configurations": ["paths.yaml"]},
    ],
)
def test_what_may_change_a_cluster_is_refused_with_the_way_to_render_it(preflight, more):
    component = {"kind": "Component", **UNRELATED["a patch of everything"]}
    overlay = {"prod/kustomization.yaml": {"resources": ["../base"], **more}}
    result = preflight({**BASE, **overlay, "component/kustomization.yaml": component})
    assert (result.status, "pass -k prod," in result.err) == (2, True)


def test_an_overlay_of_a_cluster_that_does_not_parse_is_refused(preflight):
    result = preflight({**BASE, "prod/kustomization.yaml": "resources: [../base\n"})
    assert (result.status, "Error: prod/kustomization.yaml, line" in result.err) == (2, True)


def test_a_patch_for_another_name_leaves_a_cluster_alone(preflight):
    overlay = {"resources": ["../base"], **UNRELATED["a patch by name"]}
    assert preflight({**BASE, "prod/kustomization.yaml": overlay}).status == 0


def test_a_part_outside_the_files_refuses_only_if_it_leads_to_a_cluster(preflight):
    files = {**BASE, "common/kustomization.yaml": {"kind": "Component"}, "prod/db.yaml": cluster("own")}
    own = {"resources": ["db.yaml"], "components": ["../common"]}
    assert verdicts(preflight({**files, "prod/kustomization.yaml": own}, "-fprod")) == ["default/own Safe"]
    result = preflight({"prod/kustomization.yaml": {"resources": ["db.yaml", "../base"]}}, "-fprod")
    assert (result.status, "base/db.yaml, which is not among the files" in result.err) == (2, True)


def environments(**namespaces):
    files = {"prod/db.yaml": cluster(**SYNCHRONOUS), "staging/db.yaml": cluster()}
    return files | {
        f"{folder}/kustomization.yaml": {"namespace": namespace, "resources": ["db.yaml"]}
        for folder, namespace in namespaces.items()
    }


def test_a_kustomizations_namespace_makes_two_clusters_of_one_name(preflight, tmp_path):
    expected = ["prod/pg WillStall", "staging/pg Safe"]
    assert verdicts(preflight(environments(prod="prod", staging="staging"))) == expected
    assert verdicts(preflight({}, "-f.", "-nstaging")) == expected[1:]
    archive = shutil.make_archive(f"{tmp_path}-repository", "zip", tmp_path)
    assert verdicts(preflight({}, "-f", archive)) == expected


def test_one_name_in_two_environments_is_judged_twice_and_told_apart(preflight, cli):
    stalls, safe = preflight(environments(prod="db", staging="db")).clusters
    assert (stalls["verdict"], "prod/db.yaml" in stalls["notes"][0]) == ("WillStall", True)
    assert (safe["verdict"], "staging/db.yaml" in safe["notes"][0]) == ("Safe", True)
    assert "Pass the files of one" in cli("explain", "-f.").err


def test_a_base_counts_once_for_each_overlay_and_the_outermost_namespace_wins(preflight):
    overlays = {
        "eu/kustomization.yaml": {"resources": ["../base"], "namespace": "inner", "namePrefix": "eu-"},
        "prod/kustomization.yaml": {"resources": ["../eu"], "namespace": "prod", "nameSuffix": "-1"},
        "staging/kustomization.yaml": {"resources": ["../base"], "namespace": "staging"},
    }
    assert verdicts(preflight(BASE | overlays)) == ["prod/eu-pg-1 Safe", "staging/pg Safe"]


def test_a_kustomizations_annotations_and_labels_apply(preflight):
    annotations = {"cnpg.io/reconciliationLoop": "disabled"}
    overlay = {"resources": ["../base"], "commonAnnotations": annotations, "labels": [{"pairs": {"a": "b"}}]}
    [found] = preflight({**BASE, "prod/kustomization.yaml": overlay}, "-f.", "-la=b").clusters
    assert found["reason"] == "ReconciliationDisabled"


def test_kustomizations_that_take_each_other_in_hide_no_cluster(preflight):
    circle = {"resources": ["db.yaml", "../prod"]}
    files = {**BASE, "base/kustomization.yaml": circle, "prod/kustomization.yaml": {"resources": ["../base"]}}
    assert verdicts(preflight(files)) == ["default/pg Safe"]


@pytest.mark.parametrize(
    "deployment",
    [
        flux("db", path="./apps/db", targetNamespace="shop"),
        flux("db", path="./apps", targetNamespace="shop"),
        argo_cd(source={"path": "apps/db"}, destination={"namespace": "shop"}),
    ],
)
def test_the_namespace_of_flux_or_argo_cd_applies(preflight, deployment):
    files = {"apps/db/db.yaml": cluster(), "clusters/prod/db.yaml": deployment}
    assert verdicts(preflight(files)) == ["shop/pg Safe"]


def test_a_flux_patch_refuses_only_where_it_can_reach_a_cluster(preflight):
    patches = UNRELATED["a patch of everything"]
    files = {**BASE, "web/kustomization.yaml": {"resources": []}}
    assert preflight({**files, "flux.yaml": flux("web", path="./web", **patches)}).status == 0
    assert "flux build kustomization" in preflight({"flux.yaml": flux("db", path="./base", **patches)}).err
    handed_down = {"spec": {"patches": [{"target": {"kind": "Cluster"}, "patch": JSON_PATCH}]}}
    patch = {"target": {"kind": "Kustomization"}, "patch": yaml.safe_dump(handed_down)}
    assert preflight({"flux.yaml": flux("all", path="./web", patches=[patch])}).status == 2


def test_a_shared_component_gets_the_values_that_each_flux_kustomization_states(preflight):
    def app(name, method):
        values = {"substitute": {"APP": name, "METHOD": method}}
        return flux(name, path="./web", components=["../db"], postBuild=values)

    files = {
        "db/db.yaml": cluster("${APP}-db", primaryUpdateMethod="${METHOD:=restart}"),
        "db/kustomization.yaml": {"kind": "Component", "resources": ["db.yaml"]},
        "web/kustomization.yaml": {"resources": []},
        "flux.yaml": yaml.safe_dump_all([app("a", "switchover"), app("b", "restart")]),
    }
    found = [(each["name"], each["disruption"]) for each in preflight(files).clusters]
    assert found == [("a-db", "switchover"), ("b-db", "restart")]


VARIABLES = {
    "spec.primaryUpdateMethod": {"primaryUpdateMethod": "${METHOD:=switchover}"},
    "spec.instances": {"instances": "${COUNT}"},
    "spec.smartShutdownTimeout": {"smartShutdownTimeout": "$TIMEOUT"},
    "spec.primaryUpdateStrategy": {"primaryUpdateStrategy": "{{ strategy }}"},
    "spec.postgresql": {"postgresql": "${POSTGRESQL}"},
    "spec.postgresql.synchronous.dataDurability": {"postgresql": {"synchronous": {"dataDurability": "${D}"}}},
    "spec.imageName": {
        "imageName": "postgresql:${TAG}",
        "replicationSlots": {"highAvailability": {"synchronizeLogicalDecoding": True}},
    },
}


@pytest.mark.parametrize("place", VARIABLES)
def test_a_variable_that_matters_leaves_its_cluster_unknown_and_the_others_judged(preflight, cli, place):
    result = preflight({"a.yaml": cluster("a", **VARIABLES[place]), "b.yaml": cluster("b")})
    assert (result.status, verdicts(result)) == (3, ["default/a Unknown", "default/b Safe"])
    assert result.clusters[0]["disruption"] is None
    assert f"a.yaml: Cluster a needs variable substitution in {place}." in result.clusters[0]["message"]
    assert [preflight({}, "-f.", name).status for name in "abc"] == [3, 0, 2]
    explained = cli("explain", "-fa.yaml")
    assert (explained.status, "substitution" in explained.err) == (2, True)


def test_a_variable_that_no_verdict_depends_on_is_no_obstacle(preflight):
    spec = {
        "storage": {"size": "${SIZE:=5Gi}"},
        "imageName": "postgresql:${TAG}",
        "description": "$5 a month",
    }
    assert preflight({"db.yaml": cluster(**spec, resources={"limits": {"memory": "${RAM}"}})}).status == 0


def test_a_variable_that_breaks_the_yaml_is_called_one(preflight):
    result = preflight({"db.yaml": "kind: Cluster\nspec: {instances: ${COUNT}}\n"})
    assert (result.status, "line 2" in result.err, "substitution" in result.err) == (2, True, True)


CHARTS = "https://cloudnative-pg.github.io/charts"
OCI = "oci://ghcr.io/cloudnative-pg/charts/cluster"
TEMPLATE = "apiVersion: postgresql.cnpg.io/v1\nkind: Cluster\nspec:\n  storage: {}\n  instances: "
HELM = {
    "HelmRelease": (
        {
            "db.yaml": release(
                chart={"spec": {"chart": "cluster", "version": "0.3.1"}}, targetNamespace="shop"
            )
        },
        f"| helm template db cluster --repo {CHARTS} --version 0.3.1 --namespace shop --values - |",
    ),
    "HelmRelease by reference": (
        {
            "db.yaml": release(chartRef={"kind": "OCIRepository", "name": "x"}),
            "x.yaml": an_object(
                "source.toolkit.fluxcd.io/v1", "OCIRepository", "x", url=OCI, ref={"tag": "0.3"}
            ),
        },
        f"helm template db {OCI} --version 0.3 ",
    ),
    "among another chart's values": (
        {"db.yaml": release(chart={"spec": {"chart": "web"}}, values={"extraObjects": [cluster()]})},
        "helm template db web --repo URL ",
    ),
    "Argo CD": (
        {"db.yaml": argo_cd(source={"chart": "cluster", "repoURL": "https://me:hunter2@charts.example"})},
        "helm template db cluster --repo https://charts.example ",
    ),
    "kustomization": (
        {"db/kustomization.yaml": {"helmCharts": [{"name": "cluster"}]}},
        "kubectl kustomize --enable-helm db |",
    ),
    "dependency": ({"db/Chart.yaml": {"dependencies": [{"name": "cluster"}]}}, "helm template ./db "),
    "template": (
        {"db/Chart.yaml": {"name": "db"}, "db/templates/a.yaml": TEMPLATE + "{{ .Values.count }}"},
        "helm template ./db ",
    ),
    "template that is valid YAML": (
        {"db/Chart.yaml": {"name": "db"}, "db/templates/a.yaml": TEMPLATE + "3 # {{ end }}"},
        "helm template ./db ",
    ),
}


@pytest.mark.parametrize(("files", "command"), HELM.values(), ids=HELM)
def test_a_chart_is_named_as_not_checked_and_alone_is_no_pass(preflight, files, command):
    alone = preflight(files)
    assert (alone.status, command in alone.err, "Nothing was checked" in alone.err) == (2, True, True)
    result = preflight(BASE)
    [chart] = json.loads(result.out)["notChecked"]
    assert (result.status, verdicts(result)) == (0, ["default/pg Safe"])
    assert (chart["file"] in files, command in chart["message"]) == (True, True)
    text = preflight({}, output="text")
    assert (command in text.out, "1 made by Helm not checked" in text.words) == (True, True)


def test_a_chart_without_a_cluster_is_not_mentioned(preflight):
    files = {
        "operator.yaml": release(chart={"spec": {"chart": "cloudnative-pg"}}),
        "web/Chart.yaml": {"name": "web"},
        "web/templates/role.yaml": "rules: [{apiGroups: [postgresql.cnpg.io]}]\n{{ end }}",
    }
    result = preflight(BASE | files)
    assert (result.status, result.err, json.loads(result.out)["notChecked"]) == (0, "", [])


@pytest.fixture
def program(tmp_path, monkeypatch):
    """The only one on the PATH."""
    monkeypatch.setenv("PATH", str(tmp_path))

    def install(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    return install


@pytest.mark.parametrize(("name", "verb"), [("kubectl", "kustomize"), ("kustomize", "build")])
def test_k_judges_what_kustomize_renders(preflight, cli, program, name, verb):
    program(name, f"""[ "$*" = "{verb} prod" ] && echo '{json.dumps(cluster(**SYNCHRONOUS))}'""")
    assert verdicts(preflight({}, "-k", "prod")) == ["default/pg WillStall"]
    assert [cli(command, "-kprod").status for command in ("status", "explain")] == [3, 3]


def test_k_says_why_nothing_was_rendered(preflight, program):
    assert "-k needs kubectl or kustomize" in preflight({}, "-kprod").err
    program("kubectl", f"echo '{json.dumps(cluster())}'; echo 'error: no base' >&2; exit 1")
    result = preflight({}, "-kprod")
    assert (result.status, "kubectl kustomize prod failed: error: no base" in result.err) == (2, True)


@pytest.mark.parametrize("arguments", [("-k.", "-f."), ("-k", "")])
def test_k_is_never_dropped_in_favour_of_other_input(preflight, arguments):
    result = preflight(BASE, *arguments)
    assert (result.status, "-k" in result.err) == (2, True)
