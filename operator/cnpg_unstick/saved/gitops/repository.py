"""Follows kustomizations to the Clusters that they deploy, and refuses where only rendering would tell."""

import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from cnpg_unstick.kube.api import Json
from cnpg_unstick.model.errors import InputError
from cnpg_unstick.model.text import excerpt
from cnpg_unstick.saved.gitops.contents import Contents
from cnpg_unstick.saved.gitops.index import Index, place_of
from cnpg_unstick.saved.gitops.layer import Layer
from cnpg_unstick.saved.gitops.patches import hands_down_a_patch, patch_files, why_changed
from cnpg_unstick.saved.limits import DEEPEST, MOST_FILES, reading
from cnpg_unstick.sources.fields import BadObjectError, fields_of

_REMOTE = re.compile(r"://|^git@|^[\w-]+(?:\.[\w-]+)+/")


@dataclass(frozen=True, slots=True)
class Manifest:
    body: Json
    path: PurePosixPath
    names: frozenset[str] = frozenset()  # a patch may call it by any that it has had
    deployed_by: PurePosixPath | None = None


class Repository:
    def __init__(self, index: Index) -> None:
        self.warnings: dict[str, None] = {}
        self._index = index
        self._files = list(index.given.values())
        self._everything = [manifest for file in self._files for manifest in _as_written(file)]
        self._taken_in: set[PurePosixPath] = set()
        self._in_a_circle: set[PurePosixPath] = set()
        self._patches: set[PurePosixPath] = set()
        self._steps = 0

    def manifests(self) -> list[Manifest]:
        """Once for each place that they are deployed to. A base counts only through its overlays."""
        deployed = [m for file in self._files for layer in file.deployments for m in self._deploy(layer)]
        for file in self._files:
            with suppress(InputError):  # it is raised below, with the outermost overlay as the one to render
                self._output(file, ())
        inner = self._taken_in - self._in_a_circle
        outermost = (file for file in self._files if place_of(file.path) not in inner)
        deployed += [manifest for file in outermost for manifest in self._output(file, ())]
        self._check_loose_patches()
        return deployed

    def _deploy(self, layer: Layer) -> list[Manifest]:
        folder = self._index.folder_of(layer)
        if folder is None:
            self._check(layer, self._everything, ())  # it may be about any of them
            return []
        parts = self._index.in_folder(folder, recursive=layer.is_recursive)
        taken = [manifest for part in parts for manifest in self._take_in(layer, part, ())]
        return self._finish(layer, folder, taken, ())

    def _output(
        self, file: Contents, within: tuple[Layer, ...], earlier: Iterable[Manifest] = ()
    ) -> list[Manifest]:
        """A component also works on what came `earlier`."""
        layer, manifests = file.kustomization, [*earlier, *_as_written(file)]
        if layer is None or layer in within:
            return manifests
        within = (*within, layer)
        for name in layer.resources:
            if part := self._index.find(layer.path.parent / name):
                manifests += self._take_in(layer, part, within)
            elif not layer.unreadable:
                self._warn_of(layer, name)
        return self._finish(layer, layer.path.parent, manifests, within)

    def _finish(
        self, layer: Layer, folder: PurePosixPath, manifests: list[Manifest], within: tuple[Layer, ...]
    ) -> list[Manifest]:
        for name in layer.components:
            if part := self._index.find(folder / name):
                manifests = self._take_in(layer, part, within, manifests)
            elif _cluster_names(manifests):
                raise _refusal(
                    layer, f"its component {excerpt(name)} was not read, and may change a Cluster", within
                )
            else:
                self._warn_of(layer, name)
        self._check(layer, manifests, within)
        with reading(layer.path):
            changed = [(manifest, layer.applied_to(manifest.body)) for manifest in manifests]
            return [
                replace(m, body=body, names=m.names | {_name(body)}, deployed_by=layer.path)
                for m, body in changed
            ]

    def _take_in(
        self, layer: Layer, part: Contents, within: tuple[Layer, ...], earlier: Iterable[Manifest] = ()
    ) -> list[Manifest]:
        self._steps += 1
        if len(within) > DEEPEST or self._steps > 10 * MOST_FILES:
            raise InputError(f"{layer.path}: its kustomizations take each other in too many times.")
        if part.kustomization in within:
            self._in_a_circle.update(place_of(each.path) for each in within)
        self._taken_in.add(place_of(part.path))
        if part.clusters and not self._index.is_given(part):
            raise _refusal(layer, f"it takes in {part.path}, which is not among the files", within)
        return self._output(part, within, earlier)

    def _check(self, layer: Layer, manifests: list[Manifest], within: tuple[Layer, ...]) -> None:
        names = _cluster_names(manifests)
        if names and layer.unreadable:
            raise InputError(layer.unreadable)
        try:
            self._patches |= patch_files(layer)
            if hands_down_a_patch(layer) and _cluster_names(self._everything):
                raise _refusal(layer, "it gives other Kustomizations a patch that may change a Cluster")
            if names and (cause := why_changed(layer, names, self._index)):
                raise _refusal(layer, cause, within)
        except BadObjectError as error:
            if names:
                raise InputError(f"{layer.path}: {error}.") from error

    def _check_loose_patches(self) -> None:
        for file in self._files:
            is_loose = file.is_json_patch and place_of(file.path) not in self._patches
            if is_loose and _cluster_names(self._everything):
                raise _refusal_of(file.path, "this is a JSON patch that may change a Cluster")
            # CloudNativePG admits no Cluster without storage, and a patch must state its apiVersion.
            specs = (cluster.get("spec") for cluster in file.clusters if "apiVersion" in cluster)
            if not all(isinstance(spec, dict) and "storage" in spec for spec in specs):
                raise _refusal_of(
                    file.path, "its Cluster has no spec.storage, so it is a patch, or incomplete"
                )
            if file.clusters and place_of(file.path) in self._patches:
                raise _refusal_of(file.path, "this is a patch of a Cluster that is not among the files")

    def _warn_of(self, layer: Layer, name: str) -> None:
        how = "is remote" if _REMOTE.search(name) else "is missing or unreadable"
        self.warnings[f"{layer.path} takes in {excerpt(name)}, which {how} and was not read."] = None


def _as_written(file: Contents) -> Iterator[Manifest]:
    return (Manifest(body, file.path, frozenset([_name(body)])) for body in file.manifests)


def _name(body: Json) -> str:
    return fields_of(body["kind"], body)["metadata"].text("name")


def _cluster_names(manifests: Iterable[Manifest]) -> set[str]:
    return {name for manifest in manifests if manifest.body["kind"] == "Cluster" for name in manifest.names}


def _refusal(layer: Layer, cause: str, within: tuple[Layer, ...] = ()) -> InputError:
    if layer.rendered_by:
        cure = f"kubectl kustomize would leave that out, so pipe {layer.rendered_by} into -f -"
        return InputError(f"{layer.path}: {cause}. {cure}.")
    return _refusal_of(layer.path, cause, shlex.quote(str((*within, layer)[0].path.parent)))


def _refusal_of(path: PurePosixPath, cause: str, folder: str = "FOLDER") -> InputError:
    return InputError(
        f"{path}: {cause}. Render the manifests first: pass -k {folder}, or pipe kubectl kustomize into -f -."
    )
