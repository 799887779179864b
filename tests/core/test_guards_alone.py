"""Objections that another guard or the planner usually makes first. Each guard has to make them by itself."""

from dataclasses import replace

import pytest

from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.model.verdict import Action, Reason, Step
from cnpg_unstick.repair.guards.context import CannotTell, GuardContext, Refuse
from cnpg_unstick.repair.guards.table import GUARDS
from cnpg_unstick.repair.plan import Plan
from tests.core.test_guards import CORDONED, FIRST_EVICTION, edited
from tests.edits import annotate, answer, both, forbid, silence, status


def without(subject, name):
    return lambda case: case.objects[subject].remove(case.find(subject, name))


def hashes_agree(case):
    for each in case.answers.values():
        each["loadedConfigurationHash"] = "0" * 64


def approving(*pods):
    return lambda case: setattr(case, "actor", replace(case.actor, approved=frozenset(pods)))


def answer_of(name, edit):
    case, [guard] = edited(FIRST_EVICTION, edit), (guard for guard in GUARDS if guard.name == name)
    step = Step(Action.EVICT if guard.applies.to(Step(Action.EVICT, "pg-2")) else Action.SWITCHOVER, "pg-2")
    snapshot = case.snapshot()
    plan = Plan(Reason.CONFIGURATION_SPLIT, (), (snapshot,)).then(step)
    return guard.allows(GuardContext(snapshot=snapshot, step=step, plan=plan, actor=case.actor, record=None))


OBJECTIONS = [
    ("opted-in", approving("pg-3"), Refuse, "did not replace pg-2"),
    ("gate-shut", answer("pg-3", loadedConfigurationHash=""), Refuse, "pg-3 reports no hash"),
    ("gate-shut", hashes_agree, Refuse, "have just changed"),
    ("gate-shut", lambda case: case.make_unready("pg-2"), Refuse, "have just changed"),
    ("gate-shut", silence("pg-3"), CannotTell, "no /pg/status from pg-3"),
    ("gate-shut", status(cloudNativePGOperatorHash=""), CannotTell, "version is unknown"),
    ("operator-running", without(Subject.OPERATOR, "db9c8771.cnpg.io"), CannotTell, "Lease"),
    ("others-ready", annotate("cnpg.io/fencedInstances", "pg-3"), Refuse, "not a JSON list"),
    ("not-primary", without(Subject.PODS, "pg-1"), CannotTell, "has no pod"),
    ("not-primary", answer("pg-1", isPrimary=False), Refuse, "pg-1 says it is not"),
    ("replacement-can-start", status(image=""), CannotTell, "images are unknown"),
    ("replacement-can-start", both(CORDONED, forbid(Subject.VOLUMES)), CannotTell, "another node"),
    ("volumes-safe", without(Subject.PVCS, "pg-2"), CannotTell, "pg-2 was not found"),
    ("archiving-works", silence("pg-1"), CannotTell, "no /pg/status"),
]


@pytest.mark.parametrize(("guard", "edit", "kind", "words"), OBJECTIONS)
def test_a_guard_objects_by_itself(guard, edit, kind, words):
    assert answer_of(guard, both()) is None
    objection = answer_of(guard, edit)
    assert type(objection) is kind
    assert words in objection.message
