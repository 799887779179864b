"""Polls a fleet with one list of each kind, and keeps no object of it. Backups are far too many to list."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta

from cnpg_unstick.cnpg.backups import Ledger
from cnpg_unstick.diagnosis.restorable import NOT_CONFIGURED, last_backup
from cnpg_unstick.kube import resources
from cnpg_unstick.kube.api import SMALL_PAGE, Api, ApiError, Json, each_if_defined, each_item
from cnpg_unstick.model.backups import BaseBackups, RecoveryWindow, Schedule
from cnpg_unstick.model.check import Check, Result, passed, unknown
from cnpg_unstick.model.cluster import Cluster
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.model.text import excerpt
from cnpg_unstick.model.units import is_less
from cnpg_unstick.sources.backups import listed_in, read_schedule
from cnpg_unstick.sources.fields import BadObjectError, fields_of
from cnpg_unstick.sources.poolers import pooler_of, serves, wants_a_pod
from cnpg_unstick.sources.related import cluster_named_by
from cnpg_unstick.sources.scheduling import read_node
from cnpg_unstick.sources.summary import Members, owner_key

Signs = frozenset[tuple[str, int]]

ONLY_FOR_RISKS = frozenset((Subject.SCHEDULES, Subject.POOLERS))

_FIRST_SECOND_LOOK = timedelta(minutes=5)
_POOLER_PODS = {"labelSelector": "cnpg.io/podRole=pooler"}


class ListPoll:
    """What no Cluster or pod object shows, by Cluster."""

    def __init__(self, api: Api) -> None:
        self.suspects: set[str] = set()  # of a stall
        # Of a risk. They change when a full reading is due: as one comes or goes, and each time that its age doubles.
        self.signs: dict[str, Signs] = {}
        self.windows: dict[str, RecoveryWindow] = {}
        self.gaps: dict[Subject, str] = {}
        self.failed: set[Subject] = set()  # the gaps that no missing right explains
        self._api = api
        self._without_backups: set[str] = set()
        self._stores: dict[
            tuple[str, str], dict[str, BaseBackups]
        ] = {}  # by namespace and name, then by server
        self._schedules: dict[str, list[Schedule]] = defaultdict(list)
        self._poolers_down: dict[str, list[str]] = defaultdict(list)

    async def of(self, members: Members, namespaces: tuple[str, ...]) -> "ListPoll":
        """No `namespaces`: all."""
        readers = {
            Subject.PVCS: self._find_short_pvcs,
            Subject.NODES: self._find_primaries_on_draining_nodes,
            Subject.OBJECT_STORES: self._read_stores,
            Subject.SCHEDULES: self._read_schedules,
            Subject.POOLERS: self._find_poolers_down,
        }
        for subject, read in readers.items():
            for namespace in namespaces if namespaces and subject is not Subject.NODES else [None]:
                there = {key: m for key, m in members.items() if namespace in (None, m.cluster.namespace)}
                try:
                    if there:
                        await read(namespace, there)
                except (ApiError, BadObjectError) as error:
                    self.gaps[subject] = excerpt(str(error))
                    if not (isinstance(error, ApiError) and error.will_recur):
                        self.failed.add(subject)
        for key, member in members.items():
            self._weigh_risks(key, member.cluster)
        return self

    def restorable(self, key: str, archiving: Check | None) -> Check:
        """Of a Cluster that shows no sign."""
        if key in self._without_backups:
            return NOT_CONFIGURED
        window = self.windows.get(key)
        goes_on = (
            archiving is not None and archiving.result is Result.PASS and Subject.SCHEDULES not in self.gaps
        )
        if window and window.first_backup < window.last_backup and goes_on:
            return passed(f"{last_backup(window)}, and WAL is archived.")
        return unknown("The lists do not settle it. explain reads more.")

    async def _find_short_pvcs(self, namespace: str | None, members: Members) -> None:
        """And Clusters that lack one, as when a volume was added to the spec and a quota refuses it."""
        counts: Counter[str] = Counter()
        async for body in each_item(
            self._api, resources.PVCS.path(namespace), {"labelSelector": "cnpg.io/cluster"}
        ):
            if member := members.get(key := owner_key(body)):
                counts[key] += 1
                pvc = fields_of("PersistentVolumeClaim", body)
                metadata, request = pvc["metadata"], pvc["spec"]["resources"]["requests"].text("storage")
                suffix = metadata.text("name").removeprefix(metadata["labels"].text("cnpg.io/instanceName"))
                size = next((each.size for each in member.cluster.storage if each.suffix == suffix), None)
                if "deletionTimestamp" in metadata or (
                    member.cluster.resizes_in_use and is_less(request, size)
                ):
                    self.suspects.add(key)
        for key, count in counts.items():
            if count < members[key].cluster.instances * len(members[key].cluster.storage):
                self.suspects.add(key)

    async def _find_primaries_on_draining_nodes(self, _: str | None, members: Members) -> None:
        nodes = each_item(self._api, resources.NODES.path(), page_size=SMALL_PAGE)
        draining = {body["metadata"]["name"] async for body in nodes if read_node(body).draining}
        for key, member in members.items():
            if (primary := member.pods.get(member.cluster.current_primary)) and primary.node in draining:
                self.suspects.add(key)

    async def _read_stores(self, namespace: str | None, members: Members) -> None:
        wanted = [
            (key, (m.cluster.namespace, name))
            for key, m in members.items()
            for name in m.cluster.object_stores
        ]
        if wanted:
            async for body in each_if_defined(self._api, resources.OBJECT_STORES.path(namespace)):
                self._stores[body["metadata"]["namespace"], body["metadata"]["name"]] = listed_in(body)
        self.suspects.update(key for key, store in wanted if store not in self._stores)

    async def _read_schedules(self, namespace: str | None, _: Members) -> None:
        async for body in each_if_defined(self._api, resources.SCHEDULES.path(namespace)):
            with suppress(BadObjectError):  # a full reading names the fault
                self._schedules[_key_of(body)].append(read_schedule(body))

    async def _find_poolers_down(self, namespace: str | None, _: Members) -> None:
        down = {
            (body["metadata"]["namespace"], body["metadata"]["name"]): _key_of(body)
            async for body in each_if_defined(self._api, resources.POOLERS.path(namespace))
            if wants_a_pod(fields_of("Pooler", body))
        }
        if down:
            async for body in each_item(self._api, resources.PODS.path(namespace), _POOLER_PODS):
                if serves(pod := fields_of("Pod", body)):
                    down.pop((body["metadata"]["namespace"], pooler_of(pod)), None)
        for (_namespace, name), key in down.items():
            self._poolers_down[key].append(name)

    def _weigh_risks(self, key: str, cluster: Cluster) -> None:
        schedules = None if Subject.SCHEDULES in self.gaps else tuple(self._schedules.get(key, ()))
        stored = self._stores.get((cluster.namespace, cluster.backup.store), {}).get(cluster.backup.server)
        ledger = Ledger(now=self._api.now(), setup=cluster.backup, schedules=schedules, stored=stored)
        if not ledger.methods:
            self._without_backups.add(key)
        if window := ledger.window:
            self.windows[key] = window
        if signs := frozenset(_signs(ledger, self._poolers_down.get(key, []))):
            self.signs[key] = signs


def _key_of(body: Json) -> str:
    return f"{body['metadata']['namespace']}/{cluster_named_by(body)}"


def _signs(ledger: Ledger, poolers_down: list[str]) -> Iterator[tuple[str, int]]:
    for sign, since in ledger.warning_signs() if ledger.schedules is not None else ():
        yield sign, _doublings(ledger.now, since)
    yield from ((f"pooler {name}", 0) for name in poolers_down)


def _doublings(now: datetime, since: datetime | None) -> int:
    return max((now - since) // _FIRST_SECOND_LOOK, 0).bit_length() if since else 0
