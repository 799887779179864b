"""The Secrets and ConfigMaps that a new pod needs. They are never read, so only an Event shows that one is gone."""

import re

from cnpg_unstick.model.loose import mapping_at, mappings_at
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.text import excerpt

_KINDS = {
    **dict.fromkeys(("secretKeyRef", "secretRef", "secret"), "Secret"),
    **dict.fromkeys(("configMapKeyRef", "configMapRef", "configMap"), "ConfigMap"),
}
_NOT_FOUND = re.compile(r'\b(secret|configmap)s? "([^"]+)" not found')


def referenced(snapshot: Snapshot) -> list[str]:
    """Each as its kind and name."""
    fields = snapshot.cluster.pod_fields
    entries = (
        *(mapping_at(variable, "valueFrom") for variable in mappings_at(fields, "env")),
        *mappings_at(fields, "envFrom"),
        *mappings_at(fields, "projectedVolumeTemplate", "sources"),
    )
    sources = ((kind, mapping_at(entry, key)) for entry in entries for key, kind in _KINDS.items())
    needed = (
        (kind, source["name"])
        for kind, source in sources
        if source.get("name") and not source.get("optional")
    )
    return sorted({f"{kind} {excerpt(str(name), 253)}" for kind, name in needed})


def reported_missing(snapshot: Snapshot) -> list[str]:
    """An Event from before its pod started tells of trouble that is over."""
    gone = {
        " ".join(match.groups())
        for event in snapshot.events or ()
        if (pod := snapshot.instance(event.about)) and (match := _NOT_FOUND.search(event.message))
        if not (pod.running_since and event.last_at and event.last_at <= pod.running_since)
    }
    return [name for name in referenced(snapshot) if name.lower() in gone]
