"""Variables such as `${METHOD:=switchover}`, which a deployment tool replaces. A default need not be what it gets."""

import re
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

from cnpg_unstick.kube.api import Json
from cnpg_unstick.model.text import excerpt, listed
from cnpg_unstick.saved.gitops.not_checked import NotChecked
from cnpg_unstick.sources.cluster import read_cluster
from cnpg_unstick.sources.fields import BadObjectError, fields_of

_PLAIN = re.compile(r"(?<!\$)\$\{(\w+)(?::?[=-][^${}]*)?\}")
# Of Flux and envsubst, kustomize, templates, and Argo CD's Vault plugin.
_VARIABLE = re.compile(r"\$\{|\$\(?[A-Za-z_]|\{\{|<path:")
# What decides whether a rollout finishes, and what clients see of it.
_DECISIVE = re.compile(
    r"""metadata\.annotations\.cnpg(-unstick)?\.io/
    | spec\.(instances | primaryUpdate | m(in|ax)SyncReplicas | replicationSlots | nodeMaintenanceWindow)
    | spec\.replica\.(enabled | primary | self)
    | spec\.plugins\[\d+]\.(name | enabled | isWALArchiver)
    | spec\.postgresql\.(synchronous | syncReplicaElectionConstraint | parameters\.sync_replication_slots)
    | spec\.(postgresql\.(parameters\.)?)?\$""",
    re.VERBOSE,
)


def substituted(value: Any, variables: Mapping[str, str]) -> Any:
    if not variables:
        return value
    if isinstance(value, dict):
        return {substituted(key, variables): substituted(each, variables) for key, each in value.items()}
    if isinstance(value, list):
        return [substituted(each, variables) for each in value]
    if isinstance(value, str):
        return _PLAIN.sub(lambda found: variables.get(found[1]) or found[0], value)
    return value


def unsubstituted(path: PurePosixPath, cluster: Json) -> NotChecked | None:
    """Unless every variable in it is one that no verdict depends on, such as the name of a bucket."""
    found = [place for key in ("metadata", "spec") for place in _places(key, cluster.get(key))]
    places = [place for place in found if _DECISIVE.match(place)] or list(_misread(cluster, found))
    if not places:
        return None
    metadata = fields_of("Cluster", cluster)["metadata"]
    namespace, name = metadata.text("namespace", "default"), metadata.text("name", "(unnamed)")
    return NotChecked(
        path,
        f"{path}: Cluster {excerpt(name, 80)} needs variable substitution in "
        f"{listed(excerpt(place, 80) for place in places[:5])}. Substitute the values first, as with "
        "flux envsubst --strict, and pass the result with -f -.",
        (namespace, name),
    )


def _places(place: str, value: object) -> Iterator[str]:
    if isinstance(value, dict):
        for key, each in value.items():
            yield from [f"{place}.{key}"] if _VARIABLE.search(key) else _places(f"{place}.{key}", each)
    elif isinstance(value, list):
        for index, each in enumerate(value):
            yield from _places(f"{place}[{index}]", each)
    elif isinstance(value, str) and _VARIABLE.search(value):
        yield place


def _misread(cluster: Json, places: list[str]) -> Iterator[str]:
    """Where a number or a mapping is due, or where it hides a major version that changes the settings."""
    if not places:
        return
    try:
        postgres = read_cluster(cluster).postgres
    except BadObjectError as error:
        yield from (place for place in places if f" {place} is " in str(error))
        return
    if "spec.imageName" in places and postgres.major is None and postgres.synchronized_slot_prefix:
        yield "spec.imageName"
