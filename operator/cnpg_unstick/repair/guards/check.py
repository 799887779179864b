"""Runs the table over a whole plan."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from cnpg_unstick.model.needs import Afresh, Need
from cnpg_unstick.model.record import Record
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.step import Step
from cnpg_unstick.model.verdict import Objection, Reason
from cnpg_unstick.repair.actor import Actor
from cnpg_unstick.repair.guards import table
from cnpg_unstick.repair.guards.context import GuardContext, Refuse
from cnpg_unstick.repair.handback import operators_replacement, operators_switchover
from cnpg_unstick.repair.plan import Plan
from cnpg_unstick.repair.steps.table import kind_of


@dataclass(slots=True)
class Objections:
    """Each guard appears once, with the first step that it objects to."""

    refused: dict[str, Objection] = field(default_factory=dict)
    unchecked: dict[str, Objection] = field(default_factory=dict)
    warnings: dict[str, Objection] = field(default_factory=dict)
    needs: dict[str, set[Need]] = field(default_factory=dict)  # by guard
    offers_waivers: bool = True

    @property
    def permitted(self) -> bool:
        """No permission guard refuses the first step."""
        return not any(self.refused[g.name].step == 0 for g in table.PERMISSION if g.name in self.refused)

    @property
    def in_the_way(self) -> list[Objection]:
        """Of the first step."""
        gate_one_step = {guard.name for guard in table.PERMISSION}
        objections = (*self.refused.values(), *self.unchecked.values())
        return [o for o in objections if o.step == 0 or o.guard not in gate_one_step]

    def needs_of(self, guards: Iterable[table.Guard]) -> frozenset[Need]:
        return frozenset(need for guard in guards for need in self.needs.get(guard.name, ()))

    def ask(
        self, guards: Iterable[table.Guard], context: GuardContext, index: int, preface: str = ""
    ) -> None:
        waived = context.snapshot.policy.waive
        for guard in guards:
            if not guard.applies_to(context.step):
                continue
            self.needs.setdefault(guard.name, set(map(Afresh, guard.needs))).update(guard.also_needs(context))
            if guard.name in self.refused:
                continue
            if (guard.waivable and guard.name in waived) or (answer := guard.allows(context)) is None:
                continue
            if guard.only_warns_a_terminal and context.actor.consent:
                pile = self.warnings
            else:
                pile = self.refused if isinstance(answer, Refuse) else self.unchecked
            proven = isinstance(answer, Refuse) and answer.proven
            offer = " It can be waived." if self.offers_waivers and guard.waivable and not proven else ""
            pile.setdefault(
                guard.name,
                Objection(guard.name, index, preface + answer.message + offer, proven, answer.way_out),
            )


def check(plan: Plan, actor: Actor, record: Record | None, *, settled: bool) -> Objections:
    """`settled`: this one reading is enough to show that the Cluster is at rest."""
    objections = Objections()
    for index, step in enumerate(plan.steps):
        context = GuardContext(snapshot=plan.states[index], step=step, plan=plan, actor=actor, record=record)
        objections.ask(table.PERMISSION, context, index)
        if index == 0 and actor.identity and objections.permitted and not settled:
            context = replace(context, needs_second_reading=True)
        # Where the last step's outcome could not be forecast, a guard has stopped it for that very gap.
        if index == 0 or plan.states[index] is not plan.states[index - 1]:
            objections.ask(table.SAFETY, context, index)
    releases_a_rollout = not all(kind_of(step).disturbs_nothing for step in plan.steps)
    if releases_a_rollout and (handback := operators_switchover(plan.outcome) or operators_replacement(plan)):
        state, step = handback
        objections.ask(
            (guard for guard in table.SAFETY if guard.judges_handback),
            GuardContext(snapshot=state, step=step, plan=plan, actor=actor, record=record),
            len(plan.steps) - 1,
            f"The operator would then {'switch over' if step.moves_primary else f'replace {step.pod}'}. ",
        )
    return objections


def guards_to_ask_again(step: Step) -> list[table.Guard]:
    return [guard for guard in table.SAFETY if guard.asked_again and guard.applies_to(step)]


def ask_again(snapshot: Snapshot, step: Step, reason: Reason, actor: Actor) -> Objection | None:
    plan, objections = Plan(reason, (), (snapshot,)).then(step), Objections()
    context = GuardContext(snapshot=snapshot, step=step, plan=plan, actor=actor, record=None)
    objections.ask(guards_to_ask_again(step), context, 0)
    return next(iter(objections.in_the_way), None)
