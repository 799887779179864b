"""What a release that we do not know may put in a pod of its own accord. None of that makes the pod outdated."""

import json

from cnpg_unstick.cnpg.pod_spec import Json, postgres_in
from cnpg_unstick.model.cluster import BARMAN_CLOUD, Cluster
from cnpg_unstick.model.instance import Instance, Part

# The webhook keeps such names out of `spec.env`.
_RESERVED = ("PG", "CNPG_")
# Every release copies these from the spec. Into the other parts it mixes defaults and additions of its own.
_COPIED = (
    Part.RESOURCES,
    Part.TOLERATIONS,
    Part.NODE_SELECTOR,
    Part.TOPOLOGY_SPREAD,
    Part.SCHEDULER,
    Part.STOP_DELAY,
)


def without_additions(made: Json, wanted: Json, cluster: Cluster) -> Json:
    """The pod's spec, less the containers and variables that neither the spec nor a plugin can have asked for."""
    spec, kinds = dict(made), ("containers", "initContainers")
    if all(plugin == BARMAN_CLOUD for plugin in cluster.plugins):
        names = {container["name"] for kind in kinds for container in wanted.get(kind, ())}
        spec |= {kind: [c for c in made.get(kind, ()) if c["name"] in names] for kind in kinds}
    asked_for = {variable["name"] for variable in postgres_in(wanted).get("env", ())}
    postgres = postgres_in(spec)
    variables = [
        v for v in postgres.get("env", ()) if v["name"] in asked_for or not v["name"].startswith(_RESERVED)
    ]
    return spec | {"containers": [c | {"env": variables} if c is postgres else c for c in spec["containers"]]}


def may_be_the_operators(cluster: Cluster, pod: Instance, part: Part, *, is_shared: bool) -> bool:
    """Of a part in which the pod is not as we would make it. `is_shared`: a pod that is ready has the same."""
    if part in _COPIED or _lacks_what_the_spec_names(cluster, pod, part):
        return False
    is_blamed = part is Part.ENVIRONMENT and pod.trouble is not None and pod.trouble.kind == "start"
    return is_shared and not is_blamed


def _lacks_what_the_spec_names(cluster: Cluster, pod: Instance, part: Part) -> bool:
    if part is Part.STORAGE:
        return any(pod.name + storage.suffix not in pod.pvcs for storage in cluster.storage)
    if part is not Part.ENVIRONMENT:
        return False
    has = postgres_in(json.loads(pod.template.spec_json or "{}")).get("env", ())
    values = {variable["name"]: str(variable.get("value", "")) for variable in has}
    return any(values.get(v["name"]) != str(v.get("value", "")) for v in cluster.pod_fields.get("env", ()))
