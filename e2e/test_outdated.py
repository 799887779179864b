"""`explain` calls a pod outdated exactly when the operator wants to replace it.

The operator is told to space its rollouts a day apart. After the first, it shows its judgement as a phase and
replaces nothing, so that one pod serves for every change.
"""

import json
import re
from collections.abc import Iterator

import pytest

from e2e.harness.barman import object_store
from e2e.harness.database import HEALTHY, Database
from e2e.harness.fleet import Fleet
from e2e.harness.kube import Object
from e2e.harness.shapes import NO_UPGRADE, Shape
from e2e.harness.terminal import Terminal
from e2e.harness.waiting import eventually

DELAYED = "Cluster upgrade delayed"
SPACED_OUT = {"CLUSTERS_ROLLOUT_DELAY": "86400", "INSTANCES_ROLLOUT_DELAY": "86400"}
A, B = {"name": "A", "value": "1"}, {"name": "B", "value": "2"}
HOST = "kubernetes.io/hostname"
TERM = {"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": "other"}}}
ON_LINUX = {"matchExpressions": [{"key": "kubernetes.io/os", "operator": "In", "values": ["linux"]}]}
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def spec(**fields: object) -> Object:
    return {"spec": fields}


def affinity(**fields: object) -> Object:
    return spec(affinity=fields)


def annotation(key: str, value: str) -> Object:
    return {"metadata": {"annotations": {key: value}}}


def pod_patch(path: str, value: object) -> Object:
    return annotation("cnpg.io/podPatch", json.dumps([{"op": "add", "path": path, "value": value}]))


OUTDATING = {
    "image": spec(imageName="localhost/no-such-image:15.99"),
    "restartedAt": annotation("kubectl.kubernetes.io/restartedAt", "2026-01-01T00:00:00Z"),
    "projected": spec(projectedVolumeTemplate={"sources": [{"configMap": {"name": "kube-root-ca.crt"}}]}),
    "empty-projection": spec(projectedVolumeTemplate={"sources": []}),  # a new pod would still get the volume
    "requests": spec(resources={"requests": {"cpu": "50m"}}),
    "limits": spec(resources={"limits": {"memory": "1Gi"}}),
    "env-removed": spec(env=[A]),
    "env-reordered": spec(env=[B, A]),
    "envFrom": spec(envFrom=[{"configMapRef": {"name": "kube-root-ca.crt"}}]),
    "logLevel": spec(logLevel="warning"),
    "metrics-tls": spec(monitoring={"tls": {"enabled": True}}),
    "pprof": annotation("alpha.cnpg.io/enableInstancePprof", "true"),
    "startup-probe": spec(probes={"startup": {"periodSeconds": 7}}),
    "liveness-probe": spec(probes={"liveness": {"timeoutSeconds": 7}}),
    "readiness-probe": spec(probes={"readiness": {"failureThreshold": 7}}),
    "startDelay": spec(startDelay=600),
    "livenessProbeTimeout": spec(livenessProbeTimeout=60),
    "securityContext": spec(securityContext={"readOnlyRootFilesystem": False}),
    "podSecurityContext": spec(podSecurityContext={"supplementalGroups": [100]}),
    "seccompProfile": spec(seccompProfile={"type": "Unconfined"}),
    "topologyKey": affinity(topologyKey="topology.kubernetes.io/zone"),
    "anti-affinity-required": affinity(podAntiAffinityType="required"),
    "anti-affinity-off": affinity(enablePodAntiAffinity=False),
    "additionalPodAffinity": affinity(additionalPodAffinity={REQUIRED: [TERM]}),
    "additionalPodAntiAffinity": affinity(additionalPodAntiAffinity={REQUIRED: [TERM]}),
    "nodeAffinity": affinity(nodeAffinity={REQUIRED: {"nodeSelectorTerms": [ON_LINUX]}}),
    "tolerations": affinity(tolerations=[{"key": "database", "operator": "Exists"}]),
    "nodeSelector": affinity(nodeSelector={"kubernetes.io/os": "linux"}),
    "spread": spec(topologySpreadConstraints=[{**TERM, "maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"}]),
    "schedulerName": spec(schedulerName="other"),
    "stopDelay": spec(stopDelay=900),
    "shm-limit": spec(ephemeralVolumesSizeLimit={"shm": "64Mi"}),
    "scratch-limit": spec(ephemeralVolumesSizeLimit={"temporaryData": "1Gi"}),
    "ephemeralVolumeSource": spec(
        ephemeralVolumeSource={"volumeClaimTemplate": {"spec": {"accessModes": ["ReadWriteOnce"]}}}
    ),
    "podPatch": pod_patch("/spec/hostname", "other"),
    "plugin": spec(
        plugins=[{"name": "barman-cloud.cloudnative-pg.io", "parameters": {"barmanObjectName": "backups"}}]
    ),
}
HARMLESS = {
    "quantity-respelled": spec(resources={"requests": {"cpu": "0.04"}}),
    "empty-limits": spec(resources={"limits": {}}),
    "default-topologyKey": affinity(topologyKey=HOST),
    "default-seccomp": spec(seccompProfile={"type": "RuntimeDefault"}),
    "default-securityContext": spec(securityContext={"runAsNonRoot": True}),
    "default-probe": spec(probes={"readiness": {"periodSeconds": 10}}),
    "startDelay-rounded-up": spec(startDelay=3591),
    "priorityClassName": spec(priorityClassName="system-cluster-critical"),
    "imagePullPolicy": spec(imagePullPolicy="Never"),
    "imagePullSecrets": spec(imagePullSecrets=[{"name": "registry"}]),
    "labels": spec(inheritedMetadata={"labels": {"team": "shop"}}),
    "reloaded-setting": spec(postgresql={"parameters": {"work_mem": "5MB"}}),
    "podPatch-of-args": pod_patch("/spec/containers/0/args", ["--log-level=info"]),
    "reconcilePodSpec-disabled": annotation("cnpg.io/reconcilePodSpec", "disabled") | spec(stopDelay=900),
}
IRREVERSIBLE = {
    "wal": spec(walStorage={"size": "1Gi"}),
    "tablespace": spec(tablespaces=[{"name": "cold", "storage": {"size": "1Gi"}}]),
}


def single(name: str) -> pytest.MarkDecorator:
    return pytest.mark.cluster(Shape(name, {"instances": 1, "env": [A, B]}))


@pytest.fixture(scope="module", autouse=True)
def _usual_operator_afterwards(fleet: Fleet) -> Iterator[None]:
    yield
    fleet.operator.install(NO_UPGRADE.new)


@pytest.fixture(autouse=True)
def _rollouts_held(database: Database, fleet: Fleet) -> None:
    if fleet.operator.configuration == SPACED_OUT:
        return
    fleet.plugin.install()
    fleet.operator.install(NO_UPGRADE.new, **SPACED_OUT)
    database.edit(stopDelay=1700)  # spends the one rollout that is not delayed

    def is_replaced() -> bool:
        graces = [pod.obj["spec"]["terminationGracePeriodSeconds"] for pod in database.pods().values()]
        return graces == [1700] and database.is_healthy()

    eventually("the first rollout", is_replaced)


@pytest.fixture
def _reverted(database: Database, _rollouts_held: None) -> Iterator[None]:
    before = database.cluster().obj
    yield
    undo = [
        {"op": "add", "path": "/spec", "value": before["spec"]},
        {"op": "add", "path": "/metadata/annotations", "value": before["metadata"].get("annotations", {})},
    ]
    cluster = f"clusters.postgresql.cnpg.io/{database.name}"
    database.kube.kubectl("patch", cluster, "-n", database.namespace, "--type=json", "-p", json.dumps(undo))
    await_phase(database, HEALTHY)


def await_phase(database: Database, phase: str) -> None:
    eventually(f'the phase "{phase}"', lambda: database.phase() == phase, timeout=60, interval=0.2)


def is_called_outdated(terminal: Terminal) -> bool:
    (row,) = re.findall(r"^\s*pg-1\s+primary\b.*", terminal.run("explain").stdout, re.MULTILINE)
    return "outdated" in row


@single("fields")
@pytest.mark.usefixtures("_reverted")
@pytest.mark.parametrize("change", OUTDATING)
def test_a_change_that_the_operator_would_roll_out_outdates_the_pod(
    database: Database, terminal: Terminal, change: str
) -> None:
    if change == "plugin":
        database.kube.apply(object_store(database.namespace))
    database.cluster().patch(OUTDATING[change])
    await_phase(database, DELAYED)

    assert is_called_outdated(terminal)


@single("fields")
@pytest.mark.usefixtures("_reverted")
@pytest.mark.parametrize("change", HARMLESS)
def test_a_change_that_the_operator_overlooks_does_not(
    database: Database, terminal: Terminal, change: str
) -> None:
    # Coming from the other phase, the healthy one proves that the operator has judged this very spec.
    database.edit(schedulerName="other")
    await_phase(database, DELAYED)
    patch = HARMLESS[change]
    database.cluster().patch(patch | spec(schedulerName=None, **patch.get("spec", {})))
    await_phase(database, HEALTHY)

    assert not is_called_outdated(terminal)


@pytest.mark.parametrize("change", [pytest.param(name, marks=single(name)) for name in IRREVERSIBLE])
def test_a_new_volume_outdates_the_pod(database: Database, terminal: Terminal, change: str) -> None:
    database.cluster().patch(IRREVERSIBLE[change])
    await_phase(database, DELAYED)

    assert is_called_outdated(terminal)
