"""Reconciles one Cluster: advances its repair, reports, and requeues it."""

import random
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

from cnpg_unstick.cnpg.releases import parse_version
from cnpg_unstick.controller import risks
from cnpg_unstick.controller.cache import Cache
from cnpg_unstick.controller.hold import as_reported, ends_a_stall, held_history, held_metrics, while_unknown
from cnpg_unstick.controller.logs import log
from cnpg_unstick.controller.metrics import ClusterMetrics, Metrics
from cnpg_unstick.controller.pacing import requeue_after, with_jitter
from cnpg_unstick.controller.queue import WorkQueue
from cnpg_unstick.controller.report import Reported, Reporter
from cnpg_unstick.diagnosis.causes import shown_only_in
from cnpg_unstick.diagnosis.reported import Risk, risks_in
from cnpg_unstick.execution.advance import Outcome, RecordRefusedError, Repairer
from cnpg_unstick.kube.api import ApiError, Json
from cnpg_unstick.model.cluster import Cluster
from cnpg_unstick.model.policy import PREFIX
from cnpg_unstick.model.record import HOLDS_A_SLOT, Record, Stage
from cnpg_unstick.model.snapshot import History, Subject
from cnpg_unstick.model.text import excerpt
from cnpg_unstick.model.verdict import GuardName, Kind, State
from cnpg_unstick.sources.fields import BadObjectError
from cnpg_unstick.sources.live import NoSuchClusterError
from cnpg_unstick.sources.summary import AT_RISK, Member, has_bad_annotations

_BLIND_AFTER = 3  # failed passes
_NEVER = datetime.max.replace(tzinfo=UTC)


@dataclass(slots=True)
class Memory:
    """Of a Cluster that is not simply healthy. No step depends on it."""

    history: History | None = None
    summary: ClusterMetrics | None = None
    reported: Reported = field(default_factory=Reported)
    failures: int = 0
    stalled_for: str = ""  # the reason of the last stall, until that is seen to be over
    is_unconfirmed: bool = False  # the last reading gave no verdict, so `summary` may be an older one's
    # Until each is seen to be over. None: as the Cluster's condition says.
    risks: tuple[Risk, ...] | None = None
    is_at_rest: bool = False  # it is remembered only for what has been reported
    outage_known_until: datetime | None = None  # it looked down at the last pass, and is no news until then
    held: tuple[Record, Cluster] | None = None
    log_due_at: datetime | None = None  # the primary's, which alone shows a rejected reload

    def is_log_due(self, now: datetime) -> bool:
        return self.log_due_at is not None and self.log_due_at <= now

    def update(self, outcome: Outcome) -> None:
        verdict = outcome.decision.verdict
        self.history, self.summary = held_history(outcome, self.history), held_metrics(outcome, self.summary)
        self.is_unconfirmed = verdict.state is State.UNKNOWN
        if verdict.state is State.STALLED:
            self.stalled_for = verdict.reason or ""
        elif ends_a_stall(verdict):
            self.stalled_for = ""


class Reconciler:
    def __init__(
        self,
        repairer: Repairer,
        reporter: Reporter,
        metrics: Metrics,
        leading: Callable[[], bool],
        own_namespace: str,
    ) -> None:
        self._repairer, self._reporter, self._metrics = repairer, reporter, metrics
        self._own_namespace = own_namespace
        self._now, self._timings = repairer.reader.api.now, repairer.reader.timings
        self._memories: dict[str, Memory] = {}
        self.leading = leading
        self.cache = Cache(self.notice, self._expect_a_reload)
        self.queue = WorkQueue(self._pass, self._may_be_an_outage_to_report)
        self.awaiting_a_slot: dict[str, None] = {}  # in order of arrival
        self.on_slot_freed: Callable[[], None] = lambda: None

    def notice(self, key: str) -> None:
        """Something about this Cluster has changed."""
        if not self.leading():
            return
        memory = self._memories.get(key)
        if (memory and not memory.is_at_rest) or self._looks_troubled(key):
            self.queue.add(key, self._timings.gather_seconds, urgent=bool(memory and memory.held))
        elif memory or self.cache.risks(key):  # a whole fleet may have a risk, and must delay no stall
            self.queue.add(key, self._timings.round_seconds)

    def risks_of(self, key: str) -> tuple[Risk, ...]:
        memory = self._memories.get(key)
        return self.cache.risks(key) if memory is None or memory.risks is None else memory.risks

    def _expect_a_reload(self, key: str) -> None:
        if self.leading() and self._repairer.reader.reach.instance_logs:
            memory = self._memories.setdefault(key, Memory())
            memory.log_due_at = self._now() + self._timings.reload
            self._requeue_at(key, memory.log_due_at)

    def _looks_troubled(self, key: str) -> bool:
        inherited = self.cache.namespace_annotations(key.partition("/")[0])
        return self.cache.needs_reconcile(key) or has_bad_annotations(inherited)

    def _may_be_an_outage_to_report(self, key: str) -> bool:
        """Once when it goes down and once when that becomes a stall, so that outages starve no other Cluster."""
        if not self.cache.looks_down(key):
            return False
        memory = self._memories.get(key)
        return not (memory and memory.outage_known_until and self._now() < memory.outage_known_until)

    def state_of(self, key: str) -> State:
        """As last seen. What gave no cause for a reconcile counts as healthy."""
        memory = self._memories.get(key)
        if memory and memory.is_unconfirmed:
            return State.UNKNOWN
        return memory.summary.state if memory and memory.summary else State.HEALTHY

    def notice_all(self, namespace: str | None = None) -> None:
        for key in self.cache.clusters(namespace):
            self.notice(key)

    def see_namespace(self, body: Json) -> None:
        name, annotations = body["metadata"]["name"], body["metadata"].get("annotations") or {}
        ours = {key: value for key, value in annotations.items() if key.lower().startswith(PREFIX)}
        if self.cache.see_namespace(name, ours):
            self.notice_all(None if name == self._own_namespace else name)

    def start_afresh(self) -> None:
        """What was remembered from an earlier term as leader is out of date."""
        self._memories.clear()
        self.awaiting_a_slot.clear()
        self.notice_all()

    async def _pass(self, key: str) -> None:
        if not self.leading():
            return
        memory = self._memories.setdefault(key, Memory())
        memory.outage_known_until = _NEVER if self.cache.looks_down(key) else None
        try:
            await self._reconcile(key, memory)
        except NoSuchClusterError:
            self._log_if_abandoned(key, memory, "The Cluster or its Namespace was deleted.")
            self._memories.pop(key, None)
            self.awaiting_a_slot.pop(key, None)
            self.on_slot_freed()
        except Exception as error:  # whatever is wrong with one Cluster, the others go on
            self._back_off(key, memory, error)

    async def _advance(self, key: str, memory: Memory) -> Outcome:
        namespace, name = key.split("/")
        began = self._now()
        if memory.summary is None and (reason := self.cache.stalled_for(key)):  # reported before a restart
            memory.stalled_for, troubles = reason, ((Kind.STALL, reason),)
            memory.summary = ClusterMetrics(state=State.STALLED, reason=reason, troubles=troubles)
        rests_on_log = Subject.INSTANCE_LOGS in shown_only_in(memory.stalled_for)
        also = set() if memory.held else risks.sources_of(self.risks_of(key))
        if rests_on_log or memory.is_log_due(began):
            also.add(Subject.INSTANCE_LOGS)
        try:
            outcome = await self._repairer.advance(
                namespace, name, memory.history, also, self.cache.changed_at(key)
            )
        except RecordRefusedError as refusal:
            outcome = refusal.outcome
            memory.reported.complaints.add(
                "record", "cannot write the repair record", excerpt(refusal.message), cluster=key
            )
        except Exception:
            if memory.summary is None or memory.failures >= _BLIND_AFTER:
                memory.summary = while_unknown(memory.summary)
            raise
        if memory.is_log_due(began):
            again_at = began + timedelta(seconds=self._timings.stalled_seconds)
            memory.log_due_at = again_at if Subject.INSTANCE_LOGS in outcome.snapshot.failed_reads else None
        outcome = as_reported(outcome, memory.stalled_for)
        reported = risks_in(outcome.snapshot.cluster.conditions.get(AT_RISK))
        memory.risks = risks.standing(outcome, reported if memory.risks is None else memory.risks, also)
        return outcome

    async def _reconcile(self, key: str, memory: Memory) -> None:
        memory.is_at_rest = False
        outcome = await self._advance(key, memory)
        self._remember(key, memory, outcome)
        if outcome.taken:
            log.info("step taken", cluster=key, action=str(outcome.taken.action), pod=outcome.taken.pod)
        if outcome.step_error:
            log.warning(
                "step not confirmed", cluster=key, step=str(outcome.decision.step), cause=outcome.step_error
            )

        seconds = requeue_after(outcome)
        if seconds is not None:
            self.queue.add(
                key,
                max(with_jitter(seconds, self._timings), outcome.retry_after),
                urgent=memory.held is not None,
            )
        self._requeue_at(key, outcome.decision.due_at)
        self._requeue_at(key, memory.log_due_at)
        report_at = None
        if not outcome.step_error:
            report_at = await self._reporter.report(outcome, memory.risks or (), memory.reported)
        self._requeue_at(key, report_at)
        if memory.outage_known_until and (memory.reported.suspected_at or not memory.stalled_for):
            memory.outage_known_until = min(filter(None, (report_at, outcome.decision.due_at, _NEVER)))
        memory.failures = 0
        memory.reported.complaints.clear("pass")
        is_over = not (
            seconds or outcome.decision.due_at or memory.log_due_at
        ) and not self.cache.needs_reconcile(key)
        memory.is_at_rest = is_over and not outcome.snapshot.policy.problems
        if memory.is_at_rest and not (memory.reported.conditions or memory.risks or self.cache.risks(key)):
            self._memories.pop(key, None)

    def _requeue_at(self, key: str, moment: datetime | None) -> None:
        if moment:
            self.queue.add(key, max((moment - self._now()).total_seconds(), 0) + self._timings.gather_seconds)

    def _remember(self, key: str, memory: Memory, outcome: Outcome) -> None:
        before, record = outcome.snapshot.record, outcome.record
        if outcome.snapshot.is_being_deleted:
            self._log_if_abandoned(key, memory, outcome.decision.verdict.message)
        memory.update(outcome)
        memory.held = (record, outcome.snapshot.cluster) if record and record.stage is Stage.ACTIVE else None
        self._metrics.count_steps(outcome)
        refusing = {
            objection.guard for objection in outcome.decision.verdict.blocked_by if objection.step == 0
        }
        if refusing == {GuardName.FLEET_BUDGET}:
            self.awaiting_a_slot.setdefault(key)
        elif key in self.awaiting_a_slot:
            del self.awaiting_a_slot[key]
            self.on_slot_freed()  # unless it took the slot, that is still free for the next
        if before and record and before.stage in HOLDS_A_SLOT and record.stage not in HOLDS_A_SLOT:
            self.on_slot_freed()

    def _log_if_abandoned(self, key: str, memory: Memory, cause: str) -> None:
        """A Namespace that is going takes no Event, and the record goes with it."""
        if memory.held:
            record, memory.held = memory.held[0], None
            log.warning(
                "repair abandoned", cluster=key, cause=cause, steps=[str(c.step) for c in record.steps]
            )
            self._metrics.count_abandoned(record)

    def _back_off(self, key: str, memory: Memory, error: Exception) -> None:
        if memory.failures < _BLIND_AFTER:
            memory.outage_known_until = None  # it has not been reported
        if isinstance(error, ApiError) and error.status == 409:
            self.queue.add(key, self._timings.gather_seconds, urgent=memory.held is not None)
            return
        memory.failures += 1
        if isinstance(error, ApiError | BadObjectError):
            memory.reported.complaints.add(
                "pass", "cannot reconcile this Cluster", excerpt(str(error)), cluster=key
            )
        elif memory.failures == 1:
            log.error("cannot reconcile this Cluster", cluster=key, exc_info=error)
        timings = self._timings
        longest = timings.longest_held_backoff_seconds if memory.held else timings.longest_backoff_seconds
        asked_for = error.retry_after if isinstance(error, ApiError) else 0
        seconds = min(2 ** min(memory.failures, 10), longest) * random.uniform(0.5, 1)
        self.queue.add(key, asked_for + seconds, urgent=memory.held is not None)

    async def let_go(self) -> None:
        for memory in list(self._memories.values()):
            if memory.held:
                with suppress(ApiError):  # the hold then expires by itself
                    await self._repairer.let_go(*memory.held)

    def summaries(self) -> Iterator[tuple[str, ClusterMetrics]]:
        for key in self.cache.clusters():
            memory, seen = self._memories.get(key), self.cache.seen(key)
            reasons = tuple(risk.reason for risk in self.risks_of(key))
            if memory and memory.summary:
                yield key, replace(memory.summary, risks=reasons)
            elif seen and _looks_healthy(seen):
                managers = tuple(parse_version(pod.bootstrap_image) for pod in seen.pods.values())
                yield (
                    key,
                    ClusterMetrics(
                        state=State.HEALTHY, since=seen.ready_since, managers=managers, risks=reasons
                    ),
                )


def _looks_healthy(member: Member) -> bool:
    is_whole = sum(pod.up for pod in member.pods.values()) >= member.cluster.instances
    return is_whole and member.summary.calm and not member.summary.still_reported
