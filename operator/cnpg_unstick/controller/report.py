"""Reports a verdict in the log, in Events and in the conditions, each only on a change."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from cnpg_unstick.controller import conditions, risks
from cnpg_unstick.controller.conditions import Conditions
from cnpg_unstick.controller.logs import Complaints, log
from cnpg_unstick.diagnosis.reported import Risk, risks_in
from cnpg_unstick.execution.advance import Outcome
from cnpg_unstick.execution.events import PendingEvent
from cnpg_unstick.kube.api import ApiError
from cnpg_unstick.kube.effects import Effects
from cnpg_unstick.model.cluster import Cluster, Condition
from cnpg_unstick.model.text import excerpt
from cnpg_unstick.model.verdict import Confidence, State
from cnpg_unstick.sources.summary import AT_RISK, REPAIRING, STALLED


@dataclass(slots=True)
class Reported:
    """What this process has said about one Cluster."""

    logged: tuple[object, ...] = ()
    events: set[tuple[str, str]] = field(default_factory=set)
    conditions: Conditions = field(default_factory=dict)  # in place of the Cluster's, if none are written
    written_at: dict[str, datetime] = field(default_factory=dict)  # by condition
    suspected_at: datetime | None = None
    risk_suspected_at: datetime | None = None
    complaints: Complaints = field(default_factory=Complaints)
    saw_repair: bool = False  # its end is reported even if whoever began it died before it wrote a condition


@dataclass(frozen=True, slots=True)
class _Change:
    conditions: Conditions = field(default_factory=dict)
    events: tuple[PendingEvent, ...] = ()
    held_until: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class Reporter:
    effects: Effects
    writes_events: bool
    writes_conditions: bool

    async def report(self, outcome: Outcome, standing: Sequence[Risk], reported: Reported) -> datetime | None:
        """Returns the time at which something that was held back should be reported."""
        cluster, now = outcome.snapshot.cluster, outcome.snapshot.now
        before = cluster.conditions if self.writes_conditions else reported.conditions
        if problems := " ".join(outcome.snapshot.policy.problems):
            reported.complaints.add(
                "annotations",
                "an annotation is invalid, so this Cluster is not repaired",
                problems,
                cluster=cluster.key,
            )
            await self._post(
                cluster, PendingEvent(problems, "InvalidAnnotation", problems, warning=True), reported
            )

        of_state = _of_state(outcome, {k: before[k] for k in (STALLED, REPAIRING) if k in before}, reported)
        of_risks = _of_risks(outcome, standing, before.get(AT_RISK), reported)
        # Events go first: after a crash in between, the successor still finds the change to report.
        for item in (*of_state.events, *of_risks.events):
            await self._post(cluster, item, reported)
        if changed := {**of_state.conditions, **of_risks.conditions}:
            if self.writes_conditions:
                await self.effects.set_conditions(outcome.body, conditions.as_json(changed))
            else:
                reported.conditions = {**before, **changed}
            reported.written_at |= dict.fromkeys(changed, now)
        return min(filter(None, (of_state.held_until, of_risks.held_until)), default=None)

    async def _post(self, cluster: Cluster, item: PendingEvent, reported: Reported) -> None:
        if not self.writes_events or (item.reason, item.occasion) in reported.events:
            return
        try:
            await self.effects.post_event(
                cluster, item.occasion, item.reason, item.message, warning=item.warning
            )
        except ApiError as error:
            if not error.will_recur:
                raise
            reported.complaints.add(
                "events", "cannot post Events", excerpt(error.message), cluster=cluster.key
            )
        else:
            reported.events.add((item.reason, item.occasion))


def _of_state(outcome: Outcome, before: Conditions, reported: Reported) -> _Change:
    now, verdict, timings = outcome.snapshot.now, outcome.decision.verdict, outcome.snapshot.timings
    # The first write to a Cluster is not made on one reading that proves nothing.
    doubtful = verdict.state is State.STALLED and verdict.confidence is Confidence.LIKELY and not before
    reported.suspected_at = (reported.suspected_at or now) if doubtful else None
    if reported.suspected_at and now < reported.suspected_at + timings.second_opinion:
        return _Change(held_until=reported.suspected_at + timings.second_opinion)

    _log(outcome, reported)
    reported.saw_repair |= bool((record := outcome.snapshot.record) and record.is_open and record.steps)
    after = conditions.wanted(verdict, before, now, saw_repair=reported.saw_repair)
    if not after or after == before:
        return _Change()
    written_at = reported.written_at.get(STALLED)
    if written_at and now < written_at + timings.reword_at_most_every and _only_reworded(before, after):
        return _Change(held_until=written_at + timings.reword_at_most_every)
    return _Change(after, tuple(conditions.events(verdict, outcome.record, before, after)))


def _of_risks(
    outcome: Outcome, standing: Sequence[Risk], before: Condition | None, reported: Reported
) -> _Change:
    now, verdict, timings = outcome.snapshot.now, outcome.decision.verdict, outcome.snapshot.timings
    doubtful = standing and not before and all(risk.confidence is Confidence.LIKELY for risk in verdict.risks)
    reported.risk_suspected_at = (reported.risk_suspected_at or now) if doubtful else None
    if reported.risk_suspected_at and now < reported.risk_suspected_at + timings.second_opinion:
        return _Change(held_until=reported.risk_suspected_at + timings.second_opinion)

    wanted = risks.wanted(verdict, standing, before)
    if wanted is None or (after := conditions.dated(wanted, before, now)) == before:
        return _Change()
    if risks_in(after) != risks_in(before):
        say = log.warning if standing else log.info
        say("risks", cluster=outcome.snapshot.cluster.key, risks=list(map(str, standing)))
    # A message that holds an age differs at every reading, and is worth no reading of its own.
    elif (
        written_at := reported.written_at.get(AT_RISK)
    ) and now < written_at + timings.reword_risks_at_most_every:
        return _Change()
    return _Change({AT_RISK: after}, tuple(risks.events(verdict, before, after)))


def _only_reworded(before: Conditions, after: Conditions) -> bool:
    if STALLED not in before:
        return False
    return {**before, STALLED: replace(before[STALLED], message=after[STALLED].message)} == after


def _log(outcome: Outcome, reported: Reported) -> None:
    verdict = outcome.decision.verdict
    cause = verdict.message if verdict.state is State.UNKNOWN else None
    summary = (verdict.state, verdict.reason, verdict.repairing, verdict.repair_message, cause)
    is_old_news = summary == reported.logged or (not reported.logged and verdict.state is State.HEALTHY)
    reported.logged = summary
    if is_old_news:
        return
    fields = {
        "cluster": outcome.snapshot.cluster.key,
        "state": verdict.state,
        "reason": verdict.reason,
        "message": verdict.message,
        "repairing": verdict.repairing,
        "repair": verdict.repair_message,
    }
    needs_someone = not (verdict.repairing and verdict.repairing.under_way)
    say = log.warning if needs_someone and verdict.state in (State.STALLED, State.UNKNOWN) else log.info
    say("verdict", **{name: str(value) for name, value in fields.items() if value})
