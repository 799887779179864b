"""Reads selectors, tolerations, resources and Nodes."""

from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache
from typing import Any

from cnpg_unstick.model.scheduling import Node, Placement, Requirement, Selector, Taint, Toleration
from cnpg_unstick.model.units import parse_quantity
from cnpg_unstick.sources.fields import Fields, fields_of

_HOSTNAME = "kubernetes.io/hostname"


def read_selector(fields: Fields) -> Selector:
    equal = (Requirement(key, "In", (value,)) for key, value in fields.mapping("matchLabels").items())
    expressions = (*fields.each("matchExpressions"), *fields.each("matchFields"))
    return Selector(
        (*equal, *(Requirement(e.text("key"), e.text("operator"), e.texts("values")) for e in expressions))
    )


def read_node_terms(fields: Fields) -> tuple[Selector, ...]:
    return tuple(map(read_selector, fields.each("nodeSelectorTerms")))


def read_tolerations(fields: Fields) -> tuple[Toleration, ...]:
    return tuple(
        Toleration(
            t.text("key"), None if t.text("operator") == "Exists" else t.text("value"), t.text("effect")
        )
        for t in fields.each("tolerations")
    )


def read_placement(affinity: Fields) -> Placement:
    exclusive = (
        affinity.flag("enablePodAntiAffinity", default=True)
        and affinity.text("podAntiAffinityType") == "required"
    )
    return Placement(
        node_selector=affinity.mapping("nodeSelector"),
        node_affinity=read_node_terms(
            affinity["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
        ),
        tolerations=read_tolerations(affinity),
        exclusive_label=affinity.text("topologyKey", _HOSTNAME) if exclusive else None,
    )


def read_resources(fields: Fields) -> dict[str, dict[str, str]]:
    return {kind: amounts for kind in ("requests", "limits") if (amounts := fields.mapping(kind))}


def read_amounts(fields: Fields, key: str) -> dict[str, Fraction]:
    return {
        name: amount for name, text in fields.mapping(key).items() if (amount := _amount(text)) is not None
    }


@lru_cache(maxsize=256)
def _amount(text: str) -> Fraction | None:
    try:
        return parse_quantity(text)
    except ValueError:
        return None


def read_node(body: Mapping[str, Any]) -> Node:
    fields = fields_of("Node", body)
    name, spec = fields["metadata"].text("name"), fields["spec"]
    ready = fields["status"].condition("Ready").text("status") == "True"
    return Node(
        name=name,
        labels={**fields["metadata"].mapping("labels"), "metadata.name": name},  # for `matchFields`
        ready=ready,
        schedulable=ready and not spec.flag("unschedulable"),
        taints=tuple(
            Taint(t.text("key"), t.text("value"), t.text("effect"), t.time("timeAdded"))
            for t in spec.each("taints")
        ),
        allocatable=read_amounts(fields["status"], "allocatable"),
        attached=tuple(volume.text("name") for volume in fields["status"].each("volumesAttached")),
    )
