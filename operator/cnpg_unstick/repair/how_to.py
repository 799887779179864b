"""What the owner can do to get a repair that has a plan under way."""

from collections.abc import Sequence
from dataclasses import replace

from cnpg_unstick.diagnosis.checks import writable
from cnpg_unstick.model.advice import Advice, advise, offer
from cnpg_unstick.model.commands import (
    IN_GIT_TOO,
    RESUMES_OPERATOR,
    instruct_us,
    patch_spec,
    promote,
    set_policy,
)
from cnpg_unstick.model.policy import ALLOWED_BY_NAME, Scope, spell_scopes
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.step import DELETE_A_VOLUME
from cnpg_unstick.model.verdict import GuardName, Objection
from cnpg_unstick.repair.guards.table import ONLY_WARN_A_TERMINAL, SETTLED_BY_A_LOG, WAIVABLE
from cnpg_unstick.repair.handback import PrimaryUpdate, primary_update
from cnpg_unstick.repair.plan import Plan
from cnpg_unstick.repair.steps.table import scopes_of


def how_to_repair(
    snapshot: Snapshot,
    plan: Plan,
    refusals: Sequence[Objection],
    unchecked: Sequence[Objection],
    *,
    lacks_opt_in: bool,
) -> Advice:
    limits = [o for o in refusals if o.guard in ONLY_WARN_A_TERMINAL]
    advice = _past(snapshot, plan, [o for o in refusals if o not in limits], lacks_opt_in=lacks_opt_in)
    if doubt := next((o for o in unchecked if o.guard in SETTLED_BY_A_LOG), None):
        return (
            advise(f"Check this first ({doubt.guard}): {doubt.message}")
            + doubt.way_out
            + _for_the_owner(advice)
        )
    if not limits:
        return advice
    # A window or the fleet's cap is passed by hand only on purpose, unless the database is down.
    preface = advise(f"{limits[0].message} That holds back only a controller.")
    return preface + (advice if writable(snapshot).fails else _for_the_owner(advice))


def _for_the_owner(advice: Advice) -> Advice:
    return tuple(replace(suggestion, needs_owner=True) for suggestion in advice)


def _past(snapshot: Snapshot, plan: Plan, refusals: list[Objection], *, lacks_opt_in: bool) -> Advice:
    cluster, policy = snapshot.cluster, snapshot.policy
    first, scopes = plan.steps[0], scopes_of(plan.steps, plan.reason)
    owners_to_lift = (
        (GuardName.OPTED_IN, GuardName.UNSUPERVISED) if first.moves_primary else (GuardName.OPTED_IN,)
    )
    others = [o for o in refusals if o.guard not in owners_to_lift or policy.problems]
    allow = (word for scope in sorted(scopes & ALLOWED_BY_NAME) for word in ("--allow", scope.value))
    repair = ("repair", cluster.name, *allow)
    if [o.guard for o in others] == [GuardName.HANDBACK_SAFE] and _could_switch_over(snapshot):
        return advise(
            "Afterwards the operator would take the primary down to update it. Make it switch over instead. "
            + IN_GIT_TOO,
            patch_spec(cluster, RESUMES_OPERATOR, primaryUpdateMethod="switchover"),
        ) + advise("Then repair it.", instruct_us(*repair))
    if firm := next((o for o in others if o.proven or o.guard not in WAIVABLE), None):
        return advise(firm.message) + firm.way_out
    if others:
        waive = ",".join(sorted({*policy.waive, *(o.guard for o in others)}))
        return offer(
            "Lift what holds the repair back, or accept the risk.", instruct_us(*repair, "--waive", waive)
        )
    only_standbys = policy.repair is Scope.REPLICAS or any(
        o.guard is GuardName.OPTED_IN and o.way_out for o in refusals
    )  # as with --no-switchover
    if Scope.SUPERVISED in scopes:
        advice = advise("Switch over when it suits you.", instruct_us(*repair))
    elif first.moves_primary and (cluster.supervised or only_standbys):
        return advise("Switch over when it suits you, and the repair can go on.", promote(cluster, first.pod))
    else:
        advice = advise("Repair it from here.", instruct_us(*repair))
    return advice + (offer_opt_in(snapshot, plan) if lacks_opt_in else ())


def offer_opt_in(snapshot: Snapshot, plan: Plan) -> Advice:
    granted = snapshot.policy.scopes
    wanted = spell_scopes(granted | scopes_of(plan.steps, plan.reason))
    discards = (
        " It then deletes the volumes of any such standby." if plan.steps[0].action in DELETE_A_VOLUME else ""
    )
    opt_in = offer(
        f"Or opt in to the controller.{discards}", set_policy(snapshot.cluster, f"repair={wanted}")
    )
    return opt_in if wanted != spell_scopes(granted) else ()


def _could_switch_over(snapshot: Snapshot) -> bool:
    return primary_update(snapshot.with_cluster(restarts_primary=False)) is PrimaryUpdate.SWITCH_OVER
