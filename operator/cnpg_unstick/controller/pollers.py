"""The timers that notice what no watch shows."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import islice
from typing import NoReturn

from cnpg_unstick.cnpg.operator import operator_outage, unknown_release_of
from cnpg_unstick.cnpg.releases import Version, caveat_of
from cnpg_unstick.controller.logs import Complaints, log
from cnpg_unstick.controller.reconcile import Reconciler
from cnpg_unstick.kube.api import ApiError, get_if_there, time_at
from cnpg_unstick.kube.resources import NAMESPACES
from cnpg_unstick.model.text import excerpt
from cnpg_unstick.sources.fields import BadObjectError
from cnpg_unstick.sources.live import Reader
from cnpg_unstick.sources.objects import operators_in
from cnpg_unstick.sources.record import cluster_key


class Pollers:
    def __init__(
        self, reconciler: Reconciler, reader: Reader, namespaces: tuple[str, ...], max_repairs: int
    ) -> None:
        """`namespaces`: those whose annotations have to be polled, since they cannot be watched."""
        self._reconciler, self._reader, self._timings = reconciler, reader, reader.timings
        self._namespaces, self._max_repairs = namespaces, max_repairs
        self._operators: list[object] = []
        self.operators_up: dict[str, bool] = {}  # by namespace
        self._causes: dict[str, str] = {}  # as last logged, by namespace
        self._unknown_releases: set[Version] = set()
        self._holders: set[str] = set()
        self._complaints = Complaints()
        self._slot_freed = asyncio.Event()
        reconciler.on_slot_freed = self._slot_freed.set

    async def watch_related(self) -> NoReturn:
        while True:
            await self._attempt("the operator", self._check_operator)
            await self._attempt("the Namespaces", self._check_namespaces)
            await asyncio.sleep(self._timings.round_seconds)

    async def hand_out_slots(self) -> NoReturn:
        while True:
            self._slot_freed.clear()
            if self._reconciler.leading():
                await self._attempt("the repair records", self._check_slots)
            await asyncio.sleep(self._timings.least_round_seconds)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._slot_freed.wait(), self._timings.round_seconds)

    async def resync(self) -> NoReturn:
        """For the little that shows in no watch and no health poll, such as a standby with other settings."""
        while True:
            keys = self._reconciler.cache.clusters()
            gap = max(
                self._timings.resync_seconds / len(keys) if keys else 0,
                self._timings.least_resync_gap_seconds,
            )
            for key in keys or [""]:
                await asyncio.sleep(gap)
                if key:
                    self._reconciler.queue.add(key)

    async def _attempt(self, subject: str, check: Callable[[], Awaitable[None]]) -> None:
        try:
            await check()
            self._complaints.clear(subject)
        except (ApiError, BadObjectError) as error:
            self._complaints.add(subject, f"cannot read {subject}", excerpt(str(error)))

    async def _check_operator(self) -> None:
        began = self._reader.api.monotonic()
        try:
            operators = self._reconciler.cache.operators = operators_in(await self._reader.operator_objects())
        except (ApiError, BadObjectError):
            # An old "up" of this replica's would hide the other one's "down".
            self.operators_up = {namespace: False for namespace, up in self.operators_up.items() if not up}
            raise
        # By the end of a slow read, its Lease would seem to have lapsed.
        now = time_at(self._reader.api, began)
        outages = {o.namespace: operator_outage(o, now) for o in operators}
        for namespace, outage in outages.items():
            was_up = self.operators_up.get(namespace, True)
            # A crash loop begins like any other outage, and its cause shows later.
            if outage and (was_up or outage[0] != self._causes.get(namespace)):
                self._causes[namespace] = outage[0]
                log.warning("the operator is not running", namespace=namespace, cause=outage[0])
            elif not outage and not was_up:
                log.info("the operator is running again", namespace=namespace)
        self.operators_up = {namespace: outage is None for namespace, outage in outages.items()}
        for operator in operators:
            if (version := unknown_release_of(operator)) and version not in self._unknown_releases:
                self._unknown_releases.add(version)
                log.warning("the release is unknown", namespace=operator.namespace, effect=caveat_of(version))
        seen: list[object] = [outages, *((o.bootstrap_image, o.neighbours_down) for o in operators)]
        if seen != self._operators:
            self._operators = seen
            self._reconciler.notice_all()

    async def _check_namespaces(self) -> None:
        refusals = []
        for name in self._namespaces:
            try:
                if body := await get_if_there(self._reader.api, NAMESPACES.path(name=name)):
                    self._reconciler.see_namespace(body)
            except ApiError as error:
                refusals.append(error)
        if refusals:
            raise refusals[0]

    async def _check_slots(self) -> None:
        """Records also change under other hands: a terminal's repair or retry, or a leader that died."""
        holders = set(map(cluster_key, await self._reader.slot_holders()))
        free = max(self._max_repairs - len(holders), 0)
        for key in (*(holders ^ self._holders), *islice(self._reconciler.awaiting_a_slot, free)):
            self._reconciler.queue.add(key, urgent=True)
        self._holders = holders
