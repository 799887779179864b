"""Polls the Clusters that look healthy, for trouble that sends no watch event."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import replace
from math import inf
from typing import NoReturn

from cnpg_unstick.controller.logs import Complaints
from cnpg_unstick.controller.rate_limiter import RateLimiter
from cnpg_unstick.controller.reconcile import Reconciler
from cnpg_unstick.diagnosis.quiet import failing_as_risks
from cnpg_unstick.kube.api import ApiError
from cnpg_unstick.model.backups import RecoveryWindow
from cnpg_unstick.model.check import CheckName
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.model.verdict import State
from cnpg_unstick.sources.health_poll import InstancePoll, measure_primary, poll_instances
from cnpg_unstick.sources.list_poll import ONLY_FOR_RISKS, ListPoll, Signs
from cnpg_unstick.sources.live import Reader
from cnpg_unstick.sources.summary import Member

_MOST_TO_CATCH_UP = 5  # seconds
_FEWEST_MEASURES = 0.1  # a second


class HealthPoller:
    def __init__(self, reconciler: Reconciler, reader: Reader) -> None:
        self._reconciler, self._reader, self._timings = reconciler, reader, reader.timings
        self._lagging: dict[str, InstancePoll] = {}
        self._at_risk: dict[str, frozenset[CheckName]] = {}
        self._signs: Mapping[str, Signs] = {}  # both of the last round
        self._windows: Mapping[str, RecoveryWindow] = {}
        self._measured: dict[str, tuple[int, float]] = {}  # the tenths written by then, and when
        self._measure_at: dict[str, int] = {}  # the position in the WAL
        self._measures = RateLimiter(inf)
        self._complaints = Complaints()
        self._retry_after = 0.0  # as the API server has asked

    async def run(self) -> NoReturn:
        while True:
            if self._reconciler.leading() and (members := self._reconciler.cache.members()):
                await self._poll_fleet(members)
            else:
                self._signs, self._windows = {}, {}
                await asyncio.sleep(self._timings.round_seconds)

    async def _check_lists(self, members: dict[str, Member]) -> None:
        listed = await ListPoll(self._reader.api).of(members, self._reader.reach.namespaces)
        for subject in Subject:
            if cause := listed.gaps.get(subject):
                event = f"cannot list {subject}; a problem with them is found only at the next resync"
                self._complaints.add(subject, event, cause)
            else:
                self._complaints.clear(subject)
        for key in listed.suspects:
            if self._reconciler.state_of(key) is State.HEALTHY:
                self._read_afresh(key)
        if listed.failed.isdisjoint((*ONLY_FOR_RISKS, Subject.OBJECT_STORES)):
            changed = (
                k for k in {**self._signs, **listed.signs} if self._signs.get(k) != listed.signs.get(k)
            )
            for number, key in enumerate(changed):  # a whole fleet may have a risk, and must delay no stall
                self._read_afresh(key, number * self._timings.risk_reading_gap_seconds)
            self._signs, self._windows = listed.signs, listed.windows

    def _read_afresh(self, key: str, delay: float = 0) -> None:
        self._reconciler.cache.note_change(key)
        self._reconciler.queue.add(key, delay)

    def recovery_windows(self) -> Mapping[str, RecoveryWindow]:
        return self._windows

    async def _poll_fleet(self, members: dict[str, Member]) -> None:
        """On a timetable, so that neither a pod that hangs nor a busy process makes the round longer."""
        self._lagging = {key: asked for key, asked in self._lagging.items() if key in members}
        self._at_risk = {key: failing for key, failing in self._at_risk.items() if key in members}
        self._measured = {key: mark for key, mark in self._measured.items() if key in members}
        self._measure_at = {key: lsn for key, lsn in self._measure_at.items() if key in members}
        calls = {key: len(member.pods_to_poll) or 1 for key, member in members.items()}
        gap = max(
            self._timings.health_poll_seconds / sum(calls.values()),
            self._timings.least_health_poll_gap_seconds,
        )
        # Measures get the calls that the round leaves over, or a large fleet's first round would make twice as many.
        spare = 1 / self._timings.least_health_poll_gap_seconds - 1 / gap
        self._measures.per_second = max(spare, _FEWEST_MEASURES)
        due_at = time.monotonic()
        async with asyncio.TaskGroup() as group:
            group.create_task(self._check_lists(members))
            for key, count in calls.items():
                group.create_task(self._ask(key))
                due_at = max(due_at + gap * count, time.monotonic() - _MOST_TO_CATCH_UP, self._retry_after)
                await asyncio.sleep(due_at - time.monotonic())

    async def _ask(self, key: str) -> None:
        state, member = self._reconciler.state_of(key), self._reconciler.cache.member(key)
        earlier = self._lagging.pop(key, None)
        # In any other state a Cluster has a timer of its own.
        if not (member and state in (State.HEALTHY, State.UNKNOWN) and self._reconciler.leading()):
            return
        try:
            asked = await poll_instances(self._reader.pods, member, self._reader.api.now(), earlier)
        except ApiError as error:
            self._retry_after = max(self._retry_after, time.monotonic() + error.retry_after)
            if state is State.HEALTHY:
                self._reconciler.queue.add(key, error.retry_after)
            return
        if asked.behind_at:
            self._lagging[key] = replace(asked, checks={})
        before, failing = self._at_risk.pop(key, frozenset()), failing_as_risks(asked.checks)
        if failing:
            self._at_risk[key] = failing
        # Of a Cluster that is Unknown, any answer is more than was known.
        if (
            self._may_have_filled(key, asked)
            or asked.is_suspect
            or failing != before
            or state is State.UNKNOWN
            or await self._is_nearly_full(key, member, asked)
        ):
            self._reconciler.queue.add(key)

    async def _is_nearly_full(self, key: str, member: Member, asked: InstancePoll) -> bool:
        """Asked at first sight, and again as it writes."""
        if not asked.tenths_written or asked.lsn < self._measure_at.get(key, 0):
            return False
        if self._measures.seconds_to_wait(time.monotonic()):
            return False  # until a later round
        self._measures.spend(time.monotonic())
        measure = await measure_primary(self._reader.pods, member, self._reader.api.now())
        good_for = measure.good_for if measure else asked.lsn // asked.tenths_written
        # An instance keeps its metrics for half a minute, so they may lack the end of a burst.
        was_a_burst = asked.lsn - self._measure_at.get(key, asked.lsn) > good_for
        self._measure_at[key] = asked.lsn + (0 if was_a_burst else good_for)
        return measure is not None and measure.is_nearly_full

    def _may_have_filled(self, key: str, asked: InstancePoll) -> bool:
        """Only a full reading has every size. A Cluster at rest gets none for them, and a busy one few."""
        if asked.tenths_written is None:
            return False
        now = time.monotonic()
        tenths, at = self._measured.setdefault(key, (asked.tenths_written, -inf))
        if asked.tenths_written == tenths or now - at < self._timings.resync_seconds:
            return False
        self._measured[key] = asked.tenths_written, now
        return True
