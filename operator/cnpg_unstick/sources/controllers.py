"""Where this tool's own controller runs. Its Namespace holds the fleet's pause."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from cnpg_unstick.kube.api import Json
from cnpg_unstick.model.policy import parse_policy
from cnpg_unstick.repair.guards.table import WAIVABLE
from cnpg_unstick.sources.fields import Fields, fields_of

LEADER_LEASE = "cnpg-unstick"
NAME_LABEL, NAME = "app.kubernetes.io/name", "cnpg-unstick"


def homes_of_controllers(watching: str, deployments: Iterable[Json], leases: Iterable[Json]) -> set[str]:
    """A Lease also shows one that runs outside the cluster, and a Deployment one that has never led."""
    ours = [
        deployment
        for deployment in (fields_of("Deployment", body) for body in deployments)
        if deployment["metadata"]["labels"].text(NAME_LABEL) == NAME
    ]
    named = (fields_of("Lease", body)["metadata"] for body in leases)
    led_from = {lease.text("namespace") for lease in named if lease.text("name") == LEADER_LEASE}
    deployed_in = {deployment["metadata"].text("namespace") for deployment in ours}
    in_charge = {each["metadata"].text("namespace") for each in ours if _may_watch(each, watching)}
    return in_charge | (led_from - deployed_in)


def _may_watch(deployment: Fields, namespace: str) -> bool:
    """Unless it is plain that it does not. An argument would override the environment."""
    for container in deployment["spec"]["template"]["spec"].each("containers"):
        environment = {each.text("name"): each.text("value") for each in container.each("env")}
        watched = environment.get("CNPG_UNSTICK_NAMESPACE", "")
        is_plain = list(container.texts("args")) == ["run"] and "$(" not in watched
        if watched and is_plain and "CNPG_UNSTICK_ALL_NAMESPACES" not in environment:
            return namespace in watched.replace(",", " ").split()
    return True


def strictest(namespaces: Sequence[Json]) -> list[Json]:
    """Of several controllers' Namespaces, the one that holds repairs for longest."""

    def hold(body: Json) -> tuple[bool, datetime]:
        annotations = fields_of("Namespace", body)["metadata"].mapping("annotations")
        policy = parse_policy({}, annotations, waivable=WAIVABLE)
        return bool(policy.problems), policy.pause or datetime.min.replace(tzinfo=UTC)

    return [max(namespaces, key=hold)] if namespaces else []
