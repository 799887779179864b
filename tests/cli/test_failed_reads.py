"""No command gives good news on the strength of a read that failed."""

from contextlib import ExitStack
from dataclasses import replace

import pytest

from cnpg_unstick.kube import client, pods
from cnpg_unstick.model.timings import TIMINGS
from tests.cases import Case
from tests.recorded_server import BUSY, HANGS, HANGS_UP, POD_OUT_OF_REACH, RecordedServer, refusal

QUICK = replace(TIMINGS, second_reading_seconds=0)
STATUS = "/pg/status$"
FAILURES = {
    "429": BUSY,
    "401": refusal(401, "Unauthorized"),
    "own 500": refusal(500, "etcdserver: leader changed"),
    "own 503": refusal(503, "the server is shutting down"),
    "403": refusal(403, "forbidden"),
    "out of reach": POD_OUT_OF_REACH,
    "timeout": HANGS,
    "cut": HANGS_UP,
}


@pytest.fixture
def serve(cli, tmp_path):
    def start(recording, failing=()):
        server = stack.enter_context(RecordedServer(Case(recording, "1s"), recording).listening(tmp_path))
        server.failing = dict(failing)
        server.run = lambda *words: cli(*words, "--kubeconfig", server.kubeconfig, timings=QUICK)
        return server

    with ExitStack() as stack:
        yield start


@pytest.mark.parametrize(
    ("recording", "status"),
    [("healthy-1.30", 0), ("supervised-standbys-cut-off", 1), ("standby-wal-gone", 1)],
)
def test_with_every_read_answered_the_commands_tell_the_state(serve, recording, status):
    server = serve(recording)
    assert [server.run(command).status for command in ("status", "explain")] == [status] * 2


@pytest.mark.parametrize("failure", FAILURES)
@pytest.mark.parametrize("recording", ["supervised-standbys-cut-off", "standby-wal-gone"])
def test_without_pg_status_no_command_says_that_a_stalled_cluster_is_fine(
    serve, monkeypatch, recording, failure
):
    monkeypatch.setattr(pods, "_SECONDS", 0.05 if failure == "timeout" else 5)
    server = serve(recording, {f"{STATUS}|portforward$": FAILURES[failure]})
    for words in (["status"], ["explain", server.name], ["repair", server.name, "--yes"]):
        result = server.run(*words)
        assert (result.status, "This is a bug" in result.err) == (3, False), result.words


@pytest.mark.parametrize("failure", ["429", "401", "own 500", "own 503", "cut"])
def test_a_question_that_never_got_to_a_pod_is_not_blamed_on_the_pod(serve, failure):
    server = serve("split-1-stalled", {f"pg-2:8000/proxy{STATUS}|portforward$": FAILURES[failure]})
    [cluster] = server.run("explain", "-ojson").clusters
    assert (cluster["state"], cluster["reason"]) == ("Unknown", None)


@pytest.mark.parametrize("answer", [POD_OUT_OF_REACH, (500, "no database", {})])
def test_a_stall_is_told_though_a_pod_that_is_not_ready_gives_no_status(serve, answer):
    server = serve("standby-wal-gone")
    server.case.make_unready("pg-2")
    server.failing = {f"pg-2:8000/proxy{STATUS}": answer}
    assert server.run("explain").status == 1


@pytest.mark.parametrize(("refusals", "status"), [(2, 0), (3, 3)])
@pytest.mark.parametrize("path", [f"pg-1:8000/proxy{STATUS}", "pg-1/log$"])
def test_a_short_retry_after_is_sat_out_twice(serve, monkeypatch, path, refusals, status):
    waits = []
    monkeypatch.setattr(client.random, "uniform", lambda *_: waits.append(1) or 0)
    server = serve("healthy-1.30", {path: [(429, "busy", {"Retry-After": "1"})] * refusals})
    assert (server.run("explain").status, len(waits)) == (status, 2)


def test_a_long_retry_after_is_not_cut_short(serve):
    server = serve("healthy-1.30", {STATUS: BUSY})
    assert "Too many requests" in server.run("status").words
    assert sum(path.endswith("/pg/status") for path in server.requests) == 1


def test_a_token_that_expires_after_the_lists_gives_no_pass_and_no_bundle(serve, tmp_path):
    server = serve("standby-wal-gone", {"(?<!/clusters)(?<!/pods)$": FAILURES["401"]})
    assert server.run("status").status == 3
    result = server.run("explain", "--save", tmp_path / "bundle")
    assert (result.status, (tmp_path / "bundle").exists()) == (3, False)
    assert ("Log in again" in result.words, "Saved" in result.words) == (True, False)


@pytest.mark.parametrize("failure", ["401", "own 500"])
@pytest.mark.parametrize(
    ("recording", "path"),
    [
        ("resize-refused", "persistentvolumeclaims$"),
        ("drain-blocked", "nodes$"),
        ("objectstore-missing", "objectstores"),
        ("healthy-1.30", "deployments$"),
    ],
)
def test_a_list_that_fails_gives_no_pass(serve, recording, path, failure):
    server = serve(recording, {path: FAILURES[failure]})
    assert [server.run(command).status for command in ("status", "explain")] == [3, 3]


@pytest.mark.parametrize("failure", ["429", "401", "own 500", "cut"])
def test_a_log_that_fails_gives_no_pass(serve, failure):
    server = serve("parameter-rejected")
    assert server.run("explain").status == 1
    server.failing = {"/log$": FAILURES[failure]}
    assert server.run("explain").status == 3


def test_beside_a_log_that_fails_the_others_still_count(serve):
    server = serve("standby-wal-gone", {"pg-1/log$": refusal(500, "dial tcp 10.0.0.1:10250: i/o timeout")})
    [cluster] = server.run("explain", "-ojson").clusters
    assert (cluster["state"], cluster["reason"]) == ("Stalled", "StandbyWalRemoved")
