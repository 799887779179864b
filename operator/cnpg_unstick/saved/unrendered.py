"""Notices manifests that are not yet what would be applied, since a verdict on those would be on another Cluster."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

from cnpg_unstick.cnpg.schema import KNOWN_FIELDS
from cnpg_unstick.kube.api import Json
from cnpg_unstick.model.text import excerpt
from cnpg_unstick.saved.limits import InputError
from cnpg_unstick.sources.fields import BadObjectError, Fields, fields_of

KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "kustomization")

_REMOTE = re.compile(r"://|^git@|^[\w-]+(?:\.[\w-]+)+/")
_INLINE_CLUSTER = re.compile(r"""\bkind"?:\s*["']?Cluster\b""")


def is_manifest(body: Json) -> bool:
    """As it was written, and not as an API server gave it."""
    return not body.get("status") and "uid" not in fields_of(str(body.get("kind")), body)["metadata"]


class Overlays:
    """What kustomize would do, for itself or for Flux or Argo CD."""

    def __init__(self) -> None:
        self._read: set[str] = set()  # files, and folders whose kustomization was
        self._overlays: list[tuple[PurePosixPath, Fields]] = []
        self._json_patches: list[PurePosixPath] = []

    def add(self, path: PurePosixPath, documents: Iterable[Any]) -> None:
        self._read.add(_absolute(path))
        if path.name.lower() in KUSTOMIZATIONS:
            self._read.add(_absolute(path.parent))
        for document in documents:
            if isinstance(document, list) and any(map(_patches_a_cluster_field, document)):
                self._json_patches.append(path)
            elif isinstance(document, dict):
                self._overlays += (
                    (path, overlay) for overlay in _overlays_in(path, Fields(document, "its "))
                )

    def check(self, manifests: Mapping[PurePosixPath, list[Json]]) -> Iterator[str]:
        """Refuses what may change a Cluster, and yields a warning for what can only add one."""
        with_cluster = set(map(_absolute, manifests))
        for path, overlay in self._overlays:
            try:
                yield from self._check_overlay(path, overlay, with_cluster)
            except BadObjectError as error:
                raise InputError(f"{path}: {error}.") from error
        claimed = {_absolute(path.parent / file) for path, o in self._overlays for _, file, _ in _patches(o)}
        for path in self._json_patches:
            if _absolute(path) not in claimed:
                raise _refusal(path, "this is a JSON patch that may change a Cluster")
        for path, clusters in manifests.items():
            # CloudNativePG admits no Cluster without storage, and a patch must state its apiVersion.
            specs = (c.get("spec") for c in clusters if "apiVersion" in c)
            if not all(isinstance(spec, dict) and "storage" in spec for spec in specs):
                raise _refusal(path, "its Cluster has no spec.storage, so it is a patch, or incomplete")

    def _check_overlay(self, path: PurePosixPath, overlay: Fields, with_cluster: set[str]) -> Iterator[str]:
        for target, file, inline in _patches(overlay):
            place = _absolute(path.parent / file)
            suspect = file and (place in with_cluster or place not in self._read)
            if _may_select_a_cluster(target) if target else suspect or _INLINE_CLUSTER.search(inline):
                raise _refusal(path, "it has a patch that may change a Cluster")
        if "transformers" in overlay:
            raise _refusal(path, "it has transformers, which may change a Cluster")
        for part in (*overlay.texts("resources"), *overlay.texts("bases"), *overlay.texts("components")):
            if _absolute(path.parent / part) in self._read:
                continue
            if not _REMOTE.search(part):
                raise _refusal(path, f"it takes in {excerpt(part)}, which is not among the files")
            yield f"{path} takes in {excerpt(part)}, which was not read."
        if "helmCharts" in overlay:
            yield f"{path} takes in a Helm chart, which was not read."


def _absolute(path: PurePosixPath) -> str:
    return posixpath.abspath(path)


def _refusal(path: PurePosixPath, cause: str) -> InputError:
    return InputError(
        f"{path}: {cause}. Render the manifests first, as with kubectl kustomize, and pass the result with -f -."
    )


def _overlays_in(path: PurePosixPath, document: Fields) -> Iterator[Fields]:
    group = str(document.data.get("apiVersion")).partition("/")[0]
    if group == "kustomize.toolkit.fluxcd.io":
        yield _only_patches(document["spec"])
    elif group == "argoproj.io":
        for spec in (document["spec"], document["spec"]["template"]["spec"]):
            yield from (_only_patches(s["kustomize"]) for s in (spec["source"], *spec.each("sources")))
    elif group == "kustomize.config.k8s.io" or path.name.lower() in KUSTOMIZATIONS:
        yield document


def _only_patches(fields: Fields) -> Fields:
    """Its paths are relative to another folder than its own."""
    return Fields({"patches": fields.data.get("patches")}, fields.path)


def _patches(overlay: Fields) -> Iterator[tuple[Fields, str, str]]:
    """The target, the file and the text of each."""
    nothing = Fields({}, "")
    for patch in (*overlay.each("patches"), *overlay.each("patchesJson6902")):
        yield patch["target"], patch.text("path"), patch.text("patch")
    for entry in overlay.texts("patchesStrategicMerge"):
        yield (nothing, "", entry) if "\n" in entry else (nothing, entry, "")
    for replacement in overlay.each("replacements"):
        yield from ((target["select"], "", "") for target in replacement.each("targets"))
        if "path" in replacement:  # its targets are in that file
            yield Fields({"kind": "Cluster"}, ""), "", ""


def _may_select_a_cluster(target: Fields) -> bool:
    """Each is a regular expression, so only a plain word rules a Cluster out."""
    return not any(
        re.fullmatch(r"\w+(?:\.\w+)*", given := target.text(key)) and given != ours
        for key, ours in (("kind", "Cluster"), ("group", "postgresql.cnpg.io"))
    )


def _patches_a_cluster_field(operation: object) -> bool:
    is_one = isinstance(operation, dict) and "op" in operation and str(operation.get("path"))
    field = is_one and re.match(r"/spec/(\w+)", is_one)
    return bool(field and field[1] in KNOWN_FIELDS["spec"])
