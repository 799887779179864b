"""Advice is an action: a command that removes a pod or moves the primary meets the guards, as our own steps do."""

from dataclasses import dataclass, replace

from cnpg_unstick.model.advice import Command, Effect, joined, parts_of
from cnpg_unstick.model.needs import Afresh, Need
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.verdict import GuardName, Reason, Step, Verdict
from cnpg_unstick.repair.actor import ONLOOKER
from cnpg_unstick.repair.guards import table
from cnpg_unstick.repair.guards.check import Objections
from cnpg_unstick.repair.guards.context import GuardContext
from cnpg_unstick.repair.plan import Plan

# An instance that is discarded is of no use as it is, and its successor gets new volumes and a new place.
_OF_A_REBUILD = (
    GuardName.OPERATOR_RUNNING,
    GuardName.OPERATOR_WOULD_RECREATE,
    GuardName.NO_BACKUP_RUNNING,
    GuardName.HANDBACK_SAFE,
    GuardName.NOT_PRIMARY,
    GuardName.COMMITS_CONTINUE,
)
_REPLICA_CLUSTER = (
    "In a replica cluster nothing shows whether the standbys keep up, so no command is offered."
)


@dataclass(frozen=True, slots=True)
class Vetted:
    verdict: Verdict
    needs: frozenset[Need] = frozenset()


def vet(snapshot: Snapshot, verdict: Verdict) -> Vetted:
    """Later commands build on the first that disturbs an instance, so they stand or fall with it."""
    parts = parts_of(verdict.next_step)
    disturbing = ((n, p, p.performs) for n, p in enumerate(parts) if isinstance(p, Command) and p.performs)
    for index, command, step in disturbing:
        if snapshot.cluster.is_replica:
            return Vetted(_withdrawn(verdict, index, _REPLICA_CLUSTER))
        objections = _objections(snapshot, verdict.reason or Reason.UNEXPLAINED, command, step)
        if refusal := next(iter(objections.refused.values()), None):
            verdict = _withdrawn(verdict, index, f"Not yet, though ({refusal.guard}): " + refusal.message)
        elif doubt := next(iter(objections.unchecked.values()), None):
            caution = f"\nBut first make sure of {doubt.guard}. " + doubt.message
            kept = (*parts[:index], command.optional(), *parts[index + 1 :], caution)
            verdict = replace(verdict, next_step=joined(kept))
        # Nothing is done on their strength, so what was read for the diagnosis will do.
        needs = objections.needs_of(table.SAFETY)
        return Vetted(verdict, frozenset(n.subject if isinstance(n, Afresh) else n for n in needs))
    return Vetted(verdict)


def _objections(snapshot: Snapshot, reason: Reason, command: Command, step: Step) -> Objections:
    plan, objections = Plan(reason, (), (snapshot,)).then(step), Objections(offers_waivers=False)
    context = GuardContext(snapshot=snapshot, step=step, plan=plan, actor=ONLOOKER, record=None)
    guards = [g for g in table.SAFETY if command.effect is not Effect.DISCARDS or g.name in _OF_A_REBUILD]
    objections.ask(guards, context, 0)
    return objections


def _withdrawn(verdict: Verdict, index: int, why: str) -> Verdict:
    """A refusal may name a command of its own, which has met no guard."""
    *before, lead_in = parts_of(verdict.next_step)[:index] or [""]
    refusal = (p.optional() if isinstance(p, Command) and p.performs else p for p in parts_of(why))
    return replace(verdict, next_step=joined([*before, lead_in.rstrip(": ") + ". ", *refusal]))
