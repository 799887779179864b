"""Polls a fleet for trouble that no Cluster or pod object shows. A suspect gets a full reading, and no verdict."""

from collections import Counter
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from cnpg_unstick.diagnosis.brim import wal_until_next_measure
from cnpg_unstick.diagnosis.checks import checks_of
from cnpg_unstick.diagnosis.quiet import may_be_stuck
from cnpg_unstick.diagnosis.space import nearly_full, tenths_written
from cnpg_unstick.kube import resources
from cnpg_unstick.kube.api import SMALL_PAGE, Api, ApiError, each_item
from cnpg_unstick.kube.pods import PodAccess
from cnpg_unstick.model.backups import BaseBackups
from cnpg_unstick.model.check import Check, CheckName
from cnpg_unstick.model.instance import Instance, PgStatus
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.text import excerpt
from cnpg_unstick.model.units import is_less
from cnpg_unstick.sources.backups import listed_in
from cnpg_unstick.sources.fields import BadObjectError, fields_of
from cnpg_unstick.sources.pg_status import read_pg_status
from cnpg_unstick.sources.scheduling import read_node
from cnpg_unstick.sources.summary import ClusterSummary, PodSummary, owner_key
from cnpg_unstick.sources.usage import read_usage, usage_in


@dataclass(frozen=True, slots=True)
class Member:
    """Of a fleet."""

    cluster: ClusterSummary
    pods: Mapping[str, PodSummary]

    @property
    def pods_to_poll(self) -> list[str]:
        """A primary reports on all its standbys. That of a replica cluster reports on none."""
        return [name for name in self.pods if self.cluster.is_replica or name == self.cluster.primary]

    def instance(self, name: str, status: PgStatus | None = None) -> Instance:
        pod = self.pods[name]
        return Instance(
            name=name, ready=pod.up, address=pod.address, status_scheme=pod.status_scheme, status=status
        )


Members = Mapping[str, Member]


@dataclass(frozen=True, slots=True)
class ListPoll:
    suspects: set[str] = field(default_factory=set)
    gaps: dict[Subject, str] = field(default_factory=dict)
    failed: set[Subject] = field(default_factory=set)  # the gaps that no missing right explains
    stored: dict[tuple[str, str, str], BaseBackups] = field(
        default_factory=dict
    )  # by namespace, store and server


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


async def _missing_stores(
    listed: ListPoll, api: Api, namespace: str | None, members: Members
) -> AsyncIterator[str]:
    missing = {
        f"{key.partition('/')[0]}/{store}"
        for key, member in members.items()
        for store in member.cluster.object_stores
    }
    if missing:
        try:
            async for body in each_item(api, resources.OBJECT_STORES.path(namespace)):
                home, name = body["metadata"]["namespace"], body["metadata"]["name"]
                missing.discard(f"{home}/{name}")
                listed.stored.update({(home, name, server): each for server, each in listed_in(body).items()})
        except ApiError as error:
            if error.status != 404:  # without their CRD there are none
                raise
    for key, member in members.items():
        if any(f"{key.partition('/')[0]}/{store}" in missing for store in member.cluster.object_stores):
            yield key


async def _primaries_on_draining_nodes(api: Api, _: str | None, members: Members) -> AsyncIterator[str]:
    nodes = each_item(api, resources.NODES.path(), page_size=SMALL_PAGE)
    draining = {body["metadata"]["name"] async for body in nodes if read_node(body).draining}
    for key, member in members.items():
        if (primary := member.pods.get(member.cluster.primary)) and primary.node in draining:
            yield key


_SUSPECTS_IN: dict[Subject, Callable[[Api, str | None, Members], AsyncIterator[str]]] = {
    Subject.PVCS: _short_pvcs,
    Subject.NODES: _primaries_on_draining_nodes,
}


async def poll_lists(api: Api, namespaces: tuple[str, ...], members: Members) -> ListPoll:
    """One list of each kind serves all, and no object of it is kept. No `namespaces`: all."""
    listed = ListPoll()
    finders = dict(_SUSPECTS_IN)
    finders[Subject.OBJECT_STORES] = partial(_missing_stores, listed)
    for subject, find in finders.items():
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
    checks: Mapping[CheckName, Check] = field(default_factory=dict)
    behind_at: frozenset[int] = frozenset()  # the replay positions of the standbys that lag
    tenths_written: int | None = None
    lsn: int = 0  # the primary's


async def poll_instances(
    pods: PodAccess, namespace: str, member: Member, now: datetime, earlier: InstancePoll | None = None
) -> InstancePoll:
    """Raises ApiError if one of them cannot be reached."""
    answers = {}
    for name in member.pods_to_poll:
        try:
            answers[name] = read_pg_status(await pods.status(namespace, member.instance(name)))
        except BadObjectError:
            return InstancePoll(is_suspect=True)
    return judge(member, answers, now, earlier)


def judge(
    member: Member, answers: Mapping[str, PgStatus], now: datetime, earlier: InstancePoll | None = None
) -> InstancePoll:
    """By the checks, on a Snapshot of no more than the summaries and those answers."""
    if member.cluster.model is None:
        return InstancePoll(is_suspect=True)
    primary = answers.get(member.cluster.primary)
    statuses = {**(_as_their_primary_sees_them(primary) if primary else {}), **answers}
    instances = tuple(member.instance(name, statuses.get(name)) for name in sorted(member.pods))
    snapshot = Snapshot(now=now, cluster=member.cluster.model, instances=instances)
    checks = checks_of(snapshot)
    behind = frozenset(
        link.replay_lsn or 0
        for status in answers.values()
        for link in status.standbys.values()
        if (link.replay_lsn or 0) < (status.lsn or 0)
    )
    # On an idle primary, a standby that has stopped replaying falls behind by only a little.
    has_stopped = earlier is not None and not behind.isdisjoint(earlier.behind_at)
    is_suspect, lsn = has_stopped or may_be_stuck(snapshot, checks), primary and primary.lsn
    return InstancePoll(is_suspect, checks, behind, tenths_written(snapshot), lsn or 0)


@dataclass(frozen=True, slots=True)
class Measure:
    is_nearly_full: bool
    good_for: int  # bytes of WAL


async def measure_primary(pods: PodAccess, namespace: str, member: Member, now: datetime) -> Measure | None:
    """One call, where a full reading takes a dozen. None: its metrics do not tell."""
    if member.cluster.model is None:
        return None
    primary = member.instance(member.cluster.primary)
    try:
        usage = read_usage(usage_in(primary.name, await pods.metrics(namespace, primary)))
    except ApiError:
        return None
    snapshot = Snapshot(now=now, cluster=member.cluster.model, instances=(primary,), usage=(usage,))
    good_for = wal_until_next_measure(snapshot)
    return Measure(bool(nearly_full(snapshot)), good_for) if good_for else None


def _as_their_primary_sees_them(primary: PgStatus) -> dict[str, PgStatus]:
    return {
        name: PgStatus(manager_version="", lsn=link.replay_lsn, receiving_wal=link.sends_wal)
        for name, link in primary.standbys.items()
    }
