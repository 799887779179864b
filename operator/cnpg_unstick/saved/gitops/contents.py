"""What one file of a repository adds to a deployment."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from cnpg_unstick.cnpg.schema import KNOWN_FIELDS
from cnpg_unstick.kube.api import Json
from cnpg_unstick.saved.files import File
from cnpg_unstick.saved.forms import is_kustomization
from cnpg_unstick.saved.gitops.layer import Layer, deployed_by, of_kustomization, of_unreadable
from cnpg_unstick.saved.objects import is_manifest, objects_in
from cnpg_unstick.sources.fields import Fields


@dataclass(slots=True)
class Contents:
    path: PurePosixPath
    manifests: list[Json] = field(default_factory=list)
    kustomization: Layer | None = None
    deployments: list[Layer] = field(default_factory=list)  # by Flux or Argo CD
    replacements: list[Fields] = field(default_factory=list)
    is_json_patch: bool = False  # of a field that a Cluster has

    @property
    def clusters(self) -> list[Json]:
        return [body for body in self.manifests if body["kind"] == "Cluster"]


def is_deployed(body: Json) -> bool:
    """A manifest whose namespace or name matters, and may be set elsewhere."""
    return body["kind"] in ("Cluster", "ObjectStore") and is_manifest(body)


def contents_of(path: PurePosixPath, documents: Iterable[Any]) -> Contents:
    contents = Contents(path)
    for body in objects_in(list(documents)):
        document = Fields(body, "its ")
        if is_deployed(body):
            contents.manifests.append(body)
        elif is_kustomization(path.name) and not _is_of_flux(body):
            contents.kustomization = of_kustomization(path, document)
        elif "targets" in body and "apiVersion" not in body:
            contents.replacements.append(document)
        else:
            contents.is_json_patch |= _patches_a_cluster_field(body)
            contents.deployments += deployed_by(path, document)
    return contents


def of_unreadable_file(file: File, cause: str) -> Contents:
    is_one = is_kustomization(file.path.name)
    return Contents(file.path, kustomization=of_unreadable(file.path, file.text, cause) if is_one else None)


def _is_of_flux(body: Json) -> bool:
    return str(body.get("apiVersion")).startswith("kustomize.toolkit.fluxcd.io/")


def _patches_a_cluster_field(operation: Json) -> bool:
    steps = str(operation.get("path")).split("/") if "op" in operation else []
    return steps[:2] == ["", "spec"] and not KNOWN_FIELDS["spec"].isdisjoint(steps[2:3])
