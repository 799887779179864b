"""What spares a quiet Cluster its full reading judges by the same checks as that reading would."""

import json
from dataclasses import replace

import pytest

from cnpg_unstick.controller.health_poller import HealthPoller
from cnpg_unstick.diagnosis.checks import checks_of
from cnpg_unstick.diagnosis.quiet import failing_as_risks
from cnpg_unstick.model.check import CheckName, failed
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.sources import health_poll
from cnpg_unstick.sources.summary import AT_RISK, summarize_cluster
from tests.cases import Case, all_recordings
from tests.edits import answer
from tests.recorded_controller import Controller
from tests.recorded_server import RecordedServer, refusal
from tests.watched import Watched

# Its primary has written nothing since, so only the standby's own answer shows it.
PAUSED_WITH_NOTHING_TO_REPLAY = "pause-by-hand-no-log"


def calls_for_a_reading(watched):
    if watched.noticed_by() or watched.lists().signs:
        return True
    member, case = watched.cache.member(watched.key), watched.case
    is_at_work = member.is_quiet(case.snapshot().operator, case.now)
    return not is_at_work or bool(failing_as_risks(watched.ask().checks))


@pytest.mark.parametrize("recording", all_recordings())
def test_a_reading_is_called_for_by_every_failing_check_and_finding_that_needs_no_log(recording):
    watched = Watched(recording, Case.without_logs)
    verdict = watched.case.verdict()
    if verdict.findings or any(check.fails for check in verdict.checks.values()):
        assert calls_for_a_reading(watched) == (recording != PAUSED_WITH_NOTHING_TO_REPLAY)


def test_a_pause_with_nothing_to_replay_is_noticed_after_the_next_write():
    watched = Watched(PAUSED_WITH_NOTHING_TO_REPLAY, answer("pg-1", currentLsn="0/7007000"))
    assert watched.ask(watched.ask()).is_suspect


@pytest.mark.parametrize("recording", ["healthy", "healthy-1.30", "next-healthy", "backups-working"])
def test_a_sound_cluster_is_spared_and_gets_the_results_of_a_full_reading(recording):
    watched = Watched(recording)
    full, polled = watched.case.verdict().checks, watched.ask().checks
    assert not calls_for_a_reading(watched)
    assert [n for n in full if n.decides_state and full[n].result is not polled[n].result] == []


@pytest.mark.parametrize("recording", all_recordings())
def test_no_check_reads_a_part_of_the_cluster_that_the_summary_drops(recording):
    case = Case(recording)
    snapshot = case.snapshot()
    assert checks_of(replace(snapshot, cluster=summarize_cluster(case.cluster).model)) == checks_of(snapshot)


@pytest.mark.parametrize("recording", ["parameter-rejected", "replica-streaming-source-broken"])
def test_a_doubtful_setting_and_a_lost_source_call_for_a_reading(recording):
    assert Watched(recording).noticed_by()


@pytest.fixture
def server(tmp_path):
    with RecordedServer(Case("healthy-1.30"), "healthy-1.30").listening(tmp_path) as server:
        yield server


def failing(name):
    return lambda snapshot: {**checks_of(snapshot), name: failed("It fails.")}


@pytest.mark.parametrize(
    ("name", "readings"), [(CheckName.CERTIFICATES, [1, 0, 0, 1, 0]), (CheckName.ARCHIVING, [1, 1, 1, 0, 0])]
)
def test_a_check_that_fails_as_a_risk_costs_a_reading_only_as_it_changes(server, monkeypatch, name, readings):
    controller = Controller(server)
    poller, made = HealthPoller(controller.reconciler, controller.reader), []
    for judge in [failing(name)] * 3 + [checks_of] * 2:
        monkeypatch.setattr(health_poll, "checks_of", judge)
        controller.run(poller._ask(controller.key))
        made.append(len(controller.requeues))
    assert made == readings


def status_of(cli, server):
    """Its verdict, and whether it was read in full."""
    [cluster] = json.loads(cli("status", "-A", "-ojson", "--kubeconfig", server.kubeconfig).out)["clusters"]
    return cluster, any(path.endswith(f"/clusters/{server.name}") for path in server.requests)


def test_status_gives_a_quiet_cluster_its_checks_without_reading_it(cli, server):
    cluster, was_read = status_of(cli, server)
    results = {check["name"]: check["result"] for check in cluster["checks"]}
    assert (cluster["state"], was_read) == ("Healthy", False)
    expected = {"writable": "pass", "replicating": "pass", "archiving": "skipped", "reconciling": "pass"}
    assert results.items() >= expected.items()


def test_status_reads_a_cluster_that_is_reported_to_be_at_risk(cli, server):
    server.case.status["conditions"].append({"type": AT_RISK, "status": "True", "reason": "Any"})
    assert status_of(cli, server)[1]


def test_status_does_not_pass_a_cluster_whose_operator_it_may_not_see(cli, server):
    server.case.forbid(Subject.OPERATOR)
    server.failing = {"deployments": refusal(403)}
    cluster, was_read = status_of(cli, server)
    assert (cluster["state"], "Cannot see the operator" in cluster["message"], was_read) == (
        "Unknown",
        True,
        False,
    )
