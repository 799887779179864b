"""A pod is outdated exactly when the operator would say so."""

import json

import pytest

from cnpg_unstick.cnpg.outdated import why_outdated
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.repair.admission import pod_to_come
from cnpg_unstick.saved.load import load
from cnpg_unstick.saved.save import save
from tests.cases import RECORDINGS, Case, recordings_of_1_30
from tests.edits import annotate, answer, both, spec, status

BARMAN = {"name": "barman-cloud.cloudnative-pg.io", "parameters": {"barmanObjectName": "backups"}}
TOLERATION = {"key": "db", "operator": "Exists"}
TERM = {"topologyKey": "zone", "labelSelector": {"matchLabels": {"app": "web"}}}
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def affinity(**fields):
    return lambda case: case.spec["affinity"].update(fields)


def patch(*operations):
    return annotate("cnpg.io/podPatch", json.dumps(operations))


def made_with(edit, pods=("pg-1", "pg-2", "pg-3")):
    """Edits what the operator noted on the pods."""

    def apply(case):
        for name in pods:
            annotations = case.pod(name)["metadata"]["annotations"]
            edit(noted := json.loads(annotations["cnpg.io/podSpec"]))
            annotations["cnpg.io/podSpec"] = json.dumps(noted)

    return apply


def with_variable(name, value, **where):
    return made_with(lambda pod: pod["containers"][0]["env"].append({"name": name, "value": value}), **where)


def operator_image(name):
    def edit(case):
        [container] = case.deployment["spec"]["template"]["spec"]["containers"]
        next(v for v in container["env"] if v["name"] == "OPERATOR_IMAGE_NAME")["value"] = name
        case.find(Subject.OPERATOR, "db9c8771.cnpg.io")["spec"]["acquireTime"] = case.ago(1)

    return edit


REACHES_A_POD = [
    ("image", status(image="postgresql:15.99")),
    ("resources", spec(resources={"limits": {"memory": "1Gi"}})),
    ("environment", spec(env=[{"name": "TZ", "value": "UTC"}])),
    ("environment", spec(envFrom=[{"secretRef": {"name": "extra"}}])),
    ("environment", spec(env=[{"name": "TMPDIR", "value": "/tmp"}])),
    ("environment", both(spec(env=[{"name": "A", "value": "0"}]), with_variable("A", "false"))),
    ("command", spec(logLevel="debug")),
    ("command", spec(monitoring={"tls": {"enabled": True}})),
    ("command", annotate("alpha.cnpg.io/enableInstancePprof", "true")),
    ("probes", spec(startDelay=600)),
    ("probes", spec(livenessProbeTimeout=60)),
    ("probes", spec(probes={"readiness": {"periodSeconds": 3}})),
    ("security context", spec(securityContext={"readOnlyRootFilesystem": False})),
    ("security context", spec(seccompProfile={"type": "Unconfined"})),
    ("pod security context", spec(postgresUID=999)),
    ("pod security context", spec(postgresGID=999)),
    ("pod security context", spec(podSecurityContext={})),
    ("affinity", affinity(podAntiAffinityType="required")),
    ("affinity", affinity(topologyKey="zone")),
    ("affinity", affinity(enablePodAntiAffinity=False)),
    ("affinity", affinity(additionalPodAffinity={REQUIRED: [TERM]})),
    ("affinity", affinity(additionalPodAntiAffinity={REQUIRED: [TERM]})),
    ("affinity", affinity(nodeAffinity={REQUIRED: {"nodeSelectorTerms": [{"matchFields": [TOLERATION]}]}})),
    ("tolerations", affinity(tolerations=[TOLERATION])),
    ("node selector", affinity(nodeSelector={"disk": "fast"})),
    ("topology spread", spec(topologySpreadConstraints=[{"maxSkew": 1, "topologyKey": "zone"}])),
    ("scheduler", spec(schedulerName="other")),
    ("service account", spec(serviceAccountName="shared")),
    ("stop delay", spec(stopDelay=60)),
    ("its volumes", spec(ephemeralVolumesSizeLimit={"shm": "1Gi"})),
    ("its volumes", spec(ephemeralVolumesSizeLimit={"temporaryData": "1Gi"})),
    (
        "its volumes",
        spec(ephemeralVolumeSource={"volumeClaimTemplate": {"spec": {"volumeMode": "Filesystem"}}}),
    ),
    (
        "its volumes",
        status(pgDataImageInfo={"extensions": [{"name": "vector", "image": {"reference": "v:1"}}]}),
    ),
    ("claims", spec(walStorage={"size": "1Gi"})),
    ("claims", spec(tablespaces=[{"name": "cold", "storage": {"size": "1Gi"}}])),
    ("projected", spec(projectedVolumeTemplate={"sources": [{"secret": {"name": "extra"}}]})),
    ("claims", both(spec(walStorage={"size": "1Gi"}), annotate("cnpg.io/reconcilePodSpec", "disabled"))),
    ("sidecars", spec(plugins=[BARMAN])),
    ("sidecars", patch({"op": "add", "path": "/spec/containers/-", "value": {"name": "agent"}})),
    ("host name", patch({"op": "replace", "path": "/spec/hostname", "value": "db"})),
    ("restart of pg-1 was requested", annotate("kubectl.kubernetes.io/restartedAt", "today")),
    ("no executable", answer("pg-1", executableHash="")),
    (
        "another version",
        both(operator_image("mirror/cloudnative-pg:1.30.0"), status(phase="Upgrading cluster")),
    ),
]

REACHES_NO_POD = {
    "a priority class": spec(priorityClassName="high"),
    "a pull policy": spec(imagePullPolicy="Always"),
    "a probe's strategy": spec(probes={"startup": {"type": "streaming"}}),
    "a start delay that rounds alike": spec(startDelay=3595),
    "a projected volume with no source": both(
        spec(projectedVolumeTemplate={}), annotate("cnpg.io/reconcilePodSpec", "disabled")
    ),
    "a frozen spec": both(spec(logLevel="debug"), annotate("cnpg.io/reconcilePodSpec", "disabled")),
    "the operator's own variable": with_variable("CNPG_STANDBY_TCP_USER_TIMEOUT", "5000"),
    "the operator's log flags": made_with(
        lambda pod: pod["containers"][0]["command"].append("--log-field-level=l")
    ),
    "OpenShift": made_with(lambda pod: pod.pop("securityContext")),
    "volumes in another order": made_with(lambda pod: pod["volumes"].reverse()),
    "bytes for gibibytes": both(
        spec(ephemeralVolumesSizeLimit={"shm": 1073741824}),
        made_with(lambda pod: pod["volumes"][2]["emptyDir"].update(sizeLimit="1Gi")),
    ),
    "a patch that the pods have": both(
        patch({"op": "add", "path": "/spec/containers/0/env/-", "value": {"name": "A", "value": "1"}}),
        with_variable("A", "1"),
    ),
    "another executable under the same name": answer("pg-1", executableHash="rebuilt"),
    "an image that the operator's ConfigMap overrides": operator_image("overridden:1.30.0"),
}


def reasons(edit, recording="healthy-1.30", pod="pg-1"):
    edit(case := Case(recording))
    snapshot = case.snapshot()
    return why_outdated(snapshot, snapshot.instance(pod))


@pytest.mark.parametrize(("part", "edit"), REACHES_A_POD)
def test_each_field_that_reaches_a_pod_outdates_it(part, edit):
    assert part in " ".join(reasons(edit))


@pytest.mark.parametrize("what", REACHES_NO_POD)
def test_what_the_operator_does_not_compare_outdates_no_pod(what):
    assert reasons(REACHES_NO_POD[what]) == []


@pytest.mark.parametrize(
    "folder", [*RECORDINGS.iterdir(), *recordings_of_1_30().iterdir()], ids=lambda f: f.name
)
def test_the_pods_of_real_operators_differ_from_the_spec_only_where_it_was_changed(folder):
    changed = {
        "bad-image-reverted-env-pending": "environment",
        "env-reverted": "environment",
        "hibernation-waits-on-stall": "environment",
        "memory-limit-reverted": "resources",
        "plugin-down": "sidecars",
        "postgres-exited-not-restarted": "resources",
        "switchover-target-replaying": "resources",
        "refused-mid-rollout": "sidecars",
        "supervised-env-change": "environment",
        "supervised-standbys-cut-off": "environment",
    }
    found = {part for pod in Case(folder.name).snapshot().instances for part in pod.template.stale_parts}
    assert found == ({changed[folder.name]} if folder.name in changed else set())


def test_a_quantity_that_is_spelled_otherwise_is_no_stall():
    assert Case("quantity-respelled").verdict().state == "Healthy"


def test_a_plugins_new_sidecar_image_outdates_the_pods_before_the_youngest():
    upgraded = made_with(lambda pod: pod["initContainers"][1].update(image="sidecar:new"), pods=["pg-3"])
    assert [bool(reasons(upgraded, "healthy-with-plugin", pod)) for pod in ("pg-1", "pg-3")] == [True, False]


@pytest.mark.parametrize(
    "edit",
    [
        patch({"op": "remove", "path": "/spec/nothing"}),
        annotate("cnpg.io/podPatch", "not JSON"),
        both(spec(plugins=[{"name": "agent.example.com"}]), with_variable("ADDED_BY_THE_PLUGIN", "1")),
    ],
)
def test_what_cannot_be_told_is_neither_outdated_nor_up_to_date(edit):
    edit(case := Case("healthy-1.30"))
    assert (reasons(edit), case.snapshot().primary.template.stale_parts) == ([], None)


def test_a_bundle_keeps_that_the_environment_differs_and_not_its_values(tmp_path):
    case = Case("healthy-1.30")
    spec(env=[{"name": "LICENCE", "value": "hunter2"}])(case)
    save(tmp_path, [(case.bundle(), case.snapshot())])
    [saved] = load([str(tmp_path)])
    assert saved.snapshot().primary.template.stale_parts == ("environment",)
    assert not [path for path in tmp_path.iterdir() if "hunter2" in path.read_text()]


def test_the_pod_that_is_tried_is_the_one_that_the_spec_asks_for_now():
    case = Case("healthy-with-plugin")
    spec(priorityClassName="gone", env=[{"name": "TZ", "value": "UTC"}])(case)
    tried = pod_to_come(case.snapshot(), "pg-2")["spec"]
    assert (tried["priorityClassName"], tried["containers"][0]["env"][-1]["name"]) == ("gone", "TZ")
    assert [container["name"] for container in tried["initContainers"]][-1] == "plugin-barman-cloud"
