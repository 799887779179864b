"""Finds the Kubernetes objects in a document, and tells their kinds."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from cnpg_unstick.kube.api import Json
from cnpg_unstick.sources.fields import Fields, fields_of

# Other projects have kinds of these names too.
_GROUPS = {"Cluster": "postgresql.cnpg.io/", "Backup": "postgresql.cnpg.io/", "Job": "batch/", "Node": "v1"}
# The objects in a `kubectl cnpg report` have no kind. Each is known by a key that only it has.
_SPEC_KEYS = {
    "instances": "Cluster",
    "containers": "Pod",
    "accessModes": "PersistentVolumeClaim",
    "backoffLimit": "Job",
    "strategy": "Deployment",
}


def objects_in(document: Any, kind: str | None = None) -> Iterator[Json]:
    """Each with its `kind` set, if that can be told."""
    if isinstance(document, list):
        for item in document:
            yield from objects_in(item, kind)
    elif isinstance(document, dict):
        stated = document.get("kind")
        declared = stated if isinstance(stated, str) and re.fullmatch("[A-Z][A-Za-z0-9]*", stated) else None
        if "items" in document:
            yield from objects_in(document["items"], (declared or "").removesuffix("List") or None)
        elif not _is_foreign(declared, document.get("apiVersion")):
            yield {**document, "kind": declared or kind or _by_shape(document)}


def is_manifest(body: Json) -> bool:
    """As it was written, and not as an API server gave it."""
    return not body.get("status") and "uid" not in fields_of(str(body.get("kind")), body)["metadata"]


def _is_foreign(kind: str | None, api_version: object) -> bool:
    stated = isinstance(api_version, str) and "v" in api_version
    return kind in _GROUPS and stated and not str(api_version).startswith(_GROUPS[str(kind)])


def _by_shape(body: Json) -> str | None:
    spec, webhooks = body.get("spec"), body.get("webhooks")
    if "involvedObject" in body:
        return "Event"
    if "instanceManagerVersion" in body:
        return "PgStatus"
    if "serverVersion" in body:
        return "Version"
    if isinstance(webhooks, list) and any(
        isinstance(w, dict) and "reinvocationPolicy" in w for w in webhooks
    ):
        return "MutatingWebhookConfiguration"
    return next((kind for key, kind in _SPEC_KEYS.items() if isinstance(spec, dict) and key in spec), None)


def past_times(body: Fields) -> Iterator[datetime | None]:
    """Never a deletion or expiry time, which lies ahead."""
    yield body["metadata"].time("creationTimestamp")
    yield from (condition.time("lastTransitionTime") for condition in body["status"].each("conditions"))
    if body.text("kind") == "Event":
        yield from (body.time("lastTimestamp"), body.time("eventTime"))
    if body.text("kind") == "Lease":
        yield body["spec"].time("renewTime")
