"""The pod that the operator would make from a Cluster's spec now, before plugins and admission have their say."""

import json
import math
from collections.abc import Iterator, Mapping
from typing import Any

import jsonpatch

from cnpg_unstick.model.cluster import Cluster

Json = dict[str, Any]

POSTGRES, BOOTSTRAP = "postgres", "bootstrap-controller"
POD_PATCH = "cnpg.io/podPatch"

# The fields of the spec that reach a pod.
POD_FIELDS = frozenset(
    """affinity env envFrom ephemeralVolumeSource ephemeralVolumesSizeLimit imagePullPolicy livenessProbeTimeout
    logLevel monitoring podSecurityContext postgresGID postgresUID priorityClassName probes
    projectedVolumeTemplate resources schedulerName seccompProfile securityContext serviceAccountName startDelay
    stopDelay topologySpreadConstraints""".split()  # noqa: SIM905
)

_PROBE_PATHS = {"liveness": "/healthz", "readiness": "/readyz", "startup": "/startupz"}
_PROBE_TIMINGS = (
    "initialDelaySeconds",
    "timeoutSeconds",
    "periodSeconds",
    "successThreshold",
    "failureThreshold",
    "terminationGracePeriodSeconds",
)
_REQUIRED, _PREFERRED = (f"{how}DuringSchedulingIgnoredDuringExecution" for how in ("required", "preferred"))
_POSTGRES_ID = 26
_STOP_DELAY = 1800


def built_in_environment(cluster: Cluster, pod: str) -> dict[str, str]:
    return {
        "PGDATA": "/var/lib/postgresql/data/pgdata",
        "POD_NAME": pod,
        "NAMESPACE": cluster.namespace,
        "CLUSTER_NAME": cluster.name,
        "PSQL_HISTORY": "/controller/tmp/.psql_history",
        "PGPORT": "5432",
        "PGHOST": "/controller/run",
        "TMPDIR": "/controller/tmp",
    }


def wanted_spec(cluster: Cluster, pod: str, bootstrap_image: str | None = None) -> Json | None:
    """None if it cannot be told: the spec was edited out of shape, or its patch does not apply here."""
    try:
        spec = _unpatched(cluster, pod, bootstrap_image)
        if not cluster.annotations.get(POD_PATCH):
            return spec
        whole = {"metadata": {"name": pod, "labels": {}, "annotations": {}}, "spec": spec}
        # By way of text, so that the patch of one container leaves the parts that it shares with another.
        return dict(
            jsonpatch.apply_patch(json.loads(json.dumps(whole)), cluster.annotations[POD_PATCH])["spec"]
        )
    except (
        jsonpatch.JsonPatchException,
        jsonpatch.JsonPointerException,
        AttributeError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
    ):
        return None


def postgres_in(spec: Json) -> Json:
    return next((c for c in spec.get("containers", ()) if c.get("name") == POSTGRES), {})


def stop_delay(cluster: Cluster) -> int:
    """Seconds. A manifest has not met the API server's schema, so it may hold anything."""
    try:
        return int(cluster.pod_fields.get("stopDelay", 0)) or _STOP_DELAY
    except (TypeError, ValueError):
        return _STOP_DELAY


def _present(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value}


def _unpatched(cluster: Cluster, pod: str, bootstrap_image: str | None) -> Json:
    spec = cluster.pod_fields
    affinity, volumes = spec.get("affinity", {}), list(_volumes(cluster, pod))
    logging = [f"--log-level={spec['logLevel']}"] if spec.get("logLevel") else []
    common = {
        "resources": spec.get("resources", {}),
        "volumeMounts": [{"name": v["name"], "mountPath": path} for v, paths in volumes for path in paths],
        "securityContext": _container_security(spec),
        **_present(imagePullPolicy=spec.get("imagePullPolicy")),
    }
    bootstrap = {
        "name": BOOTSTRAP,
        "image": bootstrap_image,
        "command": ["/manager", "bootstrap", "/controller/manager", *logging],
    }
    return _present(
        hostname=pod,
        volumes=[volume for volume, _ in volumes],
        initContainers=[bootstrap | common],
        containers=[_postgres(cluster, pod, logging) | common],
        securityContext=_pod_security(spec),
        affinity=_affinity(cluster.name, affinity),
        tolerations=affinity.get("tolerations"),
        nodeSelector=affinity.get("nodeSelector"),
        topologySpreadConstraints=spec.get("topologySpreadConstraints"),
        schedulerName=spec.get("schedulerName"),
        priorityClassName=spec.get("priorityClassName"),
        serviceAccountName=spec.get("serviceAccountName") or cluster.name,
        terminationGracePeriodSeconds=stop_delay(cluster),
    )


def _postgres(cluster: Cluster, pod: str, logging: list[str]) -> Json:
    spec = cluster.pod_fields
    profiles = cluster.annotations.get("alpha.cnpg.io/enableInstancePprof") == "true"
    metrics_tls = str(spec.get("monitoring", {}).get("tls", {}).get("enabled")).lower() == "true"
    flags = {"--pprof-server": profiles, "--status-port-tls": True, "--metrics-port-tls": metrics_tls}
    ports = _present(postgresql=5432, metrics=9187, status=8000, pprof=profiles and 6060)
    built_in = [{"name": name, "value": value} for name, value in built_in_environment(cluster, pod).items()]
    return _present(
        name=POSTGRES,
        image=cluster.image or cluster.requested_image,
        command=["/controller/manager", "instance", "run", *_present(**flags), *logging],
        ports=[{"name": name, "containerPort": port, "protocol": "TCP"} for name, port in ports.items()],
        env=[*built_in, *spec.get("env", ())],
        envFrom=spec.get("envFrom"),
        livenessProbe=_probe(spec, "liveness", spec.get("livenessProbeTimeout")),
        readinessProbe=_probe(spec, "readiness", None),
        startupProbe=_probe(spec, "startup", int(spec.get("startDelay", 0)) or 3600),
    )


def _probe(spec: Mapping[str, Any], kind: str, patience: int | None) -> Json:
    given = spec.get("probes", {}).get(kind, {})
    timings = {"timeoutSeconds": 5, "periodSeconds": 10}
    timings |= _present(**{name: int(given.get(name, 0)) for name in _PROBE_TIMINGS})
    if patience is not None:
        timings.setdefault("failureThreshold", max(math.ceil(int(patience) / timings["periodSeconds"]), 1))
    return {"httpGet": {"path": _PROBE_PATHS[kind], "port": 8000, "scheme": "HTTPS"}, **timings}


def _seccomp(spec: Mapping[str, Any]) -> Json:
    return {"seccompProfile": spec.get("seccompProfile") or {"type": "RuntimeDefault"}}


def _container_security(spec: Mapping[str, Any]) -> Json:
    return {
        "capabilities": {"drop": ["ALL"]},
        "privileged": False,
        "runAsNonRoot": True,
        "readOnlyRootFilesystem": True,
        "allowPrivilegeEscalation": False,
        **_seccomp(spec),
        **spec.get("securityContext", {}),
    }


def _pod_security(spec: Mapping[str, Any]) -> Json:
    user, group = (int(spec.get(field, 0)) or _POSTGRES_ID for field in ("postgresUID", "postgresGID"))
    own = spec.get("podSecurityContext", {"runAsNonRoot": True, "fsGroup": group})
    return {"runAsUser": user, "runAsGroup": group, **_seccomp(spec), **own}


def _affinity(cluster: str, given: Mapping[str, Any]) -> Json:
    own = {"cnpg.io/cluster": cluster, "cnpg.io/podRole": "instance"}
    term = {
        "labelSelector": {
            "matchExpressions": [{"key": key, "operator": "In", "values": [v]} for key, v in own.items()]
        },
        "topologyKey": given.get("topologyKey") or "kubernetes.io/hostname",
    }
    how = str(given.get("enablePodAntiAffinity")).lower() != "false" and given.get("podAntiAffinityType")
    generated = {
        _REQUIRED: [term] if how == "required" else [],
        _PREFERRED: [{"weight": 100, "podAffinityTerm": term}] if how == "preferred" else [],
    }
    additional = given.get("additionalPodAntiAffinity", {})
    return _present(
        podAntiAffinity=_present(
            **{key: [*terms, *additional.get(key, ())] for key, terms in generated.items()}
        ),
        podAffinity=given.get("additionalPodAffinity"),
        nodeAffinity=given.get("nodeAffinity"),
    )


def _volumes(cluster: Cluster, pod: str) -> Iterator[tuple[Json, tuple[str, ...]]]:
    """Each with the paths that it is mounted at."""
    spec = cluster.pod_fields
    limits = spec.get("ephemeralVolumesSizeLimit", {})
    claims = [
        ({"name": s.volume, "persistentVolumeClaim": {"claimName": pod + s.suffix}}, (s.path,))
        for s in cluster.storage
    ]
    scratch = _present(ephemeral=spec.get("ephemeralVolumeSource")) or {
        "emptyDir": _present(sizeLimit=limits.get("temporaryData"))
    }
    memory = _present(medium="Memory", sizeLimit=limits.get("shm"))
    yield from claims[:1]
    yield {"name": "scratch-data", **scratch}, ("/run", "/controller")
    yield {"name": "shm", "emptyDir": memory}, ("/dev/shm",)
    yield from claims[1:]
    if "projectedVolumeTemplate" in spec:
        yield {"name": "projected", "projected": spec["projectedVolumeTemplate"]}, ("/projected",)
    for extension in cluster.postgres.resolved_extensions:
        volume = {"name": f"ext-{extension.name.replace('_', '-')}", "image": dict(extension.image)}
        yield volume, (f"/extensions/{extension.name}",)
