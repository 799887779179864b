"""A command's connection to a live cluster, and what its failures mean."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import TypeVar

from cnpg_unstick.cli.exits import CannotTellError
from cnpg_unstick.cli.options import Target
from cnpg_unstick.cli.output import Whereabouts
from cnpg_unstick.kube.api import ApiError
from cnpg_unstick.kube.client import Client
from cnpg_unstick.kube.credentials import Credentials
from cnpg_unstick.kube.effects import Effects
from cnpg_unstick.kube.pods import Pods
from cnpg_unstick.kube.resources import CLUSTERS, NO_CRD
from cnpg_unstick.model.text import excerpt
from cnpg_unstick.sources.access import Reach
from cnpg_unstick.sources.fields import BadObjectError
from cnpg_unstick.sources.live import NoSuchClusterError, Reader

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Connection:
    api: Client
    pods: Pods
    reader: Reader
    effects: Effects
    namespace: str

    @property
    def place(self) -> Whereabouts:
        credentials = self.api.credentials
        return Whereabouts(credentials.context, credentials.server, credentials.acts_as)


def connected(
    target: Target, work: Callable[[Connection], Awaitable[T]], credentials: Credentials | None = None
) -> T:
    """With the `credentials` of an earlier connection it is the same cluster, whatever the kubeconfig says by now."""
    if credentials:
        credentials.renew()
    try:
        return asyncio.run(_connected(target, work, credentials or Credentials(target)))
    except (ApiError, BadObjectError) as error:
        raise CannotTellError(describe(error)) from error


def describe(error: Exception) -> str:
    if isinstance(error, ApiError) and error.status == 401:
        return "The API server rejected your credentials. They may have expired. Log in again."
    cause = excerpt(str(error))
    return f"{cause[:1].upper()}{cause[1:].rstrip('.')}."


async def _connected(
    target: Target, work: Callable[[Connection], Awaitable[T]], credentials: Credentials
) -> T:
    timings = target.timings
    if target.request_timeout is not None:
        timings = replace(timings, read_seconds=target.request_timeout)
    async with Client(credentials, timings) as api:
        pods = Pods(api, target.status_via)
        reader = Reader(api, pods, Reach(operator_namespace=target.operator_namespace), timings)
        try:
            return await work(
                Connection(api, pods, reader, Effects(api), target.namespace or credentials.namespace)
            )
        except (ApiError, NoSuchClusterError) as error:
            if getattr(error, "status", 404) == 404:
                await require_crd(api)
            raise


async def require_crd(api: Client) -> None:
    try:
        await api.get(f"/apis/{CLUSTERS.group}/v1")
    except ApiError as error:
        raise ApiError(error.status, NO_CRD if error.status == 404 else error.message) from error
