"""Whether a layer's patches may change a Cluster. They are never applied here: that is kustomize's work."""

import re
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath

from cnpg_unstick.saved.gitops.index import Index, place_of
from cnpg_unstick.saved.gitops.layer import Layer
from cnpg_unstick.sources.fields import Fields

_CLUSTER = re.compile(r"""\bkind"?:\s*["']?Cluster\b""")
_ALTERNATIVES = re.compile(r"\(?(?:[\w.-]|\.\*|\|){1,200}\)?")


def why_changed(layer: Layer, names: Collection[str], index: Index) -> str | None:
    """`names`: every name that its Clusters have or had."""
    edits = layer.edits
    if any(_may_change(*patch, layer, names, index) for patch in _patches(edits)):
        return "it has a patch that may change a Cluster"
    if any(_may_replace(each, layer, names, index) for each in edits.each("replacements")):
        return "it has a replacement that may change a Cluster"
    if edits.data.get("transformers"):
        return "it has transformers, which may change a Cluster"
    if "configurations" in edits and ("images" in edits or "replicas" in edits):
        return "it has configurations, by which its images or replicas may change a Cluster"
    return None


def hands_down_a_patch(layer: Layer) -> bool:
    """One Flux Kustomization can give patches to the others that it deploys."""
    texts = (text for target, _, text in _patches(layer.edits) if target.text("kind") == "Kustomization")
    return any("patches" in text and _CLUSTER.search(text) for text in texts)


def patch_files(layer: Layer) -> set[PurePosixPath]:
    return {place_of(layer.path.parent / file) for _, file, _ in _patches(layer.edits) if file}


def _patches(edits: Fields) -> Iterator[tuple[Fields, str, str]]:
    """The target, the file and the text of each."""
    nothing = Fields({}, "")
    for patch in (*edits.each("patches"), *edits.each("patchesJson6902")):
        yield patch["target"], patch.text("path"), patch.text("patch")
    for entry in edits.texts("patchesStrategicMerge"):
        yield (nothing, "", entry) if "\n" in entry else (nothing, entry, "")


def _may_change(
    target: Fields, file: str, text: str, layer: Layer, names: Collection[str], index: Index
) -> bool:
    if target:
        return _may_select(target, names)
    if not file:
        return _CLUSTER.search(text) is not None
    patch = index.find(layer.path.parent / file)
    return patch is None or bool(patch.clusters)


def _may_replace(replacement: Fields, layer: Layer, names: Collection[str], index: Index) -> bool:
    replacements = [replacement]
    if "path" in replacement:
        if (file := index.find(layer.path.parent / replacement.text("path"))) is None:
            return True
        replacements = file.replacements
    return any(
        _may_select(target["select"], names) for each in replacements for target in each.each("targets")
    )


def _may_select(target: Fields, names: Collection[str]) -> bool:
    return (
        _may_match(target.text("kind"), "Cluster")
        and _may_match(target.text("group"), "postgresql.cnpg.io")
        and any(_may_match(target.text("name"), name) for name in names)
    )


def _may_match(pattern: str, value: str) -> bool:
    """Only a simple regular expression is tried, since another could take for ever."""
    if not _ALTERNATIVES.fullmatch(pattern) or pattern.count("*") > 2 or "$" in value:
        return True
    return re.fullmatch(pattern.strip("()"), value) is not None
