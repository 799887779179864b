"""Would the replacement be admitted? The operator never asks before it deletes a pod, so we do."""

import json
import re
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

from cnpg_unstick.cnpg.outdated import fresh_bootstrap_image
from cnpg_unstick.cnpg.pod_spec import Json, wanted_spec
from cnpg_unstick.diagnosis.webhooks import labels_at_creation
from cnpg_unstick.model.cluster import Cluster
from cnpg_unstick.model.related import Admission
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.text import HIDDEN, excerpt
from cnpg_unstick.model.units import parse_quantity

_LOCKED_DOWN = {
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "privileged": False,
    "readOnlyRootFilesystem": True,
    "runAsNonRoot": True,
    "seccompProfile": {"type": "RuntimeDefault"},
}
_OVER_QUOTA = re.compile(r"exceeded quota: (\S+), requested: (\S+), used: (\S+), limited: (\S+)")
_WORTH_HIDING = 8  # characters


def pod_to_come(snapshot: Snapshot, name: str) -> dict[str, Any]:
    """The closest that can be built here to the pod that the operator would create now."""
    cluster = snapshot.cluster
    model = snapshot.instance(name) or next(iter(snapshot.instances), None)
    made = json.loads(model.template.spec_json) if model and model.template.spec_json else {}
    # Without a pod to go by, any image will do to ask whether the shape is admitted.
    bootstrap_image = (
        fresh_bootstrap_image(snapshot) or (model and model.template.bootstrap_image) or cluster.image
    )
    spec = wanted_spec(cluster, name, bootstrap_image or cluster.requested_image) or made
    for key in ("initContainers", "containers", "volumes"):
        _keep_what_plugins_added(cluster, spec.setdefault(key, []), made.get(key, ()))
    if made and "securityContext" not in made:
        spec.pop("securityContext", None)  # OpenShift assigns it
    if cluster.plugins and not any(c.get("restartPolicy") == "Always" for c in spec["initContainers"]):
        spec["initContainers"].append(_sidecar(cluster))
    metadata = {
        "name": name,
        "namespace": cluster.namespace,
        "labels": labels_at_creation(snapshot, name),
        "annotations": dict(model.annotations) if model else {},
        "ownerReferences": [{**cluster.reference, "controller": True}],
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def _keep_what_plugins_added(cluster: Cluster, wanted: list[Json], made: Iterable[Json]) -> None:
    names = {item["name"] for item in wanted}
    wanted += [item for item in made if cluster.needed_plugins and item["name"] not in names]


def _sidecar(cluster: Cluster) -> Json:
    """Plugins add one of this shape, and the old pod may date from before the plugin."""
    return {
        "name": "plugin-sidecar",
        "image": cluster.image or cluster.requested_image,
        "restartPolicy": "Always",
        "startupProbe": {"exec": {"command": ["true"]}},
        "securityContext": _LOCKED_DOWN,
    }


def read_answer(snapshot: Snapshot, pod: dict[str, Any], status: int, message: str) -> Admission:
    """`status` is that of a dry-run create: 409, already exists, comes after admission and validation."""
    if status in (200, 201, 409):
        return Admission(True)
    said = excerpt(_without_environment(message, pod), 600)
    cannot_ask = 'cannot create resource "pods"' in message or "does not support dry run" in message
    if cannot_ask or not (status in (400, 403, 422) or "failed calling webhook" in message):
        return Admission(None, said)
    if overrun := _OVER_QUOTA.search(message):
        return _once_the_old_pod_is_gone(snapshot, pod["metadata"]["name"], overrun, said)
    return Admission(False, said)


def _without_environment(message: str, pod: dict[str, Any]) -> str:
    """A policy engine may quote the pod back, and a variable's value may be a secret."""
    for container in (*pod["spec"]["initContainers"], *pod["spec"]["containers"]):
        for variable in container.get("env", ()):
            value = variable.get("value", "")
            if len(value) >= _WORTH_HIDING and variable["name"] not in (
                "POD_NAME",
                "NAMESPACE",
                "CLUSTER_NAME",
            ):
                message = message.replace(value, HIDDEN)
    return message


def _once_the_old_pod_is_gone(snapshot: Snapshot, name: str, overrun: re.Match[str], said: str) -> Admission:
    """The dry run is counted on top of the pod that it would replace. Quota is the last check of all."""
    old = snapshot.instance(name)
    if old is None:
        return Admission(False, said)
    try:
        requested, used, limited = (_amounts(overrun[group]) for group in (2, 3, 4))
        fits = all(used[r] - old.quota_share.get(r, 0) + requested[r] <= limited[r] for r in requested)
    except (KeyError, ValueError):
        return Admission(False, said)
    if not fits:
        return Admission(False, said)
    if snapshot.quotas is None:
        return Admission(None, f"A quota is full. {snapshot.why_unknown(Subject.QUOTAS)}")
    # A refusal names only the first quota that is exceeded.
    for quota in snapshot.quotas:
        for resource in old.quota_share.keys() & quota.hard.keys():
            if quota.used.get(resource, 0) > quota.hard[resource]:
                return Admission(
                    False, f"exceeded quota: {quota.name} is over its limit for {resource} already"
                )
    return Admission(True)


def _amounts(text: str) -> dict[str, Fraction]:
    return {name: parse_quantity(amount) for name, amount in (part.split("=") for part in text.split(","))}
