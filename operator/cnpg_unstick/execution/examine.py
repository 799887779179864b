"""Reads as much about a Cluster as its state calls for, and asks the core after each helping."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime

from cnpg_unstick.cnpg.hashes import rebuild_all, reporting
from cnpg_unstick.cnpg.waits import plugins_with_unknown_hooks
from cnpg_unstick.diagnosis.pod_creation import awaited_pod
from cnpg_unstick.diagnosis.progress import remember
from cnpg_unstick.kube.api import ApiError
from cnpg_unstick.kube.effects import Effects, WithheldError
from cnpg_unstick.model.record import Stage
from cnpg_unstick.model.snapshot import History, Snapshot, Subject
from cnpg_unstick.model.verdict import Confidence, Reason, State
from cnpg_unstick.repair.actor import Actor
from cnpg_unstick.repair.admission import pod_to_come, read_answer
from cnpg_unstick.repair.decide import Decision, decide
from cnpg_unstick.repair.guards.removal import own_node_will_do
from cnpg_unstick.sources.bundle import Bundle
from cnpg_unstick.sources.live import Reader, all_of

Adjust = Callable[[Snapshot], Snapshot]


@dataclass(kw_only=True)
class Examination:
    """One look at one Cluster. It persists nothing: its only requests besides reads are dry runs."""

    reader: Reader
    effects: Effects
    actor: Actor
    bundle: Bundle
    began_at: datetime | None = None  # of the survey. Judged as of any later time, it could be out of date
    remembers: bool = False  # there will be, or has been, another reading
    earlier: History | None = None
    adjust: Adjust | None = None  # applies a terminal's options

    def __post_init__(self) -> None:
        # Readings are as far apart as the end of one survey and the start of the next.
        ended_at = self.reader.api.now()
        self._history = remember(self.earlier, self.bundle.snapshot(ended_at)) if self.remembers else None
        self.reconsider()

    def reconsider(self) -> None:
        snapshot = self.bundle.snapshot(self.began_at or self.reader.api.now(), self._history)
        self.snapshot: Snapshot = self.adjust(snapshot) if self.adjust else snapshot
        self._decision: Decision | None = None

    @property
    def decision(self) -> Decision:
        self._decision = self._decision or decide(self.snapshot, self.actor)
        return self._decision

    async def add(self, *subjects: Subject) -> None:
        await self.reader.add(self.bundle, *subjects)
        self.reconsider()

    @property
    def _is_being_repaired(self) -> bool:
        return self.decision.record is not None and self.decision.record.stage is Stage.ACTIVE

    async def find_cause(self, *, thorough: bool = False) -> None:
        verdict = self.decision.verdict
        is_proven_split = (
            verdict.reason is Reason.CONFIGURATION_SPLIT and verdict.confidence is Confidence.PROVEN
        )
        if not thorough and (is_proven_split or verdict.state is State.HEALTHY or self._is_being_repaired):
            return
        await self.add(Subject.EVENTS, Subject.CLAIMS)
        # In mid-repair hashes go unconfirmed for moments, which is no reason to exec into a pod.
        has_begun = self.decision.record is not None and self.decision.record.is_open
        match self.decision.verdict.reason:
            case Reason.POD_CREATION_REFUSED:
                if (pod := awaited_pod(self.snapshot)) in self.snapshot.missing and pod:
                    await self.try_replacement(pod)
                await self._add_suspects()
            case Reason.ROLLOUT_LOOP:
                await self._add_suspects()
            case Reason.CONFIGURATION_SPLIT | Reason.CONFIGURATION_DRIFT if thorough or not has_begun:
                unconfirmed = rebuild_all(self.snapshot).unconfirmed
                await self.reader.add_files(
                    self.bundle, [i for i in reporting(self.snapshot) if i.name in unconfirmed]
                )
                self.reconsider()

    async def _add_suspects(self) -> None:
        await self.reader.add_kubernetes_version(self.bundle)
        await self.add(Subject.WEBHOOKS)

    async def ask_permission(self) -> None:
        await self.add(Subject.OWN_NAMESPACE, Subject.FLEET)

    async def ask_safety(self) -> None:
        """Everything else that the guards need."""
        removals = [step.pod for step in self.decision.plan if step.removes_pod]
        self.reader.forget_operator()
        await self.add(
            Subject.OPERATOR, Subject.BACKUPS, Subject.CLAIMS, Subject.NODES, Subject.OBJECT_STORES
        )
        if plugins_with_unknown_hooks(self.snapshot):
            await self.add(Subject.OPERATOR_LOG)
        pods = filter(None, map(self.snapshot.instance, removals))
        if self.snapshot.nodes is not None and not all(own_node_will_do(self.snapshot, pod) for pod in pods):
            await self.reader.add_every_node(self.bundle)
        await all_of(*map(self.try_replacement, removals))
        await self.name_suspects_of_any_refusal()

    async def name_suspects_of_any_refusal(self) -> None:
        if any(answer.accepted is False for answer in self.bundle.admission.values()):
            await self._add_suspects()
        else:
            self.reconsider()

    async def try_replacement(self, name: str) -> None:
        pod, status, message, retry_after = pod_to_come(self.snapshot, name), 201, "", 0
        try:
            await self.effects.try_pod(pod)
        except ApiError as error:
            status, message = 0 if isinstance(error, WithheldError) else error.status, error.message
            retry_after = error.retry_after
        if "exceeded quota" in message:
            await self.add(Subject.QUOTAS)
        answer = read_answer(self.snapshot, pod, status, message)
        self.bundle.admission[name] = replace(answer, retry_after=retry_after)
