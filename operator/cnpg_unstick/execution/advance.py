"""Moves one Cluster's repair on by at most one step."""

import asyncio
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime

from cnpg_unstick.execution.evaluate import Adjust, Evaluator
from cnpg_unstick.kube.api import ApiError, Json
from cnpg_unstick.kube.effects import Effects, WithheldError
from cnpg_unstick.model.cluster import Cluster
from cnpg_unstick.model.needs import Afresh
from cnpg_unstick.model.record import Record
from cnpg_unstick.model.related import Admission
from cnpg_unstick.model.snapshot import History, Snapshot, Subject
from cnpg_unstick.model.step import Step
from cnpg_unstick.model.text import excerpt
from cnpg_unstick.model.timings import Timings
from cnpg_unstick.model.verdict import Reason
from cnpg_unstick.repair.actor import Actor
from cnpg_unstick.repair.decide import Decision, decide
from cnpg_unstick.repair.guards.check import ask_again, guards_to_ask_again
from cnpg_unstick.repair.marks import marks_to_take_back
from cnpg_unstick.repair.review import fail_if_futile, withdraw
from cnpg_unstick.repair.steps.table import kind_of, witness
from cnpg_unstick.sources.bundle import Bundle
from cnpg_unstick.sources.live import Reader
from cnpg_unstick.sources.record import as_lease, read_record

_STOPPING = "cnpg-unstick is stopping"


@dataclass(frozen=True, slots=True, kw_only=True)
class Outcome:
    snapshot: Snapshot
    decision: Decision
    body: Json  # the Cluster, as it was read
    record: Record | None  # as it is now stored
    taken: Step | None = None
    step_error: str | None = None  # why a step that was decided on is not known to have been taken
    retry_after: int = 0  # seconds for which the API server has asked to be left alone


class RecordRefusedError(ApiError):
    """No step was taken, but there is still a verdict to report."""

    def __init__(self, error: ApiError, outcome: Outcome) -> None:
        super().__init__(error.status, error.message)
        self.outcome = outcome


@dataclass(kw_only=True)
class Repairer:
    reader: Reader
    effects: Effects
    actor: Actor
    adjust: Adjust | None = None
    stopping: Callable[[], bool] = lambda: False  # once it is, a reconcile that is under way begins no step
    # Counting the repair slots and taking one must not interleave, or two Clusters would both take the last.
    _claiming: asyncio.Lock = field(default_factory=asyncio.Lock, init=False)

    async def advance(
        self,
        namespace: str,
        name: str,
        earlier: History | None,
        also: Collection[Subject] = (),
        share_since: float | None = None,
    ) -> Outcome:
        """`also` is read though nothing in the objects calls for it. `share_since`: as in `Reader.survey`."""
        began, started = self.reader.api.now(), self.reader.api.monotonic()
        evaluator = Evaluator(
            reader=self.reader,
            effects=self.effects,
            actor=self.actor,
            bundle=await self.reader.survey(namespace, name, share_since),
            began_at=began,
            remembers=True,
            earlier=earlier,
            adjust=self.adjust,
        )
        await self._take_back_marks(evaluator.snapshot)
        if also:
            await evaluator.read(also)
        step = (await evaluator.evaluate()).step_to_try
        if step:
            await self._dry_run(step, evaluator)
        if evaluator.decision.step:
            await evaluator.renew_shared(since=started)
        await self._confirm_any_withdrawal(evaluator)  # only now is it known whether a new claim replaces it
        if evaluator.decision.step:
            async with self._claiming:
                await evaluator.read([Afresh(Subject.FLEET)])
                if self.stopping():
                    outcome = _outcome(evaluator, evaluator.snapshot.record)
                    return replace(outcome, step_error=f"not sent: {_STOPPING}")
                record = await self._store_decision(evaluator)
        else:
            record = await self._store_decision(evaluator)

        outcome = _outcome(evaluator, record)
        if evaluator.decision.step is None or record is None:
            return outcome
        too_late = began + self.reader.timings.oldest_survey
        try:
            await self._take(evaluator.decision.step, record.reason, evaluator.bundle, too_late=too_late)
        except ApiError as error:
            # Without a final answer the step may have been taken. Its claim stays until the Cluster tells.
            if error.is_final:
                withdrawn = fail_if_futile(withdraw(record), evaluator.snapshot, excerpt(error.message, 200))
                record = await self._store(withdrawn, replace(evaluator.snapshot, record=record))
            return replace(
                outcome, record=record, step_error=excerpt(error.message), retry_after=error.retry_after
            )
        return replace(outcome, taken=evaluator.decision.step)

    async def _take_back_marks(self, snapshot: Snapshot) -> None:
        """Before anything slower is read. If it fails, the next pass tries again, and reports the mark as a risk."""
        for pod in marks_to_take_back(snapshot) if self.actor.identity else ():
            with suppress(ApiError):
                await self.effects.take_back_mark(snapshot, pod)

    async def _confirm_any_withdrawal(self, evaluator: Evaluator) -> None:
        """A claim that is taken back is forgotten for good, so one reading is too little to go by."""
        stored, decided, cluster = (
            evaluator.snapshot.record,
            evaluator.decision.record,
            evaluator.bundle.cluster,
        )
        claimed = stored.in_flight if stored and decided != stored else None
        if claimed is None or decided is None or any(each.at == claimed.at for each in decided.steps):
            return
        latest = await self._read_again(claimed.step, cluster)
        if witness(latest.snapshot(evaluator.snapshot.now), claimed.step) != witness(
            evaluator.snapshot, claimed.step
        ):
            raise ApiError(409, f'"{claimed.step}" was taken after all, so the repair record keeps it')

    async def _read_again(self, step: Step, cluster: Cluster) -> Bundle:
        """Where guards are asked again, it reads their evidence again as well."""
        needs = {subject for guard in guards_to_ask_again(step) for subject in guard.needs}
        if not (needs := needs.union(kind_of(step).shown_by)):
            return await self.reader.core(cluster.namespace, cluster.name)
        latest = await self.reader.survey(cluster.namespace, cluster.name)
        await self.reader.add(latest, *needs)
        return latest

    async def _dry_run(self, step: Step, evaluator: Evaluator) -> None:
        """A real eviction that is turned down can still use up the disruption budget. A dry run cannot."""
        bundle, answer = evaluator.bundle, Admission(True)
        try:
            await self.effects.take(step, bundle.body, evaluator.snapshot, dry_run=True)
        except ApiError as error:
            if error.status == 409:
                raise
            # Kubernetes also refuses with 500: over a pod under two disruption budgets, or a webhook that is down.
            is_refusal = error.is_final or error.status == 500
            answer = Admission(False if is_refusal else None, excerpt(error.message), error.retry_after)
        bundle.dry_runs[step] = answer
        evaluator.reconsider()

    async def _take(self, step: Step, reason: Reason, judged: Bundle, too_late: datetime) -> None:
        api, cluster = self.reader.api, judged.cluster
        looked_at = api.monotonic()
        try:
            latest = await self._read_again(step, cluster)
        except ApiError as error:
            raise WithheldError(error.message) from error
        if _essentials(latest) != _essentials(judged):
            raise WithheldError("the Cluster changed after the guards had run")
        snapshot = replace(latest.snapshot(api.now()), timings=self.reader.timings)
        if guards_to_ask_again(step):
            if objection := ask_again(snapshot, step, reason, self.actor):
                raise WithheldError(f"{objection.guard}: {objection.message.rstrip('.')}")
            if latest.uids(Subject.JOBS) != judged.uids(Subject.JOBS):
                raise WithheldError("the Jobs changed after the guards had run")
        # Two clocks, since the monotonic one stands still while a laptop sleeps.
        if api.monotonic() - looked_at > self.reader.timings.final_read_seconds or api.now() > too_late:
            raise WithheldError("the data that the guards checked is too old")
        if self.stopping():
            raise WithheldError(_STOPPING)
        await self.effects.take(step, latest.body, snapshot, dry_run=False)

    async def _store_decision(self, evaluator: Evaluator) -> Record | None:
        try:
            return await self._store(evaluator.decision.record, evaluator.snapshot)
        except ApiError as error:
            if isinstance(error, WithheldError) or error.status not in (400, 403, 422):
                raise
            seen = decide(
                evaluator.snapshot, self.actor, record_refusal=excerpt(error.message) or "no reason given"
            )
            raise RecordRefusedError(
                error, replace(_outcome(evaluator, seen.record), decision=seen)
            ) from error

    async def _store(self, record: Record | None, snapshot: Snapshot) -> Record | None:
        if record is None or record == snapshot.record:
            return record
        return await store(self.effects, record, snapshot.cluster, self.reader.timings)

    async def let_go(self, record: Record | None, cluster: Cluster) -> None:
        """Spares the next actor the wait for our hold to expire."""
        if record and record.holder == self.actor.identity and record.holder:
            await store(self.effects, replace(record, holder=None), cluster, self.reader.timings)


def _outcome(evaluator: Evaluator, record: Record | None) -> Outcome:
    dry_runs = (*evaluator.snapshot.dry_runs.values(), *evaluator.snapshot.admission.values())
    history = evaluator.snapshot.history
    return Outcome(
        snapshot=replace(
            evaluator.snapshot, history=history and replace(history, first_seen=evaluator.decision.first_seen)
        ),
        decision=evaluator.decision,
        body=evaluator.bundle.body,
        record=record,
        retry_after=max((answer.retry_after for answer in dry_runs), default=0),
    )


async def store(effects: Effects, record: Record, cluster: Cluster, timings: Timings) -> Record:
    return read_record(await effects.store_record(as_lease(record, cluster, timings)))


def _essentials(bundle: Bundle) -> object:
    cluster = bundle.cluster
    return (
        (cluster.uid, cluster.generation, cluster.annotations, cluster.deleting, cluster.operator_hash),
        (cluster.current_primary, cluster.target_primary, cluster.target_changed_at, cluster.phase),
        cluster.condition_is("ContinuousArchiving", "False"),
        [(pod.uid, pod.role, pod.ready, pod.terminating, pod.restarts) for pod in bundle.pods],
    )
