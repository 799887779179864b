"""Reads the manifest of a CloudNativePG release."""

from collections.abc import Sequence

from cnpg_unstick.cnpg.releases import Version, parse_version
from cnpg_unstick.kube.api import Json
from cnpg_unstick.model.errors import InputError
from cnpg_unstick.preflight.crd import Schema
from cnpg_unstick.preflight.release import UNNUMBERED, NewRelease
from cnpg_unstick.saved.documents import read_documents
from cnpg_unstick.saved.files import read_files
from cnpg_unstick.saved.limits import reading
from cnpg_unstick.saved.objects import objects_in
from cnpg_unstick.sources.fields import BadObjectError, Fields, fields_of
from cnpg_unstick.sources.objects import operators_in
from cnpg_unstick.sources.rbac import rights_of_operators

_CRD = "clusters.postgresql.cnpg.io"


def read_release(given: str) -> NewRelease:
    name, objects = "standard input" if given == "-" else given, list[Json]()
    for file in read_files([given]):
        if file.unreadable:
            raise InputError(f"{file.path}: {file.unreadable}.")
        objects += objects_in(read_documents(file))
    with reading(name):
        spec, operators = _spec_of_clusters(objects), operators_in(objects)
        granted = rights_of_operators(objects)
    if not spec and not operators:
        raise InputError(
            f"{name} is not the manifest of a CloudNativePG release: it has neither the CRD {_CRD} nor the "
            "operator's Deployment. Pass a file such as cnpg-1.30.0.yaml, or the output of helm template."
        )
    versions = {_version(operator.image) for operator in operators} or {UNNUMBERED}
    if len(versions) > 1:
        raise InputError(f"{name} holds more than one release of CloudNativePG. Pass the manifest of one.")
    wanted = (p for each in granted for group in (each.everywhere, *each.in_each_watched) for p in group)
    return NewRelease(version=versions.pop(), file=name, spec=spec, permissions=frozenset(wanted))


def _version(image: str) -> Version:
    return parse_version(image) or UNNUMBERED


def _spec_of_clusters(objects: Sequence[Json]) -> Schema | None:
    kind = "CustomResourceDefinition"
    for crd in (fields_of(kind, body) for body in objects if body["kind"] == kind):
        if crd["metadata"].text("name") == _CRD:
            served = (v for v in crd["spec"].each("versions") if v.text("name") == "v1" and v.flag("served"))
            version = next(served, None)
            if (
                version is None
                or not version["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]
            ):
                raise BadObjectError(f"the CRD {_CRD} serves no v1 with a spec, or the file is cut short")
            return _schema(version["schema"]["openAPIV3Schema"]["properties"]["spec"])
    return None


def _schema(node: Fields) -> Schema:
    properties, others = node["properties"], node.data.get("additionalProperties")
    each = node["additionalProperties"] if isinstance(others, dict) else node["items"]
    size = {"string": "Length", "array": "Items"}.get(node.text("type"), "Properties")
    return Schema(
        type=node.text("type"),
        properties={name: _schema(properties[name]) for name in properties.data},
        each=_schema(each) if each else None,
        keeps_unknown=node.flag("x-kubernetes-preserve-unknown-fields") or str(others).lower() == "true",
        required=tuple(name for name in node.texts("required") if "default" not in properties[name]),
        enum=node.texts("enum") if node.text("type") in ("string", "integer") else (),
        pattern=node.text("pattern"),
        value_range=(_number(node, "minimum"), _number(node, "maximum")),
        size_range=(_number(node, f"min{size}"), _number(node, f"max{size}")),
    )


def _number(node: Fields, key: str) -> float | None:
    try:
        return float(node.text(key)) if key in node else None
    except ValueError:
        raise BadObjectError(f"{node.path}.{key} is not a number") from None
