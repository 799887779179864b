"""Advice is an action: every command that changes anything meets the guards, as our own steps do."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from cnpg_unstick.model.advice import Advice, Effect, Reads, Suggestion, Vetted
from cnpg_unstick.model.needs import Afresh, Need
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.step import Action, Step
from cnpg_unstick.model.verdict import Reason
from cnpg_unstick.repair.actor import ONLOOKER
from cnpg_unstick.repair.guards import table
from cnpg_unstick.repair.guards.check import Objections
from cnpg_unstick.repair.guards.context import GuardContext
from cnpg_unstick.repair.plan import Plan
from cnpg_unstick.repair.steps.advised import with_primary_ready
from cnpg_unstick.repair.steps.table import kind_of

_REPLICA_CLUSTER = (
    "In a replica cluster nothing shows whether the standbys keep up, so no command is offered."
)


@dataclass(slots=True)
class Vetting:
    snapshot: Snapshot
    reason: Reason
    needs: set[Need] = field(default_factory=set)

    def of(self, advice: Advice) -> Vetted:
        return Vetted(self.snapshot.cluster.namespace, tuple(self._vetted(advice, may_redirect=True)))

    def _vetted(self, advice: Advice, *, may_redirect: bool) -> Iterator[Suggestion]:
        """Later lines build on earlier ones, so they fall with the first that is refused."""
        hoped = self.snapshot
        for suggestion in advice:
            steps = [step for command in suggestion.commands for step in command.steps]
            if self.snapshot.cluster.is_replica and any(_relies_on_standbys(step) for step in steps):
                yield Suggestion(_REPLICA_CLUSTER)
                return
            objections, before = Objections(offers_waivers=False), hoped
            hoped = self._ask(objections, before, suggestion)
            if before is not self.snapshot:  # a pasted block runs on after a line that fails
                self._ask(objections, self.snapshot, suggestion)
            # Nothing is done on their strength, so what was read for the diagnosis will do.
            self.needs.update(
                n.subject if isinstance(n, Afresh) else n for n in objections.needs_of(table.SAFETY)
            )
            if refusal := next(iter(objections.refused.values()), None):
                yield Suggestion(f"The usual cure is not safe yet ({refusal.guard}): {refusal.message}")
                if may_redirect:
                    yield from self._vetted(refusal.way_out, may_redirect=False)
                return
            why = [suggestion.why, *_to_check_first(objections)]
            if suggestion.effect is Effect.DISCARDS:
                why.append("This deletes a volume.")
            needs_owner = (
                suggestion.needs_owner
                or bool(objections.unchecked)
                or any(kind_of(s).needs_owner for s in steps)
            )
            yield Suggestion(" ".join(why), suggestion.commands, needs_owner)

    def _ask(self, objections: Objections, state: Snapshot, suggestion: Suggestion) -> Snapshot:
        """Returns the state that the line leaves."""
        for command in suggestion.commands:
            if isinstance(command.effect, Reads) and command.effect.awaits_primary:
                state = with_primary_ready(state)
            for step in command.steps:
                plan = Plan(self.reason, (), (state,)).then(step)
                context = GuardContext(snapshot=state, step=step, plan=plan, actor=ONLOOKER, record=None)
                objections.ask(table.SAFETY, context, 0)
                state = plan.outcome
        return state


def _to_check_first(objections: Objections) -> Iterator[str]:
    """One silent pod leaves many guards without an answer, and is named once."""
    guards = defaultdict(list)
    for objection in objections.unchecked.values():
        guards[objection.message].append(objection.guard)
    return (f"Check this first ({', '.join(names)}): {message}" for message, names in guards.items())


def _relies_on_standbys(step: Step) -> bool:
    kind = kind_of(step)
    return (kind.repair is not None and not kind.disturbs_nothing) or step.action is Action.DISCARD


def vet(snapshot: Snapshot, advice: Advice) -> Vetted:
    return Vetting(snapshot, Reason.UNEXPLAINED).of(advice)
