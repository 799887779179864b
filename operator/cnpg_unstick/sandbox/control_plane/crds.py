"""The custom resource definitions to install: small ones of our own, or the real ones from a folder."""

import os
from pathlib import Path
from typing import Any

import yaml

from cnpg_unstick.sandbox.errors import SandboxError

FOLDER_VARIABLE = "CNPG_UNSTICK_CRDS"

_ANY_OBJECT = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
_CONDITION = {
    "type": "object",
    "required": ["lastTransitionTime", "message", "reason", "status", "type"],
    "properties": {
        "type": {
            "type": "string",
            "maxLength": 316,
            "pattern": r"^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$",
        },
        "status": {"type": "string", "enum": ["True", "False", "Unknown"]},
        "reason": {
            "type": "string",
            "maxLength": 1024,
            "pattern": r"^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$",
        },
        "message": {"type": "string", "maxLength": 32768},
        "lastTransitionTime": {"type": "string", "format": "date-time"},
        "observedGeneration": {"type": "integer", "minimum": 0},
    },
}
_CLUSTER_STATUS = {**_ANY_OBJECT, "properties": {"conditions": {"type": "array", "items": _CONDITION}}}


def definitions() -> list[dict[str, Any]]:
    """Where the folder defines a resource twice, the file whose name sorts last wins."""
    found = [
        _definition("postgresql.cnpg.io", "Cluster", _CLUSTER_STATUS),
        _definition("postgresql.cnpg.io", "Backup", _ANY_OBJECT),
        _definition("barmancloud.cnpg.io", "ObjectStore", _ANY_OBJECT),
        _definition("acid.zalan.do", "postgresql", _ANY_OBJECT),
    ]
    if folder := os.environ.get(FOLDER_VARIABLE):
        found += _read_folder(Path(folder))
    return list({definition["metadata"]["name"]: definition for definition in found}.values())


def _read_folder(folder: Path) -> list[dict[str, Any]]:
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    found = [
        document
        for path in sorted(folder.glob("*.yaml"))
        for document in yaml.load_all(path.read_bytes(), loader)
        if isinstance(document, dict) and document.get("kind") == "CustomResourceDefinition"
    ]
    if not found:
        raise SandboxError(f"{FOLDER_VARIABLE} names {folder}, which has no .yaml file with a CRD")
    return found


def _definition(group: str, kind: str, status: dict[str, Any]) -> dict[str, Any]:
    plural = f"{kind.lower()}s"
    schema = {"type": "object", "properties": {"spec": _ANY_OBJECT, "status": status}}
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "schema": {"openAPIV3Schema": schema},
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural, "singular": kind.lower()},
            "versions": [version],
        },
    }
