"""A kustomization, or the Flux or Argo CD object that deploys a folder: what it takes in, and what it changes."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from cnpg_unstick.kube.api import Json
from cnpg_unstick.saved.gitops.variables import substituted
from cnpg_unstick.sources.fields import Fields, fields_of


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Layer:
    path: PurePosixPath
    rendered_by: str = ""  # where kubectl kustomize would not do
    folder: str = ""  # that Flux or Argo CD deploys, from the root of a repository
    is_recursive: bool = True
    resources: tuple[str, ...] = ()
    components: tuple[str, ...] = ()
    edits: Fields = field(default_factory=lambda: Fields({}, ""))  # patches and the like
    namespace: str = ""
    default_namespace: str = ""
    prefix: str = ""
    suffix: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    annotations: Mapping[str, str] = field(default_factory=dict)
    variables: Mapping[str, str] = field(default_factory=dict)
    unreadable: str | None = None  # why its own file could not be read

    def applied_to(self, body: Json) -> Json:
        stated = fields_of(body["kind"], body)["metadata"]
        changes = {
            "name": self.prefix + stated.text("name") + self.suffix,
            "namespace": self.namespace or stated.text("namespace", self.default_namespace),
            "labels": {**stated["labels"].data, **self.labels},
            "annotations": {**stated["annotations"].data, **self.annotations},
        }
        metadata = {**stated.data, **{key: value for key, value in changes.items() if value}}
        return dict(substituted({**body, "metadata": metadata}, self.variables))


def _editing(path: PurePosixPath, edits: Fields, **particulars: Any) -> Layer:
    """With what kustomize, Flux and Argo CD spell alike."""
    prefix, suffix, components = edits.text("namePrefix"), edits.text("nameSuffix"), edits.texts("components")
    return Layer(path=path, edits=edits, prefix=prefix, suffix=suffix, components=components, **particulars)


def of_kustomization(path: PurePosixPath, document: Fields) -> Layer:
    pairs = (pair for each in document.each("labels") for pair in each.mapping("pairs").items())
    return _editing(
        path,
        document,
        resources=(*document.texts("resources"), *document.texts("bases")),
        namespace=document.text("namespace"),
        labels=dict(pairs) | document.mapping("commonLabels"),
        annotations=document.mapping("commonAnnotations"),
    )


def of_unreadable(path: PurePosixPath, text: str, cause: str) -> Layer:
    """Any word in it may be a file or a folder that it takes in."""
    words = dict.fromkeys(re.findall(r"[\w./-]*\w[\w./-]*", text))
    return Layer(path=path, resources=tuple(words), unreadable=cause)


def deployed_by(path: PurePosixPath, document: Fields) -> Iterator[Layer]:
    group = str(document.data.get("apiVersion")).partition("/")[0]
    if group == "kustomize.toolkit.fluxcd.io":
        yield _of_flux(path, document["spec"])
    elif group == "argoproj.io":
        yield from (_of_argo_cd(path, spec, source) for spec, source in argo_cd_sources(document))


def argo_cd_sources(document: Fields) -> Iterator[tuple[Fields, Fields]]:
    """Of an Application or an ApplicationSet, each with the spec that holds it."""
    for spec in (document["spec"], document["spec"]["template"]["spec"]):
        yield from ((spec, source) for source in (spec["source"], *spec.each("sources")) if source)


def _of_flux(path: PurePosixPath, spec: Fields) -> Layer:
    return _editing(
        path,
        spec,
        rendered_by="flux build kustomization",
        folder=spec.text("path"),
        namespace=spec.text("targetNamespace"),
        labels=spec["commonMetadata"].mapping("labels"),
        annotations=spec["commonMetadata"].mapping("annotations"),
        variables=spec["postBuild"].mapping("substitute"),
    )


def _of_argo_cd(path: PurePosixPath, spec: Fields, source: Fields) -> Layer:
    kustomize = source["kustomize"]
    return _editing(
        path,
        kustomize,
        rendered_by="argocd app manifests",
        folder=source.text("path"),
        is_recursive=source["directory"].flag("recurse"),
        namespace=kustomize.text("namespace"),
        default_namespace=spec["destination"].text("namespace"),
        labels=kustomize.mapping("commonLabels"),
        annotations=kustomize.mapping("commonAnnotations"),
    )
