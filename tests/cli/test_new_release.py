"""`preflight --to FILE` judges by a release's own manifest, and says what it could not judge."""

import json

import pytest
import yaml

from tests.cases import RECORDINGS
from tests.releases import ANYTHING, GROUP, NEW_RULE, OWN_RULES, crd, deployment, mapping, release, role

TEXT, NUMBER, FLAG = {"type": "string"}, {"type": "integer"}, {"type": "boolean"}
SCHEMA = mapping(
    required=["instances", "logLevel"],
    instances=NUMBER | {"minimum": 1, "maximum": 9},
    logLevel=TEXT | {"default": "info", "enum": ["info", "debug"]},
    storage=mapping(
        size=TEXT | {"pattern": r"^\d+Gi$"}, resize=FLAG, limit={"x-kubernetes-int-or-string": True}
    ),
    backup=mapping(retentionPolicy=TEXT),
    env={"type": "array", "maxItems": 2, "items": mapping(required=["name"], name=TEXT, value=TEXT)},
    postgresql=mapping(parameters={"type": "object", "additionalProperties": TEXT | {"maxLength": 8}}),
    managed=ANYTHING,
)
IN_TREE = {"backup": {"barmanObjectStore": {"destinationPath": "s3://bucket"}}}


def cluster(**spec):
    spec = {"instances": 3, "storage": {"size": "1Gi"}, **spec}
    return {"apiVersion": f"{GROUP}/v1", "kind": "Cluster", "metadata": {"name": "pg"}, "spec": spec}


@pytest.fixture
def preflight(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(manifest, *objects, to="new.yaml", output="json"):
        (tmp_path / "new.yaml").write_text(yaml.safe_dump_all(manifest))
        (tmp_path / "now.yaml").write_text(yaml.safe_dump_all(objects))
        return cli("preflight", "-fnow.yaml", "--to", to, "-o", output)

    return run


def upgrade(result):
    return json.loads(result.out)["upgrade"]


def test_a_cluster_that_fits_is_judged_as_for_the_manifests_version(preflight):
    fits = cluster(
        env=[{"name": "A", "value": "1"}],
        managed={"anything": [1]},
        postgresql={"parameters": {"work_mem": "4MB"}},
        storage={"size": "${SIZE}", "resize": False, "limit": 5},
    )
    result = preflight(release(spec=SCHEMA), fits)
    assert (result.status, json.loads(result.out)["to"]) == (0, "1.30.0")
    assert result.clusters == preflight([], fits, to="1.30.0").clusters


MISFITS = {
    "drop spec.priorityClassName.": {"priorityClassName": "high"},
    "drop spec.enablePDB.": {"enablePDB": False},
    "drop spec.env[0].valueFrom.": {"env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "a"}}}]},
    "refuse spec.logLevel (must be one of info and debug)": {"logLevel": "hunter2"},
    "refuse spec.instances (must be at most 9)": {"instances": 10},
    "refuse spec.env[0].name (is required)": {"env": [{"value": "hunter2"}]},
    "refuse spec.env (must have a length of at most 2)": {"env": [{"name": name} for name in "ABC"]},
    "refuse spec.storage.size (must match": {"storage": {"size": "hunter2"}},
    "refuse spec.storage.resize (must be true or false)": {"storage": {"resize": "hunter2"}},
    "refuse spec.postgresql.parameters.a (must have": {"postgresql": {"parameters": {"a": "hunter2 too"}}},
}


@pytest.mark.parametrize("finding", MISFITS)
def test_a_field_that_the_new_crd_would_drop_or_refuse_is_named_without_its_value(preflight, finding):
    result = preflight(release("1.99.0", SCHEMA), cluster(**MISFITS[finding]))
    [found] = result.clusters
    assert (result.status, found["verdict"]) == (1, "WillStall")
    assert (finding in found["message"], "hunter2" in result.out) == (True, False)


def test_a_default_that_nobody_chose_is_not_missed(preflight, cli):
    chosen = dict.fromkeys(
        ["instances", "imageName", "storage", "bootstrap", "postgresql"], ANYTHING | {"type": ""}
    )
    defaults = {
        "enablePDB": True,
        "monitoring": {"enablePodMonitor": False},
        "replicationSlots": {
            "highAvailability": {"enabled": True, "slotPrefix": "_cnpg_"},
            "updateInterval": 30,
        },
    }
    assert preflight(release(spec=mapping(**chosen)), cluster(**defaults)).status == 0


def test_a_misfit_does_not_hide_a_stall(preflight, cli):
    preflight(release(spec=mapping(instances=NUMBER)))
    [found] = cli("preflight", "-f", RECORDINGS / "standby-replay-paused", "--to=new.yaml", "-ojson").clusters
    assert (found["reason"] is not None, "would drop" in found["notes"][0]) == (True, True)


@pytest.mark.parametrize("to", ["new.yaml", "1.30.0"])
def test_in_tree_barman_gets_a_notice_while_the_crd_has_it(preflight, to):
    result = preflight(
        release(), cluster(**IN_TREE, externalClusters=[{"name": "a", **IN_TREE["backup"]}]), to=to
    )
    notice = result.clusters[0]["notes"][-1]
    assert (result.status, "Move to the Barman Cloud plugin" in notice) == (0, True)
    assert "spec.backup.barmanObjectStore and spec.externalClusters[0].barmanObjectStore" in notice


def test_in_tree_barman_is_a_finding_only_against_a_crd_that_lacks_it(preflight):
    assert preflight([], cluster(**IN_TREE), to="1.99.0").clusters[0]["verdict"] == "Unknown"
    [found] = preflight(release(spec=SCHEMA), cluster(**IN_TREE)).clusters
    assert (found["verdict"], "drop spec.backup.barmanObjectStore" in found["message"]) == ("WillStall", True)
    assert "Move to the Barman Cloud plugin" in found["waysRound"][0]


def test_a_bundle_is_not_said_to_fit_as_it_lacks_part_of_the_spec(preflight, cli):
    preflight(release())
    cli("explain", "-f", RECORDINGS / "healthy", "--save", "bundle")
    assert cli("preflight", "-f", RECORDINGS / "healthy", "--to=new.yaml").status == 0
    for given in ("bundle", "bundle/objects.yaml"):
        result = cli("preflight", "-f", given, "--to=new.yaml")
        assert (result.status, "only part of the spec" in result.words) == (3, True)


NEEDS_MORE = release(rules=[*OWN_RULES, NEW_RULE])
EVERY_ACCOUNT = {"kind": "Group", "name": "system:serviceaccounts:cnpg-system"}
ANOTHER = {"kind": "ServiceAccount", "namespace": "cnpg-system", "name": "another"}
WATCHING = deployment("1.29.0", WATCH_NAMESPACE="a,b") | {"status": {"availableReplicas": 1}}


@pytest.mark.parametrize(
    "installed",
    [
        role(OWN_RULES),
        role(OWN_RULES)[:1],
        role([*OWN_RULES, NEW_RULE | {"resourceNames": ["one"]}]),
        role(OWN_RULES) + role([NEW_RULE], "more", subject=ANOTHER),
        role(OWN_RULES) + role([NEW_RULE], "more", bound_in="cnpg-system"),
        [WATCHING, *role(OWN_RULES), *role([NEW_RULE], "more", bound_in="a")],
    ],
    ids=["bound", "role alone", "one object", "another account", "one namespace", "one of two watched"],
)
def test_a_right_that_the_operator_lacks_is_named_once_and_is_no_pass(preflight, installed):
    result = preflight(NEEDS_MORE, cluster(), *installed)
    missing = [(each["resource"], each["verbs"]) for each in upgrade(result)["missingRights"]]
    assert result.status == 3
    assert missing == [(f"widgets.{GROUP}{end}", ["list", "watch"]) for end in ("", "/status")]
    words = preflight(NEEDS_MORE, cluster(), *installed, output="text").words
    assert f"- widgets.{GROUP}: list and watch" in words


@pytest.mark.parametrize(
    "installed",
    [
        role([*OWN_RULES, NEW_RULE]),
        role([*OWN_RULES, {"apiGroups": ["*"], "resources": ["widgets", "*/status"], "verbs": ["*"]}]),
        role(OWN_RULES) + role([NEW_RULE], "more", subject=EVERY_ACCOUNT),
        [
            WATCHING,
            *role(OWN_RULES),
            *role([NEW_RULE], "more", bound_in="a"),
            *role([NEW_RULE], "more", bound_in="b"),
        ],
    ],
    ids=["the same", "wildcards", "by a group", "in each watched namespace"],
)
def test_rights_count_however_they_are_granted(preflight, installed):
    found = upgrade(preflight(NEEDS_MORE, cluster(), *installed))
    assert (found["missingRights"], "rights" in found["checked"][-1]) == ([], True)


def test_rights_that_the_files_do_not_show_are_listed_as_not_checked(preflight):
    assert "lack the operator's ClusterRole" in upgrade(preflight(NEEDS_MORE, cluster()))["notChecked"][0]


def test_an_unknown_version_number_says_what_was_and_was_not_checked(preflight):
    result = preflight([], cluster(), to="1.99.0", output="text")
    checked, _, not_checked = result.words.partition("Checked:")[2].partition("Not checked:")
    assert (result.status, "would stop a rollout" in checked, "CRD" in checked) == (3, True, False)
    assert all(each in not_checked for each in ("will agree", "CRD", "rights", "manifest to --to"))


@pytest.mark.parametrize(
    "manifest",
    [release("1.99.0"), release("1.30.0-rc1"), release("main"), [crd(SCHEMA)]],
    ids=["newer", "candidate", "snapshot", "CRD alone"],
)
def test_a_release_that_is_not_known_is_checked_by_its_manifest_and_is_never_safe(preflight, manifest):
    result = preflight(manifest, cluster())
    assert (result.status, result.clusters[0]["verdict"]) == (3, "Unknown")
    assert "CRD keeps" in upgrade(result)["checked"][1]


def test_a_manifest_without_the_crd_says_that_no_field_was_checked(preflight):
    assert "the file has no CRD" in upgrade(preflight(release()[1:], cluster()))["notChecked"][0]


def test_the_manifest_may_come_from_a_pipe(preflight, cli):
    expected = preflight(release(), cluster()).clusters
    piped = yaml.safe_dump_all(release()).encode()
    assert cli("preflight", "-fnow.yaml", "--to=-", "-ojson", stdin=piped).clusters == expected
    assert cli("preflight", "-f-", "--to=-", stdin=piped).status == 2


def cut_short(whole):
    del whole["spec"]["versions"][0]["served"]
    return whole


@pytest.mark.parametrize(
    ("manifest", "to", "message"),
    [
        ([cluster()], "new.yaml", "new.yaml is not the manifest of a CloudNativePG release"),
        ([cut_short(crd(SCHEMA))], "new.yaml", "cut short"),
        (release() + release("1.29.0"), "new.yaml", "more than one release"),
        ([], "1.30.0-gone.yaml", "No such file"),
        ([], "https://example.com/cnpg.yaml", "Download the manifest"),
        ([], "latest", "nor a file"),
    ],
)
def test_what_is_no_release_is_refused_with_the_cause(preflight, manifest, to, message):
    result = preflight(manifest, cluster(), to=to)
    assert (result.status, message in result.words) == (2, True)


def test_a_version_is_not_mistaken_for_a_folder_of_that_name(preflight, tmp_path):
    (tmp_path / "1.30.0").mkdir()
    assert preflight([], cluster(), to="1.30.0").status == 0
