"""Objections that another guard or the planner usually makes first. Each guard has to make them by itself."""

from dataclasses import replace

import pytest

from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.model.step import Action, Step
from cnpg_unstick.model.verdict import Reason
from cnpg_unstick.repair.guards.context import CannotTell, GuardContext, Refuse
from cnpg_unstick.repair.guards.table import GUARDS
from cnpg_unstick.repair.plan import Plan
from tests.cases import Case
from tests.edits import annotate, answer, both, forbid, silence, spec, status
from tests.repair.test_guards import (
    BAD_IMAGE,
    BLOCKING_JOB,
    CORDONED,
    FIRST_EVICTION,
    HUNG,
    SUPERVISED,
    edited,
)

BY_NAME = {guard.name: guard for guard in GUARDS}


def without(subject, name):
    return lambda case: case.objects[subject].remove(case.find(subject, name))


def hashes_agree(case):
    for each in case.answers.values():
        each["loadedConfigurationHash"] = "0" * 64


def approving(*pods):
    return lambda case: setattr(case, "actor", replace(case.actor, approved=frozenset(pods)))


def primary_has_a_pod(case):
    pod = Case(HUNG).pod("pg-1")
    pod["metadata"]["ownerReferences"][0]["uid"] = case.cluster["metadata"]["uid"]
    case.objects[Subject.PODS].append(pod)


def is_going(name):
    return lambda case: case.pod(name)["metadata"].update(deletionTimestamp=case.ago(0))


def recovering(case):
    case.answers["pg-2"] = (
        "failed to connect to /controller/run/.s.PGSQL.5432: the database system is starting up"
    )


def ask(name, case, reason, step):
    snapshot = case.snapshot()
    plan = Plan(reason, (), (snapshot,)).then(step)
    context = GuardContext(snapshot=snapshot, step=step, plan=plan, actor=case.actor, record=None)
    return BY_NAME[name].allows(context)


def answer_of(name, edit):
    steps = (Step(action, "pg-2") for action in (Action.EVICT, Action.SWITCHOVER))
    step = next(filter(BY_NAME[name].applies_to, steps))
    return ask(name, edited(FIRST_EVICTION, edit), Reason.CONFIGURATION_SPLIT, step)


OBJECTIONS = [
    ("opted-in", approving("pg-3"), Refuse, "had no step for pg-2"),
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


FIRST_STEPS = {
    BAD_IMAGE: (Reason.OUTDATED_POD_BROKEN, Step(Action.DELETE_PRIMARY, "pg-1")),
    BLOCKING_JOB: (Reason.JOB_BLOCKS_PRIMARY, Step(Action.DELETE_JOB, "pg-2-join")),
    SUPERVISED: (Reason.SUPERVISED_SWITCHOVER, Step(Action.SWITCHOVER, "pg-2")),
    "bad-image-reverted": (Reason.OUTDATED_POD_BROKEN, Step(Action.EVICT, "pg-2")),
    "standby-replay-paused": (Reason.REPLAY_PAUSED, Step(Action.EVICT, "pg-2")),
}
IN_OTHER_REPAIRS = [
    ("postgres-stopped", BAD_IMAGE, is_going("pg-1"), Refuse, "on its way out"),
    ("postgres-stopped", BAD_IMAGE, forbid(Subject.NODES), CannotTell, "Nodes"),
    ("job-only-joins", BLOCKING_JOB, primary_has_a_pod, Refuse, "has a pod"),
    ("gate-shut", "bad-image-reverted", recovering, Refuse, "recovering or shutting down"),
    (
        "gate-shut",
        "standby-replay-paused",
        annotate("kubectl.kubernetes.io/restartedAt", "now"),
        Refuse,
        "pods to roll",
    ),
    (
        "gate-shut",
        SUPERVISED,
        spec(primaryUpdateStrategy="unsupervised"),
        CannotTell,
        "Nothing but the phase",
    ),
]


@pytest.mark.parametrize(("name", "recording", "edit", "kind", "words"), IN_OTHER_REPAIRS)
def test_a_guard_objects_by_itself_in_the_other_repairs(name, recording, edit, kind, words):
    reason, step = FIRST_STEPS[recording]
    assert ask(name, edited(recording, both()), reason, step) is None
    objection = ask(name, edited(recording, edit), reason, step)
    assert type(objection) is kind
    assert words in objection.message
