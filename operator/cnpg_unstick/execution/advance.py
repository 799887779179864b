"""Moves one Cluster's repair on by at most one step."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from cnpg_unstick.execution.examine import Adjust, Examination
from cnpg_unstick.kube.api import ApiError, Json
from cnpg_unstick.kube.effects import Effects, WithheldError
from cnpg_unstick.model.cluster import Cluster
from cnpg_unstick.model.record import Record, Stage
from cnpg_unstick.model.snapshot import History, Snapshot, Subject
from cnpg_unstick.model.surroundings import Admission
from cnpg_unstick.model.text import excerpt
from cnpg_unstick.model.verdict import Step
from cnpg_unstick.repair.actor import Actor
from cnpg_unstick.repair.decide import Decision, decide_without_writing
from cnpg_unstick.repair.review import fail_if_futile, withdraw, witness
from cnpg_unstick.sources.bundle import Bundle
from cnpg_unstick.sources.live import Reader
from cnpg_unstick.sources.record import as_lease, read_record

LAST_LOOK_SECONDS = 2.0
_OLDEST_SURVEY = timedelta(seconds=10)
_TOLD_TO_STOP = "it was told to stop"


@dataclass(frozen=True, slots=True, kw_only=True)
class Outcome:
    snapshot: Snapshot
    decision: Decision
    body: Json  # the Cluster, as it was read
    record: Record | None  # as it is now stored
    taken: Step | None = None
    setback: str | None = None  # why a step that was decided on is not known to have been taken
    retry_after: int = 0  # seconds for which the API server has asked to be left alone


class RecordRefusedError(ApiError):
    """No step was taken, but there is still a verdict to tell."""

    def __init__(self, error: ApiError, outcome: Outcome) -> None:
        super().__init__(error.status, error.message)
        self.outcome = outcome


@dataclass(kw_only=True)
class Repairer:
    reader: Reader
    effects: Effects
    actor: Actor
    adjust: Adjust | None = None
    stopping: Callable[[], bool] = lambda: False  # once it is, a pass that is under way begins no step
    # Counting the places and taking one must not interleave, or two Clusters would both take the last.
    _claiming: asyncio.Lock = field(default_factory=asyncio.Lock, init=False)

    async def advance(self, namespace: str, name: str, earlier: History | None) -> Outcome:
        began = self.reader.api.now()
        look = Examination(
            reader=self.reader,
            effects=self.effects,
            actor=self.actor,
            bundle=await self.reader.survey(namespace, name),
            began_at=began,
            remembers=True,
            earlier=earlier,
            adjust=self.adjust,
        )
        await look.find_cause()
        await self._ask_the_guards(look)
        await self._confirm_any_withdrawal(look)
        if look.decision.step:
            async with self._claiming:
                await look.add(Subject.FLEET)
                if self.stopping():
                    return replace(_outcome(look, look.snapshot.record), setback=f"not sent: {_TOLD_TO_STOP}")
                record = await self._store_decision(look)
        else:
            record = await self._store_decision(look)

        outcome = _outcome(look, record)
        if look.decision.step is None or record is None:
            return outcome
        try:
            await self._take(look.decision.step, look.bundle, too_late=began + _OLDEST_SURVEY)
        except ApiError as error:
            # Without a final answer the step may have been taken. Its claim stays until the Cluster tells.
            if error.is_final:
                withdrawn = fail_if_futile(withdraw(record), look.snapshot, excerpt(error.message, 200))
                record = await self._store(withdrawn, replace(look.snapshot, record=record))
            return replace(
                outcome, record=record, setback=excerpt(error.message), retry_after=error.retry_after
            )
        return replace(outcome, taken=look.decision.step)

    async def _ask_the_guards(self, look: Examination) -> None:
        if self.actor.identity is None:
            return
        record = look.decision.record
        if look.decision.refused and record and record.stage is Stage.ACTIVE:
            return  # the last step is still settling
        if look.decision.permitted:
            await look.ask_permission()
        if look.decision.permitted:
            await look.ask_safety()
        if [objection.guard for objection in look.decision.in_the_way] == ["step-accepted"]:
            step = look.decision.plan[0]
            look.bundle.rehearsals[step] = await self._rehearse(step, look.bundle)
            look.reconsider()

    async def _confirm_any_withdrawal(self, look: Examination) -> None:
        """A claim that is taken back is forgotten for good, so one reading is too little to go by."""
        stored, decided, cluster = look.snapshot.record, look.decision.record, look.bundle.cluster
        claimed = stored.in_flight if stored and decided != stored else None
        if claimed is None or decided is None or any(each.at == claimed.at for each in decided.steps):
            return
        latest = await self.reader.core(cluster.namespace, cluster.name)
        if witness(latest.snapshot(look.snapshot.now), claimed.step) != witness(look.snapshot, claimed.step):
            raise ApiError(409, f'"{claimed.step}" has been taken after all')

    async def _rehearse(self, step: Step, bundle: Bundle) -> Admission:
        """A real eviction that is turned down can still use up the disruption budget. A dry run cannot."""
        try:
            await self._send(step, bundle, dry_run=True)
        except ApiError as error:
            if error.status == 409:
                raise
            # Kubernetes also refuses with 500: over a pod under two disruption budgets, or a webhook that is down.
            is_refusal = error.is_final or error.status == 500
            return Admission(False if is_refusal else None, excerpt(error.message), error.retry_after)
        return Admission(True)

    async def _take(self, step: Step, judged: Bundle, too_late: datetime) -> None:
        api, cluster = self.reader.api, judged.cluster
        looked_at = api.monotonic()
        try:
            latest = await self.reader.core(cluster.namespace, cluster.name)
        except ApiError as error:
            raise WithheldError(error.message) from error
        if _essentials(latest) != _essentials(judged):
            raise WithheldError("the Cluster changed after the guards had run")
        # Two clocks, since the monotonic one stands still while a laptop sleeps.
        if api.monotonic() - looked_at > LAST_LOOK_SECONDS or api.now() > too_late:
            raise WithheldError("the reading that the guards ran on is too old")
        if self.stopping():
            raise WithheldError(_TOLD_TO_STOP)
        await self._send(step, latest, dry_run=False)

    async def _send(self, step: Step, bundle: Bundle, *, dry_run: bool) -> None:
        if step.removes_pod:
            pod = next(pod for pod in bundle.pods if pod.name == step.pod)
            await self.effects.remove_pod(bundle.cluster.namespace, pod, step.action, dry_run=dry_run)
        else:
            await self.effects.switch_over(bundle.body, step.pod, dry_run=dry_run)

    async def _store_decision(self, look: Examination) -> Record | None:
        try:
            return await self._store(look.decision.record, look.snapshot)
        except ApiError as error:
            if isinstance(error, WithheldError) or error.status not in (400, 403, 422):
                raise
            seen = decide_without_writing(look.snapshot, self.actor, excerpt(error.message))
            raise RecordRefusedError(error, replace(_outcome(look, seen.record), decision=seen)) from error

    async def _store(self, record: Record | None, snapshot: Snapshot) -> Record | None:
        if record is None or record == snapshot.record:
            return record
        return await store(self.effects, record, snapshot.cluster)

    async def let_go(self, record: Record | None, cluster: Cluster) -> None:
        """Spares the next actor the wait for our hold to expire."""
        if record and record.holder == self.actor.identity and record.holder:
            await store(self.effects, replace(record, holder=None), cluster)


def _outcome(look: Examination, record: Record | None) -> Outcome:
    dry_runs = (*look.snapshot.rehearsals.values(), *look.snapshot.admission.values())
    return Outcome(
        snapshot=look.snapshot,
        decision=look.decision,
        body=look.bundle.body,
        record=record,
        retry_after=max((answer.retry_after for answer in dry_runs), default=0),
    )


async def store(effects: Effects, record: Record, cluster: Cluster) -> Record:
    return read_record(await effects.store_record(as_lease(record, cluster)))


def _essentials(bundle: Bundle) -> object:
    cluster = bundle.cluster
    return (
        (cluster.uid, cluster.generation, cluster.annotations, cluster.deleting, cluster.operator_hash),
        (cluster.current_primary, cluster.target_primary, cluster.target_changed_at, cluster.phase),
        cluster.condition_is("ContinuousArchiving", "False"),
        [(pod.uid, pod.role, pod.ready, pod.terminating, pod.restarts) for pod in bundle.pods],
    )
