"""Polls a fleet for trouble that no Cluster or pod object shows. A suspect gets a full reading, and no verdict."""

from collections import Counter
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from cnpg_unstick.kube import resources
from cnpg_unstick.kube.api import Api, ApiError, each_item
from cnpg_unstick.kube.pods import PodAccess
from cnpg_unstick.model.instance import Instance, PgStatus
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.model.text import excerpt
from cnpg_unstick.model.units import is_less
from cnpg_unstick.sources.fields import BadObjectError, fields_of
from cnpg_unstick.sources.pg_status import read_pg_status
from cnpg_unstick.sources.scheduling import read_node
from cnpg_unstick.sources.summary import ClusterSummary, PodSummary, owner_key

_WAL_SEGMENT = 16 * 2**20
_WAL_FILES_IN_PASSING = 2  # that wait for the archiver of a busy primary
_A_QUIET_SOURCE = timedelta(minutes=10)  # a busy one archives a file every five, by default
_NODES_IN_A_PAGE = 100  # each lists its images


@dataclass(frozen=True, slots=True)
class Member:
    """Of a fleet."""

    cluster: ClusterSummary
    pods: Mapping[str, PodSummary]

    @property
    def pods_to_poll(self) -> list[str]:
        """A primary reports on all its standbys. That of a replica cluster reports on none."""
        return [name for name in self.pods if self.cluster.is_replica or name == self.cluster.primary]


Members = Mapping[str, Member]


@dataclass(frozen=True, slots=True)
class ListPoll:
    suspects: set[str] = field(default_factory=set)
    gaps: dict[Subject, str] = field(default_factory=dict)
    failed: set[Subject] = field(default_factory=set)  # the gaps that no missing right explains


async def _short_pvcs(api: Api, namespace: str | None, members: Members) -> AsyncIterator[str]:
    """And Clusters that lack one, as when a volume was added to the spec and a quota refuses it."""
    counts: Counter[str] = Counter()
    async for body in each_item(api, resources.PVCS.path(namespace), {"labelSelector": "cnpg.io/cluster"}):
        if member := members.get(key := owner_key(body)):
            counts[key] += 1
            pvc = fields_of("PersistentVolumeClaim", body)
            metadata, request = pvc["metadata"], pvc["spec"]["resources"]["requests"].text("storage")
            suffix = metadata.text("name").removeprefix(metadata["labels"].text("cnpg.io/instanceName"))
            if is_less(request, dict(member.cluster.pvc_sizes).get(suffix)):
                yield key
    for key, count in counts.items():
        if count < members[key].cluster.instances * len(members[key].cluster.pvc_sizes):
            yield key


async def _missing_stores(api: Api, namespace: str | None, members: Members) -> AsyncIterator[str]:
    missing = {
        f"{key.partition('/')[0]}/{store}"
        for key, member in members.items()
        for store in member.cluster.object_stores
    }
    if missing:
        try:
            async for body in each_item(api, resources.OBJECT_STORES.path(namespace)):
                missing.discard(f"{body['metadata']['namespace']}/{body['metadata']['name']}")
        except ApiError as error:
            if error.status != 404:  # without their CRD there are none
                raise
    for key, member in members.items():
        if any(f"{key.partition('/')[0]}/{store}" in missing for store in member.cluster.object_stores):
            yield key


async def _primaries_on_draining_nodes(api: Api, _: str | None, members: Members) -> AsyncIterator[str]:
    nodes = each_item(api, resources.NODES.path(), page_size=_NODES_IN_A_PAGE)
    draining = {body["metadata"]["name"] async for body in nodes if read_node(body).draining}
    for key, member in members.items():
        if (primary := member.pods.get(member.cluster.primary)) and primary.node in draining:
            yield key


_SUSPECTS_IN: dict[Subject, Callable[[Api, str | None, Members], AsyncIterator[str]]] = {
    Subject.PVCS: _short_pvcs,
    Subject.OBJECT_STORES: _missing_stores,
    Subject.NODES: _primaries_on_draining_nodes,
}


async def poll_lists(api: Api, namespaces: tuple[str, ...], members: Members) -> ListPoll:
    """One list of each kind serves all, and no object of it is kept. No `namespaces`: all."""
    listed = ListPoll()
    for subject, find in _SUSPECTS_IN.items():
        for namespace in namespaces if namespaces and subject is not Subject.NODES else [None]:
            there = {k: m for k, m in members.items() if namespace in (None, k.partition("/")[0])}
            try:
                if there:
                    listed.suspects.update([key async for key in find(api, namespace, there)])
            except (ApiError, BadObjectError) as error:
                listed.gaps[subject] = excerpt(str(error))
                if not (isinstance(error, ApiError) and error.will_recur):
                    listed.failed.add(subject)
    return listed


@dataclass(frozen=True, slots=True)
class InstancePoll:
    is_suspect: bool
    behind_at: frozenset[int] = frozenset()  # the replay positions of the standbys that lag


async def poll_instances(
    pods: PodAccess, namespace: str, member: Member, now: datetime, earlier: InstancePoll | None = None
) -> InstancePoll:
    """Raises ApiError if one of them cannot be reached."""
    if not member.pods_to_poll:
        return InstancePoll(is_suspect=True)
    behind: set[int] = set()
    for name in member.pods_to_poll:
        pod = member.pods[name]
        instance = Instance(name=name, ready=pod.up, address=pod.address, status_scheme=pod.status_scheme)
        try:
            status = read_pg_status(await pods.status(namespace, instance))
        except BadObjectError:
            return InstancePoll(is_suspect=True)
        if _is_suspect(member, name, status) or _may_have_lost_its_source(member, name, status, now):
            return InstancePoll(is_suspect=True)
        replayed = (link.replay_lsn or 0 for link in status.standbys.values())
        behind.update(lsn for lsn in replayed if lsn < (status.lsn or 0))
    # On an idle primary, a standby that has stopped replaying falls behind by only a little.
    return InstancePoll(bool(earlier and earlier.behind_at & behind), frozenset(behind))


def _is_suspect(member: Member, name: str, status: PgStatus) -> bool:
    if status.pending_restart or status.restarting or status.replay_paused:
        return True
    if status.waiting_wal_files > _WAL_FILES_IN_PASSING or status.is_primary == member.cluster.is_replica:
        return True
    if member.cluster.is_replica:  # its primary may be fed from an archive
        return name != member.cluster.primary and not status.receiving_wal
    links = (status.standbys.get(standby) for standby in member.pods if standby != name)
    return not all(
        link and link.streaming and (status.lsn or 0) - (link.replay_lsn or 0) <= _WAL_SEGMENT
        for link in links
    )


def _may_have_lost_its_source(member: Member, name: str, status: PgStatus, now: datetime) -> bool:
    if not member.cluster.is_replica or name != member.cluster.primary or status.receiving_wal:
        return False
    has_restored = status.archived_at is not None and now - status.archived_at < _A_QUIET_SOURCE
    return not (member.cluster.fetches_from_source and has_restored)
