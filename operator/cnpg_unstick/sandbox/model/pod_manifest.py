"""An instance's Pod, as the operator makes it and as the kubelet reports on it."""

import json
from functools import lru_cache

from cnpg_unstick.sandbox.model.documents import Json, timestamp
from cnpg_unstick.sandbox.model.environment import node_address
from cnpg_unstick.sandbox.model.instance import PENDING, Pod, Stage, Template

STATUS_PORT = 8000
PGDATA = "/var/lib/postgresql/data/pgdata"

_NOT_PULLED = ("PodInitializing", "ImagePullBackOff")
_SECCOMP = {"type": "RuntimeDefault"}
_COMMON_TO_CONTAINERS = {
    "securityContext": {
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "privileged": False,
        "readOnlyRootFilesystem": True,
        "runAsNonRoot": True,
        "seccompProfile": _SECCOMP,
    },
    "volumeMounts": [
        {"name": "pgdata", "mountPath": "/var/lib/postgresql/data"},
        {"name": "scratch-data", "mountPath": "/run"},
        {"name": "scratch-data", "mountPath": "/controller"},
        {"name": "shm", "mountPath": "/dev/shm"},
    ],
}
_BARMAN_SIDECAR = {
    "name": "plugin-barman-cloud",
    "image": "ghcr.io/cloudnative-pg/plugin-barman-cloud-sidecar:v0.6.0",
    "restartPolicy": "Always",
    "startupProbe": {"exec": {"command": ["/manager", "healthcheck", "unix"]}},
    **_COMMON_TO_CONTAINERS,
}


@lru_cache(maxsize=1024)
def spec(namespace: str, cluster: str, name: str, template: Template) -> tuple[Json, str]:
    """The spec, and its cnpg.io/podSpec annotation."""
    settings = json.loads(template.settings)
    bootstrap = {
        "name": "bootstrap-controller",
        "image": template.bootstrap.image,
        "command": ["/manager", "bootstrap", "/controller/manager", "--log-level=info"],
        "resources": settings["resources"],
        **_COMMON_TO_CONTAINERS,
    }
    own = {
        "volumes": [
            {"name": "pgdata", "persistentVolumeClaim": {"claimName": name}},
            {"name": "scratch-data", "emptyDir": {}},
            {"name": "shm", "emptyDir": {"medium": "Memory"}},
        ],
        "initContainers": [bootstrap, _BARMAN_SIDECAR] if settings["barmanSidecar"] else [bootstrap],
        "containers": [_postgres_container(namespace, cluster, name, template.image, settings)],
        "terminationGracePeriodSeconds": settings["stopDelay"],
        "serviceAccountName": cluster,
        "securityContext": {
            "runAsUser": 26,
            "runAsGroup": 26,
            "runAsNonRoot": True,
            "fsGroup": 26,
            "seccompProfile": _SECCOMP,
        },
        "hostname": name,
        "affinity": _anti_affinity(cluster, settings),
        **{key: settings[key] for key in ("nodeSelector", "tolerations") if settings[key]},
    }
    return own, json.dumps(own, separators=(",", ":"))


@lru_cache(maxsize=256)
def secrets_of(template: Template) -> frozenset[str]:
    sources = (each.get("valueFrom", {}) for each in json.loads(template.settings)["env"])
    return frozenset(source["secretKeyRef"]["name"] for source in sources if "secretKeyRef" in source)


@lru_cache(maxsize=256)
def memory_limit_of(template: Template) -> str:
    return str(json.loads(template.settings)["resources"].get("limits", {}).get("memory", ""))


def _anti_affinity(cluster: str, settings: Json) -> Json:
    expressions = [
        {"key": "cnpg.io/cluster", "operator": "In", "values": [cluster]},
        {"key": "cnpg.io/podRole", "operator": "In", "values": ["instance"]},
    ]
    term = {"labelSelector": {"matchExpressions": expressions}, "topologyKey": settings["topologyKey"]}
    entry = {"required": term, "preferred": {"weight": 100, "podAffinityTerm": term}}.get(
        settings["antiAffinity"]
    )
    key = f"{settings['antiAffinity']}DuringSchedulingIgnoredDuringExecution"
    return {"podAntiAffinity": {key: [entry]}} if entry else {}


def _postgres_container(namespace: str, cluster: str, name: str, image: str, settings: Json) -> Json:
    def probe(path: str) -> Json:
        request = {"path": path, "port": STATUS_PORT, "scheme": "HTTPS"}
        return {"httpGet": request, "timeoutSeconds": 5, "periodSeconds": 10}

    variables = {"PGDATA": PGDATA, "POD_NAME": name, "NAMESPACE": namespace, "CLUSTER_NAME": cluster}
    ports = {"postgresql": 5432, "metrics": 9187, "status": STATUS_PORT}
    return {
        "name": "postgres",
        "image": image,
        "command": ["/controller/manager", "instance", "run", "--status-port-tls", "--log-level=info"],
        "ports": [{"name": key, "containerPort": port, "protocol": "TCP"} for key, port in ports.items()],
        "env": [*({"name": key, "value": value} for key, value in variables.items()), *settings["env"]],
        "resources": settings["resources"],
        "livenessProbe": probe("/healthz"),
        "readinessProbe": probe("/readyz"),
        "startupProbe": {**probe("/startupz"), "failureThreshold": 360},
        **_COMMON_TO_CONTAINERS,
    }


def status_inputs(pod: Pod) -> object:
    """Changes just when `status` does. The kubelet cannot see what PostgreSQL is doing in a container."""
    container_down = pod.stage in PENDING or pod.stage is Stage.CRASHED
    return container_down and pod.stage, pod.ready, pod.ready_since, pod.started_at, pod.restarts, pod.exit


def status(pod: Pod, node: str, init_containers: list[Json]) -> Json:
    initialized = pod.stage is not Stage.INITIALIZING
    conditions = [
        _condition("Initialized", initialized, pod.created_at, "ContainersNotInitialized"),
        _condition("Ready", pod.ready, pod.ready_since, "ContainersNotReady"),
        _condition("ContainersReady", pod.ready, pod.ready_since, "ContainersNotReady"),
        _condition("PodScheduled", True, pod.created_at),
    ]
    postgres = {
        **_container_status("postgres", pod.template.image, _postgres_state(pod), pod.ready),
        "restartCount": pod.restarts,
        "lastState": {"terminated": {"exitCode": pod.exit[0], "reason": pod.exit[1]}} if pod.restarts else {},
    }
    result = {
        "phase": "Pending" if pod.stage in PENDING else "Running",
        "conditions": conditions,
        "containerStatuses": [postgres],
        "initContainerStatuses": [
            _container_status(each["name"], each["image"], _init_state(pod, each), initialized)
            for each in init_containers
        ],
        "hostIP": node_address(node),
        "startTime": timestamp(pod.created_at),
    }
    return {**result, "podIP": pod.address, "podIPs": [{"ip": pod.address}]} if initialized else result


def _condition(kind: str, holds: bool, since: float, reason: str = "") -> Json:
    condition = {"type": kind, "status": str(holds), "lastTransitionTime": timestamp(since)}
    return condition if holds else {**condition, "reason": reason}


def _container_status(name: str, image: str, state: Json, ready: bool) -> Json:
    return {
        "name": name,
        "image": image,
        "imageID": "" if state.get("waiting", {}).get("reason") in _NOT_PULLED else image,
        "ready": ready,
        "restartCount": 0,
        "started": "running" in state,
        "state": state,
    }


def _init_state(pod: Pod, container: Json) -> Json:
    if pod.stage is Stage.INITIALIZING:
        return {"waiting": {"reason": "PodInitializing"}}
    started = timestamp(pod.created_at)
    if "restartPolicy" in container:
        return {"running": {"startedAt": started}}
    return {"terminated": {"exitCode": 0, "reason": "Completed", "startedAt": started, "finishedAt": started}}


def _postgres_state(pod: Pod) -> Json:
    if pod.stage is Stage.INITIALIZING:
        return {"waiting": {"reason": "PodInitializing"}}
    if pod.stage is Stage.IMAGE_MISSING:
        message = f'Back-off pulling image "{pod.template.image}"'
        return {"waiting": {"reason": "ImagePullBackOff", "message": message}}
    if pod.stage is Stage.SECRET_MISSING:
        message = f'secret "{min(secrets_of(pod.template))}" not found'
        return {"waiting": {"reason": "CreateContainerConfigError", "message": message}}
    if pod.started_at is None or (pod.stage is Stage.CRASHED and pod.restarts and pod.exit[1] == "OOMKilled"):
        return {"waiting": {"reason": "CrashLoopBackOff", "message": "back-off restarting failed container"}}
    if pod.stage is Stage.CRASHED:
        code, reason = pod.exit
        return {"terminated": {"exitCode": code, "reason": reason, "finishedAt": timestamp(pod.stage_since)}}
    return {"running": {"startedAt": timestamp(pod.started_at)}}
