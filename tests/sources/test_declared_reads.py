"""A live run reads only what the tables declare. A rule that reads more would work on files, and be blind live."""

import sys
from collections import defaultdict
from functools import cache

import pytest

from cnpg_unstick.diagnosis.causes import DETECTORS
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.needs import ALWAYS_READ, Afresh, LoadOf, TryReplacement
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.step import Action, Step
from cnpg_unstick.model.verdict import Reason
from cnpg_unstick.repair.guards.context import GuardContext
from cnpg_unstick.repair.guards.table import GUARDS
from cnpg_unstick.repair.plan import Plan
from cnpg_unstick.sources.table import SOURCES
from tests.cases import CONTROLLER, Case, every_recording
from tests.edits import forbid
from tests.repair.test_guards import REFUSED, edited

# Which read fills which field. A source with a `field` needs no row of its own.
FILLED_BY = {(Snapshot, source.field): subject for subject, source in SOURCES.items() if source.field} | {
    (Snapshot, "fleet_policy"): Subject.OWN_NAMESPACE,
    (Snapshot, "kubernetes"): Subject.WEBHOOKS,
    (Snapshot, "volume_handles"): Subject.VOLUMES,
    (Snapshot, "admission"): TryReplacement,
    (Snapshot, "node_loads"): LoadOf,
    (Instance, "settings"): Subject.SETTINGS,
}

# A read that depends on the Cluster counts as declared once any case calls for it. These add to the recordings.
CALLING_FOR_MORE = [
    ("healthy-with-plugin", forbid(Subject.OBJECT_STORES)),
    ("parameter-rejected", lambda case: case.reported("ConfigurationRejected", ago=20)),
    ("healthy-1.30", lambda case: case.reported("TokenRefused", ago=20)),
    ("healthy-1.30", lambda case: case.reported("PrimaryCutOffFromAPI", ago=20)),
]


@cache
def snapshots():
    edits = [*((recording, edit) for _, recording, edit in REFUSED), *CALLING_FOR_MORE]
    cases = [*map(Case, every_recording()), *(edited(*each) for each in edits)]
    return [case.snapshot() for case in cases]


@cache
def guard_contexts():
    """Either kind of step, whether or not a planner would think of it."""
    return [
        GuardContext(snapshot=snapshot, step=step, plan=plan, actor=CONTROLLER, record=None)
        for snapshot in snapshots()
        for standby in snapshot.standbys[:1]
        for step in (Step(action, standby.name) for action in Action)
        for plan in [Plan(Reason.CONFIGURATION_SPLIT, (), (snapshot,)).then(step)]
    ]


def reads_of(rule, inputs):
    """By what was read, the functions that read it."""
    reads = defaultdict(set)

    def spy(slot, subject):
        def get(record):
            reader = sys._getframe(1)
            if (
                reader.f_globals["__name__"].startswith("cnpg_unstick.")
                and reader.f_code.co_filename != "<string>"
            ):  # and not a dataclass that is being copied or compared
                reads[subject].add(reader.f_code.co_qualname)
            return slot.__get__(record)

        return property(get, slot.__set__)

    with pytest.MonkeyPatch.context() as patch:
        for (owner, field), subject in FILLED_BY.items():
            patch.setattr(owner, field, spy(getattr(owner, field), subject))
        for each in inputs:
            rule(each)
    return reads


def undeclared(rule, inputs, needs, also_needs):
    declared = {*ALWAYS_READ, *needs}
    for need in (need for each in inputs for need in also_needs(each)):
        declared.add(
            need.subject if isinstance(need, Afresh) else need if isinstance(need, Subject) else type(need)
        )
    return {subject: by for subject, by in reads_of(rule, inputs).items() if subject not in declared}


@pytest.mark.parametrize("detector", DETECTORS, ids=lambda detector: detector.name)
def test_a_detector_reads_only_what_its_row_declares(detector):
    def later_needs(snapshot):
        return (*detector.also_reads(snapshot), *detector.confirms_with(snapshot))

    assert undeclared(lambda s: list(detector.detect(s)), snapshots(), detector.reads, later_needs) == {}


@pytest.mark.parametrize("guard", GUARDS, ids=lambda guard: guard.name)
def test_a_guard_reads_only_what_its_row_declares(guard):
    contexts = [context for context in guard_contexts() if guard.applies_to(context.step)]
    assert undeclared(guard.allows, contexts, guard.needs, guard.also_needs) == {}


def test_a_row_that_leaves_out_a_read_is_caught():
    [guard] = (guard for guard in GUARDS if guard.name == "no-backup-running")
    assert set(undeclared(guard.allows, guard_contexts(), (), guard.also_needs)) == {Subject.BACKUPS}


def test_every_source_that_is_read_on_demand_is_watched_here():
    assert set(Subject) - ALWAYS_READ <= set(FILLED_BY.values())
