"""Reads a Pooler. Its status counts pods whether or not they are ready, so they are read too."""

from collections.abc import Iterable

from cnpg_unstick.kube.api import Json
from cnpg_unstick.model.related import Pooler
from cnpg_unstick.model.text import excerpt
from cnpg_unstick.sources.fields import Fields, fields_of
from cnpg_unstick.sources.pod import read_trouble


def pooler_of(pod: Fields) -> str:
    return pod["metadata"]["labels"].text("cnpg.io/poolerName")


def serves(pod: Fields) -> bool:
    is_ready = pod["status"].condition("Ready").text("status") == "True"
    return is_ready and "deletionTimestamp" not in pod["metadata"]


def wants_a_pod(pooler: Fields) -> bool:
    return pooler["spec"].integer("instances", 1) > 0 and "deletionTimestamp" not in pooler["metadata"]


def read_pooler(body: Json, pods: Iterable[Json]) -> Pooler:
    pooler = fields_of("Pooler", body)
    name, status = pooler["metadata"].text("name"), pooler["status"]
    own = [pod for pod in (fields_of("Pod", each) for each in pods) if pooler_of(pod) == name]
    are_left_out = not own and status.integer("instances") > 0  # of some files
    unready_since = (
        pod["status"].condition("Ready").time("lastTransitionTime")
        or pod["metadata"].time("creationTimestamp")
        for pod in own
    )
    trouble = next(filter(None, map(read_trouble, own)), None)
    return Pooler(
        name=name,
        is_down=wants_a_pod(pooler) and not are_left_out and not any(map(serves, own)),
        since=max(filter(None, unready_since), default=None) if own else None,
        cause=trouble.detail if trouble else excerpt(status.text("phaseReason")),
    )
