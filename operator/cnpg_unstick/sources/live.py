"""Fills a Bundle from the API server, one subject at a time, so that a caller reads only what it needs."""

from collections.abc import Sequence

from cnpg_unstick.kube import resources
from cnpg_unstick.kube.api import NO_ANSWER, ApiError, Json, get_if_there, list_items
from cnpg_unstick.kube.pods import MANAGERS_ERROR
from cnpg_unstick.model.errors import InputError
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.needs import ALWAYS_READ
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.model.text import excerpt
from cnpg_unstick.sources.access import Access, all_of, or_gap
from cnpg_unstick.sources.bundle import Bundle
from cnpg_unstick.sources.record import lease_name
from cnpg_unstick.sources.source import Source, Where
from cnpg_unstick.sources.table import SOURCES
from cnpg_unstick.sources.trim import METADATA, trimmed


class NoSuchClusterError(InputError):
    pass


class Reader(Access):
    def trim(self, subject: Subject, body: Json) -> Json:
        kept: Json = trimmed(body, f"{METADATA} {SOURCES[subject].kept_fields}")
        return kept

    async def core(self, namespace: str, name: str) -> Bundle:
        """The Cluster and its pods."""
        selector = {"labelSelector": f"cnpg.io/cluster={name}"}
        pods = await list_items(self.api, resources.PODS.path(namespace), selector)
        # The Cluster comes last, since its primary is the fact that can least afford to be old.
        body = await get_if_there(self.api, resources.CLUSTERS.path(namespace, name))
        if body is None:
            raise NoSuchClusterError(f"There is no Cluster {name} in namespace {namespace}.")
        return Bundle(body=body, objects={Subject.PODS: pods})

    async def survey(self, namespace: str, name: str, share_since: float | None = None) -> Bundle:
        """Enough to diagnose most Clusters. Without `share_since`, no older list is used for it."""
        began = self.api.monotonic()
        # The record comes first: set against pods that are older than itself, its steps would seem undone.
        record = await or_gap(self.by_name(resources.LEASES, namespace, [lease_name(name)]))
        bundle = await self.core(namespace, name)
        bundle.share_since = began if share_since is None else share_since
        bundle.put(Subject.RECORD, record)
        subjects = sorted(ALWAYS_READ - {Subject.PODS, Subject.RECORD})
        await all_of(self.add(bundle, *subjects), *(self._ask(bundle, pod) for pod in bundle.pods))
        return bundle

    async def _ask(self, bundle: Bundle, pod: Instance) -> None:
        """Raises if the question never left the API server: that would pass for a pod that is silent."""
        if not (pod.address and pod.running_since):
            bundle.answers[pod.name] = "its container is not running"
            return
        try:
            bundle.answers[pod.name] = await self.pods.status(bundle.cluster.namespace, pod)
        except ApiError as error:
            if error.not_passed_on:
                message = f"cannot ask {pod.name} for /pg/status: {error.message}"
                # Not the proxy's 403 or 404, which would be taken to last.
                status = NO_ANSWER if error.will_recur else error.status
                raise ApiError(status, message, error.retry_after, not_passed_on=True) from error
            bundle.answers[pod.name] = error.message
            if error.status != MANAGERS_ERROR:
                cause = excerpt(error.message).rstrip(".")
                bundle.failures[pod.name] = f"There is no /pg/status from {pod.name}: {cause}."

    async def add(self, bundle: Bundle, *subjects: Subject) -> None:
        await all_of(
            *(self.put(bundle, subject, self._fetch(SOURCES[subject], bundle)) for subject in subjects)
        )

    async def _fetch(self, source: Source, bundle: Bundle) -> list[Json]:
        cluster = bundle.cluster
        if source.fetch:
            return await source.fetch(self, bundle)
        if source.where is Where.NAMED:
            return await self.by_name(source.resource, cluster.namespace, source.names(bundle))
        selector = {"labelSelector": f"cnpg.io/cluster={cluster.name}"} if source.where is Where.OWN else None
        return await list_items(self.api, source.resource.path(cluster.namespace), selector)

    async def add_files(self, bundle: Bundle, pods: Sequence[Instance]) -> None:
        try:
            for pod in pods:
                bundle.files[pod.name] = await self.pods.custom_conf(bundle.cluster.namespace, pod)
        except ApiError as error:
            if error.not_passed_on:
                raise
            bundle.gaps[Subject.SETTINGS] = excerpt(error.message)
