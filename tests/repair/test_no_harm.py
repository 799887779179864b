"""No repair and no printed command loses an acknowledged write, or a volume that holds one."""

from fractions import Fraction

import pytest

from cnpg_unstick.model.advice import advise
from cnpg_unstick.model.commands import change
from cnpg_unstick.model.shell import PLAIN_SHELL
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.model.step import Action, Step
from cnpg_unstick.repair.actor import ONLOOKER
from cnpg_unstick.repair.guards import table
from cnpg_unstick.repair.steps.table import KINDS
from cnpg_unstick.repair.vetting import vet
from tests.cases import Case, commands_of, gist, log_line, manager_line, node, recorded, words_of
from tests.edits import answer, both, forbid, objects, spec, unready

NO_REUSE = spec(nodeMaintenanceWindow={"inProgress": True, "reusePVC": False})
SILENT = "no answer from pg-3 within 5 s"


def allowed(recording):
    case = Case.ready_to_repair(recording, "switchover,outage,supervised")
    case.objects[Subject.NODES] = [node(name) for name in {pod.node for pod in case.bundle().pods} - {None}]
    return case


def vetted(case, *lines):
    """Of each line, its steps."""
    advice = sum((advise("Why.", *(change(step, "x") for step in line)) for line in lines), ())
    return PLAIN_SHELL.text(vet(case.snapshot(), advice))


# State, impact and reason; words that it has to say. None lists a command that changes anything.
HELD_BACK = {
    "drain-single-no-reuse": ("Stalled None DrainBlocked", '{"reusePVC":true}'),
    "delete-job-no-reuse": ("Stalled Down JobBlocksPrimary", '{"reusePVC":true}'),
    "rewind-unseen": ("Progressing Degraded None", "pg-3 is recovering"),
    "pause-by-hand-no-log": ("Stalled Degraded ReplayPaused", "If nobody paused it on purpose"),
    "cold-snapshot-fence": ("Waiting Degraded ColdBackup", "Backup nightly"),
    "rewind-archive-blip": ("Stalled Degraded RewindFailed", "Discard nothing"),
    "pg18-slot-invalidated": ("Stalled Degraded StandbySlotInvalidated", "pg_drop_replication_slot"),
    "rebuild-from-snapshot": ("Stalled Degraded StandbyDiverged", "Take a new snapshot"),
    "outage-podless-standby": ("Stalled Down OutdatedPodBroken", "could promote pg-2"),
    "rejected-switchover-no-log": ("Unknown None None", "work_mem"),
    "primary-held-by-pending": ("Stalled Down PodBlocksPrimary", "The primary, pg-1, has no pod"),
    "recovery-german": ("Progressing Down None", "pg-1 is recovering"),
    "recovery-past-start-delay": ("Progressing Down None", "pg-1 is recovering"),
    "next-healthy": ("Healthy None None", ""),
}


@pytest.mark.parametrize("recording", HELD_BACK)
def test_where_the_usual_cure_would_do_harm_it_is_neither_listed_nor_taken(recording):
    verdict, (expected, words) = recorded(recording).verdict(), HELD_BACK[recording]
    assert (gist(verdict), commands_of(verdict)) == (expected, [])
    assert words in words_of(verdict)
    for harmful in ("enablePDB", "unrecoverable", "destroy", "fencing off", "delete job", "cnpg promote"):
        assert harmful not in verdict.next_step
    assert allowed(recording).decision().step is None


def test_a_full_standby_is_fenced_and_grown_only_once_the_primary_is_ready():
    first, second = (
        line.split(" && ") for line in commands_of(recorded("disk-full-standby-primary-gone").verdict())
    )
    assert ['fencedInstances=["pg-1"]' in first[0], first[1]] == [True, "kubectl delete pod pg-1 -n disk"]
    assert [command.split()[1:4] for command in second] == [
        ["wait", "--for=create", "pod/pg-2"],
        ["wait", "--for=condition=Ready", "pod/pg-2"],
        ["patch", "pvc", "pg-1"],
        ["annotate", "--overwrite", "clusters.postgresql.cnpg.io"],
    ]


def test_a_discard_runs_only_if_its_volume_was_retained_and_says_what_it_deletes():
    verdict = recorded("retain-then-discard").verdict()
    [line] = PLAIN_SHELL.commands(verdict.advice)
    keep, discard = line.run.split(" && ")
    assert ("Retain" in keep, "unrecoverable" in discard, line.effect) == (True, True, "discards")
    assert "deletes a volume" in line.why


def test_a_job_that_fills_a_standby_from_a_snapshot_blocks_the_primary_as_a_join_does():
    assert str(allowed("snapshot-job-blocks-primary").decision().step) == "delete-job pg-2-join"


@pytest.mark.parametrize(
    "step",
    [
        Step(Action.RESIZE, "pg-1"),
        Step(Action.DELETE_UNREADY, "pg-1"),
    ],
    ids=str,
)
def test_nothing_starts_a_stale_standby_while_the_primary_has_no_pod(step):
    assert "(no-failover)" in vetted(recorded("disk-full-standby-primary-gone"), [step])


def test_each_line_is_safe_even_if_the_one_before_it_failed():
    case, fence, delete = (
        recorded("disk-full-standby-primary-gone"),
        Step(Action.FENCE, "pg-1"),
        Step(Action.DELETE_UNREADY, "pg-1"),
    )
    assert "(no-failover)" not in vetted(case, [fence, delete])
    assert "(no-failover)" in vetted(case, [fence], [delete])
    keep, discard = Step(Action.RETAIN_VOLUMES, "pg-3"), Step(Action.DISCARD, "pg-3")
    assert "(no-last-copy)" not in vetted(recorded("retain-then-discard"), [keep, discard])
    assert "(no-last-copy)" in vetted(recorded("retain-then-discard"), [keep], [discard])


def test_a_failover_to_a_ready_standby_is_left_to_the_owner():
    case = Case("healthy-1.30")
    case.remove_pod("pg-1")
    advice = vet(case.snapshot(), advise("Why.", change(Step(Action.RESUME_OPERATOR), "x")))
    assert (PLAIN_SHELL.commands(advice), "could promote pg-2 and pg-3" in PLAIN_SHELL.text(advice)) == (
        [],
        True,
    )


# They end no wait of the operator's, and remove no pod.
CANNOT_COST_A_PVC = {
    Action.SWITCHOVER,  # the guards are asked about the replacement that follows it
    Action.RESTART_PRIMARY,
    Action.REUSE_PVCS,
    Action.RETAIN_VOLUMES,
    Action.DROP_SLOT,
    Action.TAKE_BACKUP,
    Action.DELETE_BACKUP,
    Action.UNMARK,
    Action.INSTRUCT_US,
}


@pytest.mark.parametrize("action", sorted(set(Action) - CANNOT_COST_A_PVC))
def test_while_the_operator_would_delete_pvcs_no_command_sets_it_going(action):
    case = Case("healthy-1.30")
    NO_REUSE(case)
    assert "volumes-safe" in KINDS[action].guards
    assert "kubectl x" not in vetted(case, [Step(action, "pg-2")])


def rewinding_in_silence(case):
    case.answers["pg-3"] = SILENT
    case.without_logs()


# By guard: a recording, the step, and an edit. That guard alone stops the step.
OF_DATA = {
    "no-rewind": ("rewind-unseen", "evict pg-3", rewinding_in_silence),
    "pause-explained": ("pause-by-hand-no-log", "evict pg-3", both()),
    "configuration-loads": ("rejected-switchover-no-log", "switch over to pg-2", both()),
    "no-last-copy": ("retain-then-discard", "discard pg-3", both()),
    "clone-source-sound": (
        "rebuild-from-snapshot",
        "retain-volumes pg-3, discard pg-3",
        both(),
    ),
}


@pytest.mark.parametrize("guard", OF_DATA)
def test_each_guard_of_the_data_stops_what_no_other_does(guard, monkeypatch):
    recording, steps, edit = OF_DATA[guard]
    case = allowed(recording)
    case.actor = ONLOOKER
    edit(case)
    monkeypatch.setattr(table, "PERMISSION", ())
    assert [o.guard for o in case.objections_to(*steps.split(", "), reason="Unexplained").in_the_way] == [
        guard
    ]


def test_whether_a_clone_would_share_the_fault_is_unknown_without_the_backups():
    case = recorded("rebuild-from-snapshot")
    forbid(Subject.BACKUPS)(case)
    assert (commands_of(case.verdict()), "clone-source-sound)" in case.verdict().next_step) == ([], True)


@pytest.mark.parametrize(
    ("error", "line", "is_replaced"),
    [
        (SILENT, None, False),
        (SILENT, "Starting up pg_rewind", False),
        (SILENT, "PostgreSQL process exited with errors: exit status 1", True),
        ("dial unix /controller/run/.s.PGSQL.5432: connect: no such file or directory", None, True),
    ],
)
def test_a_running_pod_is_replaced_only_if_its_manager_or_its_log_rules_out_a_rewind(
    error, line, is_replaced
):
    case = allowed("rewind-unseen").without_logs()
    case.answers["pg-3"] = error
    if line:
        case.logs(manager_line("pg-3", case.ago(200), line))
    assert (case.decision().step is not None) == is_replaced


@pytest.mark.parametrize(
    "lines",
    [
        [],
        ["checkpoint starting: time"],
        ["recovery has paused"],
        ["Hot Standby ist nicht möglich wegen unzureichender Parametereinstellungen"],
    ],
    ids=["no log", "scrolled away", "by hand", "in German"],
)
def test_paused_replay_is_ended_only_on_proof_that_a_limit_paused_it(lines):
    case = allowed("standby-replay-paused")
    case.logs(*(log_line("pg-2", case.ago(1), line) for line in lines))
    assert (case.decision().step, commands_of(case.verdict())) == (None, [])
    assert str(case.paused_by_a_limit("pg-2").decision().step) == "evict pg-2"


def test_a_split_is_not_repaired_at_the_cost_of_a_pause_that_nothing_explains():
    case = allowed("split-1-stalled")
    answer("pg-2", replayPaused=True)(case)
    assert (case.decision().step, commands_of(case.verdict())) == (None, [])


@pytest.mark.parametrize(("edited_ago", "is_taken"), [(10**6, True), (11, False)])
def test_without_the_log_a_supervised_switchover_needs_a_standby_that_started_on_the_present_spec(
    edited_ago, is_taken
):
    case = allowed("supervised-env-change").without_logs().edited_spec(ago=edited_ago)
    assert (case.decision().step is not None) == is_taken


@pytest.mark.parametrize(
    ("load", "objection"),
    [
        ({"memory": Fraction(2**30)}, None),
        ({"memory": Fraction(7 * 2**30)}, "lab lacks memory"),
        ("forbidden", "Whether lab has room for pg-3 is unknown"),
    ],
)
def test_a_pod_that_would_need_more_is_replaced_only_if_a_node_has_room(load, objection):
    case = allowed("env-reverted")
    both(
        spec(resources={"requests": {"memory": "2Gi"}}, primaryUpdateMethod="switchover"),
        objects(Subject.VOLUMES),
    )(case)
    case.extras["node_loads"] = {"lab": load}
    said = [o.message for o in case.decision().in_the_way if o.guard == "replacement-can-start"]
    assert [objection in message for message in said] == ([True] if objection else [])


def test_a_rewind_that_fails_again_and_again_is_no_ground_for_a_discard_while_the_archive_fails():
    case = Case("healthy-1.30")
    unready("pg-3")(case)
    errors = ("pg_rewind: error: could not find previous WAL record at 0/5000028",)
    lines = [
        manager_line("pg-3", case.ago(ago), error, logger="pg_rewind") for ago in (60, 5) for error in errors
    ]
    assert commands_of(case.logs(*lines).verdict()) != []
    assert (
        commands_of(
            case.logs(*lines, manager_line("pg-3", case.ago(5), "Failed restoring WAL file")).verdict()
        )
        == []
    )
