"""Bundles of real Clusters that the campaign once found misjudged."""

import pytest

from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.preflight.predict import predict
from tests.cases import Case, commands_of, manager_line, node
from tests.watched import Watched


def heading(verdict):
    return f"{verdict.state} {verdict.impact} {verdict.reason}"


def test_a_diverged_standby_that_stays_connected_is_not_taken_for_streaming():
    assert heading(Case("campaign/diverged-receiver-idles").verdict()) == "Stalled Degraded StandbyDiverged"


@pytest.mark.parametrize(
    ("state", "impact"),
    [("streaming", "None"), ("catchup", "None"), ("startup", "Degraded"), ("stopping", "Degraded")],
)
def test_a_standby_works_only_while_the_primary_sends_it_wal(state, impact):
    case = Case("healthy-1.30")
    case.link("pg-2").update(state=state)
    assert case.verdict().impact == impact


@pytest.mark.parametrize("moment", ["hba-line-rejected", "hba-line-stops-the-primary"])
def test_an_error_in_pg_hba_is_quoted_with_the_files_name(moment):
    quoted = Case(f"campaign/{moment}").verdict().evidence[0]
    assert "invalid authentication method" in quoted
    assert "pg_hba.conf" in quoted


def test_whoever_has_corrected_the_spec_of_a_crash_loop_is_told_to_wait_for_the_next_start():
    case = Case("campaign/setting-corrected-in-back-off")
    assert "seems to have been corrected" in case.verdict().next_step
    assert commands_of(case.verdict()) == []
    case.spec["postgresql"]["parameters"]["no_such_setting"] = "on"
    assert case.verdict().next_step.startswith("Correct no_such_setting in spec.postgresql.parameters.")


def test_a_pg_hba_line_may_have_been_corrected_only_by_an_edit_since_the_last_start():
    case = Case("campaign/hba-line-stops-the-primary")
    assert "Once it is corrected, the kubelet's next attempt" in case.verdict().next_step
    assert "seems to have been corrected" in case.edited_spec(ago=1).verdict().next_step


def test_a_failed_repair_is_retried_once_the_spec_has_been_corrected_again_and_no_sooner():
    case = Case("campaign/corrected-after-a-failed-repair")
    assert [command.split()[1] for command in commands_of(case.verdict())] == ["retry", "repair"]
    assert case.decision().step is None
    case.spec["resources"]["limits"] = {"memory": "6Mi"}
    assert commands_of(case.verdict()) == []


def test_a_fresh_pod_that_is_outdated_with_no_edit_since_is_no_ground_for_a_retry():
    case = Case("campaign/corrected-after-a-failed-repair")
    case.cluster["metadata"]["generation"] = case.snapshot().record.steps[-1].generation
    assert commands_of(case.verdict()) == []


def test_an_operator_that_backs_off_from_a_refusal_since_lifted_is_made_to_try_again():
    verdict = Case("campaign/quota-lifted-in-back-off").verdict()
    assert "accepts a dry run now" in verdict.message
    assert [command.partition(" -n ")[0] for command in commands_of(verdict)] == ["kubectl cnpg reload pg"]


def test_a_database_that_is_down_gets_its_cure_though_every_repair_slot_is_held():
    verdict = Case("campaign/down-with-no-slot-free").verdict()
    assert verdict.next_step.startswith("All repair slots")
    assert commands_of(verdict)[0].startswith("cnpg-unstick repair pg --allow outage")


def test_outside_the_window_a_repair_by_hand_is_named_but_is_no_command_to_run():
    case = Case.ready_to_repair("env-reverted")
    closed = f"{(case.now.hour + 2) % 24:02}:00-{(case.now.hour + 3) % 24:02}:00"
    verdict = case.annotate({"cnpg-unstick.io/window": closed}).verdict()
    assert "cnpg-unstick repair pg" in verdict.next_step
    assert commands_of(verdict) == []


def refused_token(case, pod, *seconds_ago):
    said = "readiness probe using cached cluster definition due to API server connectivity issue"
    return case.logs(
        *(manager_line(pod, case.ago(ago), said, apiServerErr="Unauthorized") for ago in seconds_ago)
    )


def test_a_switchover_to_a_standby_whose_token_is_refused_says_so_and_removes_nothing():
    verdict = refused_token(Case("campaign/target-has-a-void-token"), "pg-2", 120, 5).verdict()
    assert heading(verdict) == "Stalled Down TokenRefused"
    assert "cannot take over" in verdict.message
    assert commands_of(verdict) == []


@pytest.mark.parametrize(
    ("seconds_ago", "state"), [((50, 5), "Stalled"), ((5,), "Progressing"), ((110, 70), "Healthy")]
)
def test_a_primarys_token_counts_as_refused_once_that_has_lasted_and_while_it_goes_on(seconds_ago, state):
    verdict = refused_token(Case("campaign/primary-has-a-void-token"), "pg-1", *seconds_ago).verdict()
    assert verdict.state == state
    assert commands_of(verdict) == []


def test_a_rollout_is_no_danger_to_a_lone_instance_whose_token_is_refused():
    case = Case("campaign/lone-primary-has-a-void-token")
    assert heading(case.verdict()) == "Healthy None None"
    assert [risk.reason for risk in case.verdict().risks] == ["LoneTokenRefused"]
    assert "no rollout" not in case.verdict().next_step
    assert predict(case.snapshot(), case.verdict(), None, None, live=True).outlook != "WillStall"


def test_an_archiver_that_fails_is_seen_though_its_manager_cannot_write_the_condition():
    case = Case("campaign/archiver-without-a-token")
    assert heading(case.verdict()) == "Stalled Degraded TokenRefused"
    assert heading(case.without_logs().verdict()) == "Stalled Degraded ArchivingFailing"


@pytest.mark.parametrize(
    ("whose", "then"),
    [
        ("standbys", ["kubectl delete pod -l cnpg.io/instanceName=pg-2,cnpg.io/instanceRole=replica"]),
        ("primarys", []),
        ("only", []),
    ],
)
def test_a_pvc_that_was_deleted_under_its_pod_is_a_stall_and_its_volume_is_kept_first(whose, then):
    case = Case(f"campaign/{whose}-pvc-deleted")
    case.objects[Subject.BACKUPS] = []  # only this advice calls for them
    verdict = case.verdict()
    keep, *others = (
        part.partition(" -n ")[0] for line in commands_of(verdict) for part in line.split(" && ")
    )
    assert heading(verdict) == "Stalled None VolumeBeingDeleted"
    assert "Retain" in keep
    assert others == then, verdict.next_step


@pytest.mark.parametrize(("smart_shutdown", "state"), [(5, "Stalled"), (180, "Progressing")])
def test_a_primary_that_outlasts_its_clients_in_shutting_down_waits_for_its_archiver(smart_shutdown, state):
    case = Case("campaign/shutdown-waits-for-archiver")
    case.spec["smartShutdownTimeout"] = smart_shutdown
    verdict = case.verdict()
    assert (verdict.state, verdict.impact, commands_of(verdict)) == (state, "Down", [])
    assert verdict.reason == ("ShutdownStuck" if state == "Stalled" else None)


def test_a_standby_whose_startup_process_is_stopped_does_not_pass_for_one_that_replays():
    assert heading(Case("campaign/replay-stopped").verdict()) == "Stalled Degraded ReplayStuck"


def test_a_silent_pod_that_leaves_many_guards_without_an_answer_is_named_once():
    case = Case("campaign/primarys-pvc-deleted")
    case.answers["pg-2"] = "no answer within 5 s"
    assert case.verdict().next_step.count("There is no /pg/status from pg-2") == 1


@pytest.mark.parametrize(
    ("synchronous", "is_offered"), [(None, True), ({"method": "any", "number": 1}, False)]
)
def test_a_primary_without_its_pvc_is_moved_only_on_the_owners_word_and_if_commits_go_on(
    synchronous, is_offered
):
    case = Case("campaign/primarys-pvc-deleted")
    case.spec["postgresql"]["synchronous"] = synchronous
    assert ("kubectl cnpg promote pg pg-2" in case.verdict().next_step) == is_offered
    assert ("commits would wait" in case.verdict().next_step) != is_offered


def test_a_former_primary_without_its_pvc_is_not_also_told_to_reach_the_network():
    case = Case("campaign/former-primarys-pvc-deleted")
    assert commands_of(case.verdict())[0].count("kubectl delete pod -l cnpg.io/instanceName=pg-1,") == 1
    assert "Discard nothing" not in case.verdict().next_step


def test_a_primary_whose_initdb_has_run_again_is_not_healthy_however_well_it_runs():
    verdict = Case("campaign/initdb-ran-again").verdict()
    assert (verdict.state, verdict.reason, commands_of(verdict)) == ("Stalled", "DataReplaced", [])
    assert Watched("campaign/initdb-ran-again").noticed_by() == "watch"


def test_an_init_container_that_ran_again_and_kept_the_data_is_no_trouble():
    case = Case("campaign/initdb-ran-again")
    case.status["systemID"] = str(int(case.snapshot().primary.created_at.timestamp() + 6) << 32)
    assert case.verdict().state == "Healthy"


def test_the_phase_that_a_dead_node_leaves_behind_does_not_bar_its_cure():
    next_step = Case("campaign/only-node-off-under-a-stale-phase").verdict().next_step
    assert "First copy that volume" in next_step
    assert "kubectl taint node node3" in next_step


def test_a_standby_that_never_finishes_shutting_down_is_a_stall_only_if_commits_wait_for_it():
    case = Case("campaign/standbys-shutdown-holds-commits")
    assert heading(case.verdict()) == "Stalled Down ShutdownStuck"
    del case.spec["postgresql"]["synchronous"]
    assert heading(case.verdict()) == "Progressing Degraded None"


def test_a_phase_that_the_last_pod_left_behind_does_not_bar_the_repair_of_an_outage():
    verdict = Case("campaign/join-blocks-under-a-stale-phase").verdict()
    assert [finding.reason for finding in verdict.findings] == ["JobBlocksPrimary"]
    assert commands_of(verdict)[0].startswith("cnpg-unstick repair pg --allow outage"), verdict.next_step


def forecast(case):
    return predict(case.snapshot(), case.verdict(), None, None, live=False)


def test_a_drain_that_an_only_instance_holds_up_holds_up_no_rollout():
    case = Case("campaign/only-instance-holds-a-drain")
    assert case.verdict().reason == "DrainBlocked"
    case.objects[Subject.NODES].append(node("node1"))  # a live forecast reads the others
    case.objects[Subject.VOLUMES] = []
    assert forecast(case).outlook == "Safe", forecast(case).message


@pytest.mark.parametrize(
    ("seconds_ago", "outlook"), [((90, 5), "Unknown"), ((5,), "Safe"), ((90, 40), "Safe")]
)
def test_no_rollout_is_safe_while_the_primary_gets_no_answer_from_the_api_server(seconds_ago, outlook):
    case, said = (
        Case("campaign/primary-has-a-void-token"),
        "readiness probe using cached cluster definition due to API server connectivity issue",
    )
    case.logs(
        *(
            manager_line("pg-1", case.ago(ago), said, apiServerErr="context deadline exceeded")
            for ago in seconds_ago
        )
    )
    assert (case.verdict().state, forecast(case).outlook) == ("Healthy", outlook)


def test_a_standby_that_answers_us_and_not_the_operator_is_never_healthy():
    case = Case("campaign/standby-unheard-by-the-operator")
    assert heading(case.verdict()) == "Unknown None InstanceUnreachable"
    assert Watched("campaign/standby-unheard-by-the-operator").noticed_by() == "watch"
    case.operator_logs("Cannot extract Pod status", "dial tcp: i/o timeout")
    assert heading(case.verdict()) == "Stalled None InstanceUnreachable"
    assert "no answer from pg-2" in case.verdict().message


@pytest.mark.parametrize(
    ("recording", "pod"),
    [("standbys-shutdown-holds-commits", "pg-2"), ("shutdown-waits-for-archiver", "pg-1")],
)
def test_a_shutdown_that_is_stuck_stays_a_stall_when_the_pod_stops_answering(recording, pod):
    case = Case(f"campaign/{recording}")
    case.answers[pod] = "no answer within 5 s"
    assert heading(case.verdict()) == "Stalled Down ShutdownStuck"
