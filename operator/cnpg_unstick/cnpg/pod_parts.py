"""The parts of a pod's spec that the operator compares, and those in which a pod is no longer as it would make it."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from cnpg_unstick.cnpg.operator import is_of_unknown_make
from cnpg_unstick.cnpg.own_business import may_be_the_operators, without_additions
from cnpg_unstick.cnpg.pod_spec import (
    BOOTSTRAP,
    POSTGRES,
    Json,
    built_in_environment,
    postgres_in,
    wanted_spec,
)
from cnpg_unstick.model.cluster import BARMAN_CLOUD, Cluster
from cnpg_unstick.model.instance import Instance, Part
from cnpg_unstick.model.units import parse_quantity

BARMAN_SIDECAR = "plugin-barman-cloud"

_KNOWN_VOLUMES = ("scratch-data", "shm", "projected")
# These follow from the operator's own version and settings, and not from the spec.
_OWN_FLAGS = ("--status-port-tls", "--log-field-")
_OWN_VARIABLE = "CNPG_STANDBY_TCP_USER_TIMEOUT"
_QUANTITIES = ("limits", "requests", "sizeLimit", "divisor")
# All that a redacted bundle keeps of a pod's spec.
_ALWAYS_KEPT = (Part.RESOURCES, Part.NODE_SELECTOR, Part.TOLERATIONS)


def _environment(spec: Json) -> object:
    container = postgres_in(spec)
    own = {*built_in_environment(Cluster(namespace="", name=""), ""), _OWN_VARIABLE}
    variables = []
    for variable in container.get("env", ()):
        if variable["name"] in own:
            own.remove(variable["name"])  # the spec may set it a second time
        else:
            variables.append(variable)
    return {"env": variables, "envFrom": container.get("envFrom")}


def _command(spec: Json) -> object:
    container = postgres_in(spec)
    return [
        [word for word in container["command"] if not word.startswith(_OWN_FLAGS)],
        container.get("ports"),
    ]


def _probes(spec: Json) -> object:
    kinds = ("livenessProbe", "readinessProbe", "startupProbe")
    return {kind: {**postgres_in(spec).get(kind, {}), "httpGet": None} for kind in kinds}


def _volumes(spec: Json, *, of_kind: Callable[[Json], bool]) -> object:
    """In any order, and by what they hold: the operator has renamed some between releases."""
    mounts = postgres_in(spec).get("volumeMounts", ())
    return sorted(
        repr(_plain([{**volume, "name": None}, sorted(m["mountPath"] for m in mounts if m["name"] == name)]))
        for volume in spec.get("volumes", ())
        if (name := volume["name"]) and _is_known(volume) and of_kind(volume)
    )


def _is_known(volume: Json) -> bool:
    """Any other is the operator's own business, as a later release's volume for its token is."""
    is_of_the_spec = "persistentVolumeClaim" in volume or "image" in volume
    return is_of_the_spec or volume["name"] in _KNOWN_VOLUMES


def _is_storage(volume: Json) -> bool:
    return "persistentVolumeClaim" in volume or bool(volume.get("projected", {}).get("sources"))


def _containers(spec: Json) -> object:
    """Only their presence follows from the spec."""
    names = {c["name"] for key in ("containers", "initContainers") for c in spec.get(key, ())}
    return sorted(names - {POSTGRES, BOOTSTRAP, BARMAN_SIDECAR})


def _field(name: str) -> Callable[[Json], object]:
    return lambda spec: spec.get(name)


_PARTS: Mapping[Part, Callable[[Json], object]] = {
    Part.RESOURCES: lambda spec: postgres_in(spec).get("resources"),
    Part.ENVIRONMENT: _environment,
    Part.COMMAND: _command,
    Part.PROBES: _probes,
    Part.SECURITY_CONTEXT: lambda spec: postgres_in(spec).get("securityContext"),
    Part.POD_SECURITY_CONTEXT: _field("securityContext"),
    Part.AFFINITY: _field("affinity"),
    Part.TOLERATIONS: _field("tolerations"),
    Part.NODE_SELECTOR: _field("nodeSelector"),
    Part.TOPOLOGY_SPREAD: _field("topologySpreadConstraints"),
    Part.SCHEDULER: _field("schedulerName"),
    Part.SERVICE_ACCOUNT: _field("serviceAccountName"),
    Part.STOP_DELAY: _field("terminationGracePeriodSeconds"),
    Part.HOSTNAME: _field("hostname"),
    Part.STORAGE: lambda spec: _volumes(spec, of_kind=_is_storage),
    Part.VOLUMES: lambda spec: _volumes(spec, of_kind=lambda volume: not _is_storage(volume)),
    Part.SIDECARS: _containers,
}


def _plain(value: Any, key: str = "", *, is_quantity: bool = False) -> Any:
    """One spelling for each value. Go leaves out what is empty or zero, and YAML files give scalars as text."""
    is_quantity = is_quantity or key in _QUANTITIES
    if isinstance(value, dict):
        fields = ((name, _plain(value[name], name, is_quantity=is_quantity)) for name in sorted(value))
        return {name: field for name, field in fields if field} or None
    if isinstance(value, list):
        return [_plain(item) for item in value] or None
    text = "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    if is_quantity:
        with suppress(ValueError):
            return parse_quantity(text) or None
    return None if text == "" or (key != "value" and text in ("0", "false")) else text


def _differences(cluster: Cluster, pod: Instance) -> dict[Part, object] | None:
    """What the pod has, in each part that differs."""
    wanted = wanted_spec(cluster, pod.name)
    if wanted is None or pod.template.spec_json is None:
        return None
    made = json.loads(pod.template.spec_json)
    parts = set(_PARTS if "volumes" in made else _ALWAYS_KEPT)
    if "securityContext" not in made:  # OpenShift assigns it
        parts.discard(Part.POD_SECURITY_CONTEXT)
    try:
        made = without_additions(made, wanted, cluster) if is_of_unknown_make(pod) else made
        spelled = {part: (read(made), read(wanted)) for part, read in _PARTS.items() if part in parts}
        pairs = {part: (_plain(has), _plain(due)) for part, (has, due) in spelled.items() if has != due}
    except (AttributeError, LookupError, RecursionError, TypeError):  # edited out of shape
        return None
    return {part: has for part, (has, should_have) in pairs.items() if has != should_have}


def stale_parts(cluster: Cluster, pods: Sequence[Instance]) -> dict[str, tuple[Part, ...] | None]:
    """By pod. None where it cannot be told."""
    found = {pod.name: _differences(cluster, pod) for pod in pods}
    known = [differences for differences in found.values() if differences is not None]
    # Other plugins may edit any part. What differs alike in every pod may be their doing, or a change to come.
    may_be_edited = any(plugin != BARMAN_CLOUD for plugin in cluster.plugins)

    def is_in_doubt(pod: Instance, part: Part, has: object) -> bool:
        if may_be_edited and all(part in other and other[part] == has for other in known):
            return True
        of_ready_pods = (found[other.name] or {} for other in pods if other.ready)
        is_shared = any(part in other and other[part] == has for other in of_ready_pods)
        return is_of_unknown_make(pod) and may_be_the_operators(cluster, pod, part, is_shared=is_shared)

    def judged(pod: Instance, differences: dict[Part, object] | None) -> tuple[Part, ...] | None:
        if differences is None:
            return None
        stale = [part for part, has in differences.items() if not is_in_doubt(pod, part, has)]
        if Part.SIDECARS not in stale and _has_stale_sidecar(cluster, pod, pods):
            stale.append(Part.SIDECARS)
        return tuple(stale) if stale or not differences else None

    return {pod.name: judged(pod, found[pod.name]) for pod in pods}


def _has_stale_sidecar(cluster: Cluster, pod: Instance, pods: Sequence[Instance]) -> bool:
    """A plugin decides on its sidecar's image and resources, so the youngest ready pod is all there is to go by."""
    sidecars = pod.template.sidecars
    if cluster.runs_barman_sidecar != (BARMAN_SIDECAR in sidecars):
        return True
    ready = [(other.created_at, other.name, other) for other in pods if other.ready and other.created_at]
    latest = max(ready)[-1].template.sidecars if ready else {}
    return any(_plain(sidecars[name]) != _plain(latest[name]) for name in sidecars.keys() & latest.keys())
