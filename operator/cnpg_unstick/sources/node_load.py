"""Adds up what the pods on a node request. No pod is kept."""

from collections import defaultdict
from fractions import Fraction

from cnpg_unstick.kube.api import Api, ApiError, each_item
from cnpg_unstick.kube.resources import PODS
from cnpg_unstick.model.text import excerpt
from cnpg_unstick.sources.fields import BadObjectError, fields_of
from cnpg_unstick.sources.pod import quota_share


async def load_of(api: Api, node: str) -> dict[str, Fraction] | str:
    """Text says why they could not be read."""
    query = {"fieldSelector": f"spec.nodeName={node},status.phase!=Succeeded,status.phase!=Failed"}
    load: dict[str, Fraction] = defaultdict(Fraction)
    try:
        async for body in each_item(api, PODS.path(), query):
            for name, amount in quota_share(fields_of("Pod", body)["spec"]).items():
                load[name] += amount
    except (ApiError, BadObjectError) as error:
        return excerpt(str(error)).rstrip(".")
    return dict(load)
