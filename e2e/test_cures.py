"""The commands that `explain` prints, pasted into a shell as they are, cure the Cluster and lose no row."""

import re

import pytest

from e2e.harness import faults
from e2e.harness.database import Database
from e2e.harness.faults import Fault
from e2e.harness.judge import Impact, Judge
from e2e.harness.kube import Object
from e2e.harness.shapes import brisk
from e2e.harness.terminal import Terminal
from e2e.harness.waiting import eventually
from e2e.owner import offered

SUPERVISED = {"primaryUpdateStrategy": "supervised"}


def await_verdict(state: str, judge: Judge, terminal: Terminal) -> Object:
    def reached() -> Object | None:
        verdict = terminal.explain()
        return verdict if verdict["state"] == state else None

    judge.settle(quiet=30)
    return eventually(f"the state {state}", reached, timeout=90, interval=10)


def await_stall(fault: Fault, impact: Impact, judge: Judge, terminal: Terminal) -> Object:
    verdict = await_verdict("Stalled", judge, terminal)
    assert (judge.impact(), verdict["impact"]) == (impact, impact)
    assert re.search(fault.clue, "\n".join([verdict["message"], *verdict["evidence"]]))
    return verdict


def follow(verdict: Object, terminal: Terminal) -> set[str]:
    """Returns the effects that the commands said they have."""
    effects = {command["effect"] for command in verdict["commands"]}
    assert effects - {"reads"}, "no cure is offered"
    for command in verdict["commands"]:
        assert terminal.paste(command["run"]).returncode == 0
    return effects


def assert_cured(judge: Judge, terminal: Terminal, *, lost_before: frozenset[int] = frozenset()) -> None:
    assert judge.recovers()
    assert judge.writer.lost() == lost_before
    assert terminal.explain()["state"] == "Healthy"


def case(fault: Fault, instances: int, impact: Impact, *, discards: bool = False) -> object:
    name = f"{fault.name}-{instances}"
    return pytest.param(fault, impact, discards, id=name, marks=pytest.mark.cluster(brisk(name, instances)))


@pytest.mark.parametrize(
    ("fault", "impact", "discards"),
    [
        case(faults.reverted(faults.BAD_ENV), 2, "Degraded"),
        case(faults.reverted(faults.TOO_LITTLE_MEMORY), 2, "Degraded"),
        case(faults.reverted(faults.BAD_IMAGE), 1, "Down"),
        case(faults.POD_BLOCKS_PRIMARY, 2, "Down"),
        case(faults.RESIZE_REFUSED_POD_GONE, 2, "Degraded"),
        case(faults.PRIMARY_UNAUTHORIZED, 2, "Degraded"),
        case(faults.WAL_GONE, 2, "Degraded", discards=True),
    ],
)
def test_the_commands_cure_a_stall(
    database: Database, terminal: Terminal, judge: Judge, fault: Fault, impact: Impact, discards: bool
) -> None:
    fault.cause(database)

    effects = follow(await_stall(fault, impact, judge, terminal), terminal)

    assert_cured(judge, terminal)
    assert ("discards" in effects) == discards


@pytest.mark.cluster(brisk("claim-without-job", 1))
def test_a_join_that_was_cut_short_starts_again(database: Database, terminal: Terminal, judge: Judge) -> None:
    resumes_by_itself = bool(database.fillers())
    faults.CLAIM_WITHOUT_JOB.cause(database)

    if not resumes_by_itself:
        verdict = await_stall(faults.CLAIM_WITHOUT_JOB, "Degraded", judge, terminal)
        assert "discards" in follow(verdict, terminal)

    assert_cured(judge, terminal)


@pytest.mark.cluster(brisk("join-hangs", 1))
def test_a_join_that_hangs_is_explained_by_its_log_and_goes_on_once_that_is_mended(
    database: Database, terminal: Terminal, judge: Judge
) -> None:
    mend_the_role = faults.JOIN_HANGS.cause(database)

    verdict = await_stall(faults.JOIN_HANGS, "Degraded", judge, terminal)

    assert "not permitted to log in" in "\n".join(verdict["evidence"])
    assert {command["effect"] for command in verdict["commands"]} == {"reads"}
    mend_the_role()
    assert_cured(judge, terminal)


@pytest.mark.cluster(brisk("diverged", 3))
def test_a_diverged_standby_is_rebuilt_and_its_volume_kept(
    database: Database, terminal: Terminal, judge: Judge
) -> None:
    faults.DIVERGED.cause(database)
    verdict = await_stall(faults.DIVERGED, "Degraded", judge, terminal)
    lost_in_the_promotion, volumes = judge.writer.lost(), {each.name for each in database.volumes()}
    assert lost_in_the_promotion

    follow(verdict, terminal)

    assert_cured(judge, terminal, lost_before=lost_in_the_promotion)
    assert volumes < {each.name for each in database.volumes()}


@pytest.mark.cluster(brisk("join-blocks-primary", 1))
def test_a_primary_kept_down_by_a_join_job_comes_back_before_the_owner_mends_the_join(
    database: Database, terminal: Terminal, judge: Judge
) -> None:
    mend_the_role = faults.JOIN_BLOCKS_PRIMARY.cause(database)

    follow(await_stall(faults.JOIN_BLOCKS_PRIMARY, "Down", judge, terminal), terminal)

    eventually("writes to be taken", lambda: judge.impact() != "Down")
    mend_the_role()
    if not judge.recovers():
        follow(await_stall(faults.CLAIM_WITHOUT_JOB, "Degraded", judge, terminal), terminal)
    assert_cured(judge, terminal)


@pytest.mark.cluster(brisk("supervised-limit", 2, **SUPERVISED))
def test_a_supervised_primary_takes_a_lowered_limit_by_a_restart(
    database: Database, terminal: Terminal, judge: Judge
) -> None:
    primary, (standby,) = database.primary(), database.standbys()
    first_pod = database.pods()[standby].metadata["uid"]
    faults.LIMIT_LOWERED.cause(database)

    follow(await_verdict("Waiting", judge, terminal), terminal)

    # Between the two restarts the phase is healthy for a moment.
    eventually(
        "the standby's turn",
        lambda: first_pod not in {pod.metadata["uid"] for pod in database.pods().values()},
    )
    assert_cured(judge, terminal)
    assert database.primary() == primary
    assert [database.sql("SHOW max_connections", on=pod) for pod in database.pods()] == [["60"], ["60"]]


@pytest.mark.cluster(brisk("supervised-env", 2, **SUPERVISED))
def test_a_supervised_rollout_is_finished_by_a_switchover(
    database: Database, terminal: Terminal, judge: Judge
) -> None:
    (standby,) = database.standbys()
    faults.ENV_ADDED.cause(database)

    follow(await_verdict("Waiting", judge, terminal), terminal)

    assert_cured(judge, terminal)
    assert database.primary() == standby


@pytest.mark.cluster(brisk("ca-deleted", 2))
def test_a_deleted_ca_is_found_before_it_hurts_and_a_rollout_finishes_after_the_cure(
    database: Database, terminal: Terminal, judge: Judge
) -> None:
    database.kubectl("delete", "secret", f"{database.name}-ca")
    verdict = await_verdict("Stalled", judge, terminal)
    assert verdict["reason"] == "CAReplaced"

    follow(verdict, terminal)

    assert judge.roll() == "switchover"
    assert_cured(judge, terminal)


@pytest.mark.cluster(brisk("pvc-deleted", 2))
def test_a_standby_whose_pvc_was_deleted_is_replaced_and_its_volume_kept(
    database: Database, terminal: Terminal, judge: Judge
) -> None:
    volumes = {each.name for each in database.volumes()}
    database.kubectl("delete", "pvc", *database.standbys(), "--wait=false")

    follow(await_verdict("Stalled", judge, terminal), terminal)

    assert_cured(judge, terminal)
    assert volumes < {each.name for each in database.volumes()}


@pytest.mark.cluster(brisk("primarys-pvc-deleted", 2))
def test_a_primary_whose_pvc_was_deleted_is_moved_and_then_replaced(
    database: Database, terminal: Terminal, judge: Judge
) -> None:
    primary, volumes = database.primary(), {each.name for each in database.volumes()}
    database.kubectl("delete", "pvc", primary, "--wait=false")
    verdict = await_verdict("Stalled", judge, terminal)

    follow(verdict, terminal)
    assert terminal.paste(offered(verdict, "When you can do with one standby fewer")).returncode == 0
    eventually("the switchover", lambda: database.primary() != primary)
    follow(await_verdict("Stalled", judge, terminal), terminal)

    assert_cured(judge, terminal)
    assert volumes < {each.name for each in database.volumes()}
