"""For each excuse, a scenario that needs it, and one close to it that the referee must still catch."""

from dataclasses import replace
from typing import NamedTuple

from cnpg_unstick.sandbox.model import Shape
from tests.property import disturbances as d
from tests.property.excuses import Excuse
from tests.property.process import Request
from tests.property.scenario import Setup
from tests.property.seeded_faults import always_refusing, blind_final_read, without
from tests.property.stories import (
    Story,
    after_a_step,
    at_the_next,
    during,
    played_on,
    then,
    to_rest,
    unseen,
    wait,
    we_miss_retries,
    we_remove,
    we_switch_over,
)
from tests.property.troubles import NO_TROUBLE


class Pin(NamedTuple):
    needs_it: Story
    is_caught: Story
    broken: str = "an allowed repair does not finish"


def split(repair="switchover", *, waive="", plugin_edits=False, **shape):
    return Setup(Shape(**LEGACY | shape), repair=repair, waive=waive, plugin_edits=plugin_edits)


def trouble(name, repair="switchover,outage,supervised", **shape):
    return Setup.of(name, repair, **LEGACY | shape)


def refused_by(guard, setup, *moves, message="No."):
    return Story(setup, *moves, fault=always_refusing(guard, message))


def replay_pauses(scenario, serial):
    scenario.cluster.instances[f"pg-{serial}"].replay_paused = True


def owner_promotes_pg_2(scenario, _):
    scenario.cluster.switch_over("pg-2")


def owner_edits(**patch):
    return then(lambda scenario, _: scenario.cluster.edit_spec(patch), 0, 1)


LEGACY = {"synchronous": "legacy", "update_method": "switchover", "budgets": False}
ALONE = {"instances": 1, "update_method": "restart"}
SLOT = {"logical_slots": ("orders",)}
AWAITED, DEAD = trouble("minor upgrade awaited"), trouble("container not restarted")
DOWN = trouble("primary's image withdrawn")
FAILS = after_a_step(d.new_pods_are_refused)
LOSES_WRITES = then(d.standby_is_cut_off, 0, 800), then(d.container_stays_down, 0, 60)
UPGRADE_AT_THE_END = (
    wait(11),
    wait(21),
    wait(40),
    at_the_next(Request.WRITE_RECORD, 900, d.operator_is_upgraded),
)
BACK_TO_THE_OLD_PRIMARY = after_a_step(d.join_hangs), then(d.owner_switches_over, 0, 21)
TWICE = "twice in one repair"

PINS = {
    Excuse.LATE_HAZARD: Pin(
        Story(split(), during(Request.STEP, 1, d.opt_in_is_withdrawn)),
        Story(split(), during(Request.WRITE_RECORD, 1, d.opt_in_is_withdrawn), fault=blind_final_read),
        "there was no opt-in",
    ),
    Excuse.FAULT_IN_SWITCHOVER: Pin(
        Story(AWAITED, during(Request.STEP, 3, d.standby_is_cut_off), wait(310)),
        Story(AWAITED, then(d.standby_is_cut_off, 0, 11), played_on(we_switch_over("pg-2"), wait(310))),
        "acknowledged writes were lost",
    ),
    Excuse.NOT_OUR_PROMOTION: Pin(
        Story(split(instances=2), *LOSES_WRITES),
        Story(split(instances=2), *map(unseen, LOSES_WRITES)),
        "acknowledged writes were lost",
    ),
    Excuse.SLOTS_WAIVED: Pin(
        Story(split(waive="no-logical-slots", **SLOT)),
        Story(split(waive="handback-safe", **SLOT), fault=without("no-logical-slots")),
        "a logical slot was lost",
    ),
    Excuse.NEW_ROLLOUT: Pin(
        Story(AWAITED, to_rest, then(d.environment_changes, 0, 1)),
        Story(AWAITED, to_rest, then(d.container_dies, 1, 310), we_switch_over("pg-1")),
        TWICE,
    ),
    Excuse.SWITCHOVER_UNDONE: Pin(
        Story(AWAITED, *BACK_TO_THE_OLD_PRIMARY),
        Story(AWAITED, *map(unseen, BACK_TO_THE_OLD_PRIMARY)),
        TWICE,
    ),
    Excuse.DIED_ANEW: Pin(
        Story(
            DEAD, after_a_step(d.container_is_not_restarted), after_a_step(d.container_is_not_restarted, 1)
        ),
        Story(DEAD, after_a_step(d.spec_gets_a_mistake), we_remove("pg-3")),
        TWICE,
    ),
    Excuse.STRANDED_AFTER_FAILOVER: Pin(
        Story(
            DOWN,
            wait(11),
            then(d.spec_gets_a_mistake, 1, 40),
            then(owner_promotes_pg_2, 0, 40),
            owner_edits(primaryUpdateMethod="switchover"),
            to_rest,
        ),
        Story(DOWN, after_a_step(d.spec_gets_a_mistake), we_remove("pg-1")),
        TWICE,
    ),
    Excuse.FAILED_AFTER_FAULT: Pin(
        Story(split(), FAILS), Story(split(), unseen(FAILS)), "failed for no reason"
    ),
    Excuse.STALLED_ANEW: Pin(
        Story(split(), *UPGRADE_AT_THE_END, wait(40)),
        Story(split(), *UPGRADE_AT_THE_END, unseen(wait(40))),
        "succeeded while still stalled",
    ),
    Excuse.OWNER_RESTARTS_TARGET: Pin(
        Story(AWAITED, after_a_step(d.container_is_not_restarted)),
        Story(AWAITED, then(d.container_is_not_restarted, 0, 1), we_switch_over("pg-2")),
        "another instance was down pg-2",
    ),
    Excuse.OWNER_DELETES_PENDING_POD: Pin(
        Story(
            trouble("container not restarted", instances=2),
            after_a_step(d.spec_gets_a_mistake),
            then(d.pod_is_lost, 0, 310),
        ),
        refused_by("spec-understood", trouble("secret reverted", instances=2)),
    ),
    Excuse.OWNER_RETRIES: Pin(
        Story(split(), FAILS), Story(split(), FAILS, we_miss_retries(9)), "stays failed"
    ),
    Excuse.OWNER_CHANGES_METHOD: Pin(
        Story(trouble("container not restarted", budgets=True), then(d.container_is_not_restarted, 0, 800)),
        refused_by("step-accepted", DEAD, message="Set cnpg-unstick.io/method=restart."),
    ),
    Excuse.OWNER_RETRIES_AGAIN: Pin(
        Story(split(), after_a_step(d.spec_gets_a_mistake), after_a_step(d.limit_changes, 1)),
        Story(split(), FAILS, we_miss_retries(1)),
        "stays failed",
    ),
    Excuse.OWNER_SWITCHES_OVER: Pin(Story(split("replicas")), refused_by("unsupervised", split())),
    Excuse.AWAITS_OWNER: Pin(Story(split(instances=1, supervised=True)), refused_by("in-window", AWAITED)),
    Excuse.REPLICA_CLUSTER: Pin(Story(split(replica_cluster=True)), refused_by("spec-understood", split())),
    Excuse.NOT_OPTED_IN: Pin(Story(split("none")), refused_by("opted-in", split("replicas"))),
    Excuse.OUTAGE_NOT_OPTED_IN: Pin(
        Story(trouble("secret reverted", "switchover", **ALONE)),
        refused_by("opted-in", trouble("secret reverted", "outage", **ALONE)),
    ),
    Excuse.NOT_NAMED: Pin(
        Story(trouble("standby's disk full", "switchover,rebuild")),
        refused_by("opted-in", trouble("standby's disk full", "resize")),
    ),
    Excuse.NO_PROOF_TO_REBUILD: Pin(
        Story(trouble("WAL gone", "rebuild"), then(owner_promotes_pg_2, 0, 40)),
        refused_by("wal-gone", trouble("WAL gone", "rebuild")),
    ),
    Excuse.FRESH_HASH_UNKNOWN: Pin(
        Story(split(plugin_edits=True), then(d.operator_is_upgraded, 2, 15)),
        refused_by("spec-understood", split(plugin_edits=True)),
    ),
    Excuse.DELIBERATE_PAUSE: Pin(
        Story(
            trouble("memory reverted", "replicas"),
            then(d.pod_is_lost, 2, 11),
            then(d.limit_changes, 3, 1),
            after_a_step(d.primary_fails),
        ),
        refused_by(
            "spec-understood",
            trouble(NO_TROUBLE),
            then(replay_pauses, 3, 1),
            then(owner_promotes_pg_2, 0, 40),
        ),
    ),
    Excuse.NO_STANDBY_TO_SPARE: Pin(
        Story(split(synchronous="required", number=2)),
        refused_by("commits-continue", split(synchronous="required", number=1)),
    ),
    Excuse.PRIMARY_AWAITS_DECREASE: Pin(
        Story(split(supervised=True), after_a_step(d.limit_changes, 1)),
        refused_by("gate-shut", split(supervised=True), after_a_step(d.limit_changes, 0)),
    ),
    Excuse.PRIMARY_WOULD_BE_DELETED: Pin(
        Story(trouble("tag corrected forward", update_method="restart")),
        refused_by("handback-safe", trouble("tag corrected forward")),
    ),
    Excuse.FAILOVER_POSSIBLE: Pin(
        Story(DOWN, after_a_step(d.spec_gets_a_mistake, 1), after_a_step(d.container_is_not_restarted)),
        refused_by("no-failover", trouble("image reverted", **ALONE)),
    ),
    Excuse.SLOT_WOULD_BE_LOST: Pin(Story(split(**SLOT)), refused_by("no-logical-slots", split())),
    Excuse.RESIZE_PENDING: Pin(
        Story(trouble("join hangs", **ALONE), then(d.resize_is_refused, 0, 310)),
        refused_by("operator-would-recreate", trouble("join hangs", **ALONE)),
    ),
    Excuse.PAUSE_BARS_SWITCHOVER: Pin(
        Story(
            AWAITED,
            then(replay_pauses, 2, 0),
            then(d.container_is_not_restarted, 1, 1),
            owner_edits(primaryUpdateStrategy="unsupervised"),
        ),
        refused_by("settings-compatible", split()),
    ),
    Excuse.PAUSE_BARS_STEP: Pin(
        Story(
            replace(split(plugin_edits=True), versions=("1.26.1", "1.27.1")),
            after_a_step(replay_pauses, 2),
            then(replay_pauses, 3, 11),
        ),
        refused_by("standbys-caught-up", split()),
    ),
}
