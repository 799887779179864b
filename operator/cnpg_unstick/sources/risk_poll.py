"""Polls a fleet for the signs of a risk, with one list of each kind. Backups are far too many to list."""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from cnpg_unstick.cnpg.backups import Ledger
from cnpg_unstick.diagnosis.restorable import NOT_CONFIGURED, last_backup
from cnpg_unstick.kube import resources
from cnpg_unstick.kube.api import Api, ApiError, Json, each_item
from cnpg_unstick.model.backups import BackupSetup, RecoveryWindow, Schedule
from cnpg_unstick.model.check import Check, Result, passed, unknown
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.model.text import excerpt
from cnpg_unstick.sources.backups import read_schedule
from cnpg_unstick.sources.fields import BadObjectError, fields_of
from cnpg_unstick.sources.health_poll import ListPoll, Members
from cnpg_unstick.sources.poolers import pooler_of, serves, wants_a_pod
from cnpg_unstick.sources.related import cluster_named_by

Signs = frozenset[tuple[str, int]]

_FIRST_SECOND_LOOK = timedelta(minutes=5)
_POOLER_PODS = {"labelSelector": "cnpg.io/podRole=pooler"}


@dataclass(frozen=True, slots=True)
class RiskPoll:
    # By Cluster. They change when a full reading is due: as one comes or goes, and each time that its age doubles.
    signs: dict[str, Signs] = field(default_factory=dict)
    windows: dict[str, RecoveryWindow] = field(default_factory=dict)
    gaps: dict[Subject, str] = field(default_factory=dict)
    failed: set[Subject] = field(default_factory=set)  # the gaps that no missing right explains
    without_backups: set[str] = field(default_factory=set)

    def restorable(self, key: str, archiving: Check | None) -> Check:
        """Of a Cluster that shows no sign."""
        if key in self.without_backups:
            return NOT_CONFIGURED
        window = self.windows.get(key)
        is_archived = archiving is not None and archiving.result is Result.PASS
        if (
            window
            and window.first_backup < window.last_backup
            and is_archived
            and Subject.SCHEDULES not in self.gaps
        ):
            return passed(f"{last_backup(window)}, and WAL is archived.")
        return unknown("The lists do not settle it. explain reads more.")


async def poll_risks(api: Api, namespaces: tuple[str, ...], members: Members, listed: ListPoll) -> RiskPoll:
    """`listed` has what the ObjectStores say. No `namespaces`: all."""
    polled, homes = RiskPoll(), {key.partition("/")[0] for key in members}
    schedules: dict[str, list[Schedule]] = defaultdict(list)
    poolers: dict[str, list[str]] = defaultdict(list)
    for namespace in [each for each in namespaces if each in homes] if namespaces else [None] * bool(homes):
        with _noting_a_gap(polled, Subject.SCHEDULES):
            async for body in _listed(api, resources.SCHEDULES.path(namespace)):
                with suppress(BadObjectError):  # a full reading names the fault
                    schedules[_key_of(body)].append(read_schedule(body))
        with _noting_a_gap(polled, Subject.POOLERS):
            for key, name in await _poolers_down(api, namespace):
                poolers[key].append(name)
    now = api.now()
    for key, member in members.items():
        setup = member.cluster.model.backup if member.cluster.model else BackupSetup()
        own = None if Subject.SCHEDULES in polled.gaps else tuple(schedules.get(key, ()))
        stored = listed.stored.get((key.partition("/")[0], setup.store, setup.server))
        ledger = Ledger(now=now, setup=setup, schedules=own, stored=stored)
        if not ledger.methods:
            polled.without_backups.add(key)
        if window := ledger.window:
            polled.windows[key] = window
        if signs := frozenset(_signs(ledger, poolers.get(key, []))):
            polled.signs[key] = signs
    return polled


@contextmanager
def _noting_a_gap(polled: RiskPoll, subject: Subject) -> Iterator[None]:
    try:
        yield
    except (ApiError, BadObjectError) as error:
        polled.gaps[subject] = excerpt(str(error))
        if not (isinstance(error, ApiError) and error.will_recur):
            polled.failed.add(subject)


async def _listed(api: Api, path: str) -> AsyncIterator[Json]:
    try:
        async for body in each_item(api, path):
            yield body
    except ApiError as error:
        if error.status != 404:  # without their CRD there are none
            raise


def _key_of(body: Json) -> str:
    return f"{body['metadata']['namespace']}/{cluster_named_by(body)}"


async def _poolers_down(api: Api, namespace: str | None) -> list[tuple[str, str]]:
    """Each with its Cluster."""
    down = {
        (body["metadata"]["namespace"], body["metadata"]["name"]): _key_of(body)
        async for body in _listed(api, resources.POOLERS.path(namespace))
        if wants_a_pod(fields_of("Pooler", body))
    }
    if down:
        async for body in each_item(api, resources.PODS.path(namespace), _POOLER_PODS):
            if serves(pod := fields_of("Pod", body)):
                down.pop((body["metadata"]["namespace"], pooler_of(pod)), None)
    return [(key, name) for (_, name), key in down.items()]


def _signs(ledger: Ledger, poolers_down: list[str]) -> Iterator[tuple[str, int]]:
    for sign, since in ledger.warning_signs() if ledger.schedules is not None else ():
        yield sign, _doublings(ledger.now, since)
    yield from ((f"pooler {name}", 0) for name in poolers_down)


def _doublings(now: datetime, since: datetime | None) -> int:
    return max((now - since) // _FIRST_SECOND_LOOK, 0).bit_length() if since else 0


def changed(before: Mapping[str, Signs], after: Mapping[str, Signs]) -> list[str]:
    return [key for key in {**before, **after} if before.get(key) != after.get(key)]
