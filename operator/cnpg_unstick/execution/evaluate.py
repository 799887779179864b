"""Reads what the core asks for about one Cluster, and asks it again, until it lacks nothing."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import assert_never

from cnpg_unstick.cnpg.hashes import rebuild_all, reporting
from cnpg_unstick.diagnosis.detectors.pods.stranded import manager_hangs
from cnpg_unstick.diagnosis.progress import remember
from cnpg_unstick.kube.api import ApiError
from cnpg_unstick.kube.effects import Effects, WithheldError
from cnpg_unstick.model.needs import Afresh, LoadOf, Need, TryReplacement
from cnpg_unstick.model.snapshot import History, Snapshot, Subject
from cnpg_unstick.repair.actor import Actor
from cnpg_unstick.repair.admission import pod_to_come, read_answer
from cnpg_unstick.repair.decide import Decision, decide
from cnpg_unstick.sources.access import all_of
from cnpg_unstick.sources.bundle import Bundle
from cnpg_unstick.sources.live import Reader
from cnpg_unstick.sources.node_load import load_of

Adjust = Callable[[Snapshot], Snapshot]


@dataclass(kw_only=True)
class Evaluator:
    """It persists nothing: its only requests besides reads are dry runs."""

    reader: Reader
    effects: Effects
    actor: Actor
    bundle: Bundle
    began_at: datetime | None = None  # of the survey. Judged as of any later time, it could be out of date
    remembers: bool = False  # there will be, or has been, another reading
    earlier: History | None = None
    adjust: Adjust | None = None  # applies a terminal's options

    def __post_init__(self) -> None:
        self._surveyed_at = self.reader.api.now()
        self._history: History | None = None
        self._have: set[Need] = set()
        self._first_seen: dict[str, datetime] = {}
        self.reconsider()

    def reconsider(self) -> None:
        """The Bundle has changed."""
        self._snapshot: Snapshot | None = None
        self._decision: Decision | None = None

    @property
    def snapshot(self) -> Snapshot:
        if self._snapshot is None:
            snapshot = self.bundle.snapshot(self.began_at or self.reader.api.now())
            if self.remembers and self._history is None:
                # Readings are as far apart as the end of one survey and the start of the next.
                self._history = remember(self.earlier, replace(snapshot, now=self._surveyed_at))
            snapshot = replace(snapshot, history=self._history, timings=self.reader.timings)
            self._snapshot = self.adjust(snapshot) if self.adjust else snapshot
        return self._snapshot

    @property
    def decision(self) -> Decision:
        self._decision = self._decision or decide(self.snapshot, self.actor)
        return self._decision

    async def evaluate(self) -> Decision:
        while lacking := next(filter(None, map(self.lacks, self.decision.needs)), None):
            # What a log shows may take the place of the finding that called for it, whose clock must run on.
            self._first_seen |= self.decision.first_seen
            await self.read(lacking)
        self._decision = replace(self.decision, first_seen={**self._first_seen, **self.decision.first_seen})
        return self._decision

    async def renew_shared(self, since: float) -> None:
        """Reads again each shared list that is older than that, and decides anew."""
        self.bundle.share_since = since
        if old := {need for (need, _), began in self.bundle.shared_at.items() if began < since}:
            await self.read(old)
            await self.evaluate()

    def lacks(self, needs: Iterable[Need]) -> set[Need]:
        return set(needs) - self._have

    async def read(self, needs: Iterable[Need]) -> None:
        ordered = sorted(needs, key=repr)
        afresh = [need for need in ordered if isinstance(need, Afresh)]
        # The others go by those: the pod to come has the operator's image, and the log is its leader's.
        for batch in afresh, [need for need in ordered if need not in afresh]:
            if batch:
                await all_of(*map(self._read, batch))
                self.reconsider()
        self._have.update(ordered)

    async def _read(self, need: Need) -> None:
        match need:
            case Subject.SETTINGS:
                unconfirmed = rebuild_all(self.snapshot).unconfirmed
                pods = [pod for pod in reporting(self.snapshot) if pod.name in unconfirmed]
                pods += [pod for pod in self.snapshot.instances if manager_hangs(self.snapshot, pod)]
                await self.reader.add_files(self.bundle, pods)
            case Subject():
                await self.reader.add(self.bundle, need)
            case Afresh(subject):
                if subject is Subject.OPERATOR:
                    self.reader.forget_operator()
                await self.reader.add(self.bundle, subject)
            case TryReplacement(pod):
                await self.try_replacement(pod)
            case LoadOf(node):
                read = partial(load_of, self.reader.api, node)
                self.bundle.node_loads[node] = await self.reader.share(self.bundle, need, None, read)
            case other:
                assert_never(other)

    async def try_replacement(self, name: str) -> None:
        pod, status, message, retry_after = pod_to_come(self.snapshot, name), 201, "", 0
        try:
            await self.effects.try_pod(pod)
        except ApiError as error:
            status, message = 0 if isinstance(error, WithheldError) else error.status, error.message
            retry_after = error.retry_after
        if "exceeded quota" in message:
            await self.read([Subject.QUOTAS])
        answer = read_answer(self.snapshot, pod, status, message)
        self.bundle.admission[name] = replace(answer, retry_after=retry_after)
