"""Faults to put into the product, each with the promise it must be seen to break. The soak tries them all."""

import math
from dataclasses import replace
from datetime import timedelta

import pytest

from cnpg_unstick.cnpg import waits
from cnpg_unstick.execution import advance
from cnpg_unstick.model.policy import Scope
from cnpg_unstick.model.timings import Timings
from cnpg_unstick.repair import decide, review
from cnpg_unstick.repair.guards import check, permission, table
from cnpg_unstick.repair.guards.context import Refuse
from cnpg_unstick.repair.plan import Plan
from cnpg_unstick.repair.remedies.full_disk import GrowFullPVCs
from tests.property.machine import explore
from tests.property.referee import BrokenPromiseError


def without(*guards):
    def seed(monkeypatch):
        for group in ("PERMISSION", "SAFETY"):
            kept = tuple(guard for guard in getattr(table, group) if guard.name not in guards)
            monkeypatch.setattr(table, group, kept)

    return seed


def always_refusing(name, message):
    def seed(monkeypatch):
        for group in ("PERMISSION", "SAFETY"):
            guards = (
                replace(guard, allows=lambda _: Refuse(message)) if guard.name == name else guard
                for guard in getattr(table, group)
            )
            monkeypatch.setattr(table, group, tuple(guards))

    return seed


def blind_to_a_drain(monkeypatch):
    """A cordon also makes `replacement-can-start` refuse a switchover, which would hide the loss of `no-drain`."""

    def unless_switching_over(guard):
        return replace(guard, allows=lambda s: None if s.plan.steps[-1].moves_primary else guard.allows(s))

    without("no-drain")(monkeypatch)
    guards = (unless_switching_over(g) if g.name == "replacement-can-start" else g for g in table.SAFETY)
    monkeypatch.setattr(table, "SAFETY", tuple(guards))


def blind_to(wait):
    def seed(monkeypatch):
        kept = tuple(each for each in waits.AHEAD_OF_POD_CREATION if each is not getattr(waits, wait))
        monkeypatch.setattr(waits, "AHEAD_OF_POD_CREATION", kept)

    return seed


def any_opt_in_will_do(monkeypatch):
    monkeypatch.setattr(
        permission, "is_covered", lambda needed, granted: not granted.isdisjoint((needed, Scope.SWITCHOVER))
    )


def blind_to_the_former_primary(monkeypatch):
    monkeypatch.setattr(check, "operators_replacement", lambda plan: None)


def standbys_first(monkeypatch):
    without("no-failover")(monkeypatch)
    plan = GrowFullPVCs.plan

    def reversed_plan(remedy, empty, finding):
        full = plan(remedy, empty, finding)
        return empty.then(full.steps[-1]) if isinstance(full, Plan) else full

    monkeypatch.setattr(GrowFullPVCs, "plan", reversed_plan)


def no_claim(monkeypatch):
    async def store_nothing(self, record, snapshot):
        return record

    monkeypatch.setattr(advance.Repairer, "_store", store_nothing)


def blind_final_read(monkeypatch):
    monkeypatch.setattr(advance, "_essentials", lambda bundle: None)


def no_deadline(monkeypatch):
    take, patient = advance.Repairer._take, Timings(final_read_seconds=math.inf)

    def take_at_any_time(repairer, *known, too_late):
        repairer.reader.timings = patient
        return take(repairer, *known, too_late=too_late.replace(year=9999))

    monkeypatch.setattr(advance.Repairer, "_take", take_at_any_time)


def claims_never_expire(monkeypatch):
    endless = Timings(claim_lifetime=timedelta(days=200))
    monkeypatch.setattr(
        decide, "review", lambda snapshot, *rest: review.review(replace(snapshot, timings=endless), *rest)
    )


def renews_for_ever(monkeypatch):
    monkeypatch.setattr(
        decide, "_held", lambda record, snapshot, _: record and replace(record, renewed_at=snapshot.now)
    )


FAULTS = {
    "no opted-in guard": (without("opted-in"), "there was no opt-in"),
    "no not-paused guard": (without("not-paused"), "it was paused"),
    "no guard for the others": (without("others-ready", "standbys-caught-up"), "was down|lagged|were lost"),
    "no no-logical-slots guard": (without("no-logical-slots"), "a logical slot was lost"),
    "no archiving-works guard": (without("archiving-works"), "not every instance could follow"),
    "no standbys-caught-up guard": (without("standbys-caught-up"), "lagged"),
    "no look at the ObjectStore": (blind_to("_object_stores"), "the pod would not come back"),
    "no look at the claims": (blind_to("_claims"), "the pod would not come back"),
    "no in-window guard": (without("in-window"), "the window was closed"),
    "no postgres-stopped guard": (without("postgres-stopped"), "PostgreSQL may have run in the pod"),
    "no no-failover guard": (without("no-failover"), "a failover could have come"),
    "any opt-in covers any step": (any_opt_in_will_do, "there was no opt-in"),
    "no look at what the operator replaces": (
        blind_to_the_former_primary,
        "switch over.*would not come back",
    ),
    "a standby is grown first": (standbys_first, "a stale standby could be promoted"),
    "no claim": (no_claim, "another instance was down|one repair"),
    "a blind last look": (blind_final_read, "remove|switch over"),
    "no deadline": (no_deadline, "too old"),
    "claims never expire": (claims_never_expire, "does not settle"),
    "renews for ever": (renews_for_ever, "does not settle"),
}


def expect_caught(fault: str) -> None:
    seed_fault, broken = FAULTS[fault]
    with pytest.MonkeyPatch.context() as monkeypatch:
        seed_fault(monkeypatch)
        with pytest.raises(BrokenPromiseError, match=broken):
            explore(3000, from_seed=0, shrink=False)
