"""The Secrets and ConfigMaps that a new pod needs. They are never read, so only an Event shows that one is gone."""

import re
from collections.abc import Mapping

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
    volume = fields.get("projectedVolumeTemplate")
    entries = (
        *(_field(variable, "valueFrom") for variable in _items(fields.get("env"))),
        *_items(fields.get("envFrom")),
        *_items(_field(volume, "sources")),
    )
    sources = ((kind, _field(entry, key)) for entry in entries for key, kind in _KINDS.items())
    return sorted(
        {
            f"{kind} {excerpt(str(name), 253)}"
            for kind, source in sources
            if (name := _field(source, "name")) and not _field(source, "optional")
        }
    )


def reported_missing(snapshot: Snapshot) -> list[str]:
    """An Event from before its pod started tells of trouble that is over."""
    gone = {
        " ".join(match.groups())
        for event in snapshot.events or ()
        if (pod := snapshot.instance(event.about)) and (match := _NOT_FOUND.search(event.message))
        if not (pod.running_since and event.last_at and event.last_at <= pod.running_since)
    }
    return [name for name in referenced(snapshot) if name.lower() in gone]


def _field(value: object, key: str) -> object:
    return value.get(key) if isinstance(value, Mapping) else None


def _items(value: object) -> list[object]:
    return value if isinstance(value, list) else []
