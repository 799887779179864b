"""What the commands say of the operator itself, from a live cluster."""

from contextlib import ExitStack
from dataclasses import replace

import pytest

from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.model.timings import TIMINGS
from tests.cases import recorded
from tests.recorded_server import RecordedServer, refusal

QUICK = replace(TIMINGS, second_reading_seconds=0)
LOOPING, OPERATOR_PODS = "operator-upgrade-lacks-rbac", "/namespaces/cnpg-system/pods$"


@pytest.fixture
def serve(cli, tmp_path):
    def start(recording):
        server = stack.enter_context(RecordedServer(recorded(recording), recording).listening(tmp_path))
        server.run = lambda *words: cli(*words, "--kubeconfig", server.kubeconfig, timings=QUICK)
        pods = [body for body in server.case.objects[Subject.OPERATOR] if body["kind"] == "Pod"]
        server.failing = {OPERATOR_PODS: (200, {"items": [pod | {"lastWords": {}} for pod in pods]}, {})}
        return server

    with ExitStack() as stack:
        yield start


@pytest.mark.parametrize(
    "command", ["status", "explain pg", "repair pg --yes", "retry pg", "preflight", "doctor"]
)
@pytest.mark.parametrize(("recording", "is_unknown"), [("next-healthy", True), ("healthy-1.30", False)])
def test_every_command_names_a_release_that_it_does_not_know(serve, command, recording, is_unknown):
    words = serve(recording).run(*command.split()).words
    assert ("CloudNativePG 1.31.0 is not known" in words, "is not known" in words) == (is_unknown, is_unknown)


def test_json_names_it_too(serve):
    assert serve("next-healthy").run("status", "-o", "json").clusters[0]["unknownRelease"] == "1.31.0"


@pytest.mark.parametrize("command", ["status", "doctor"])
def test_the_right_that_the_operator_lacks_is_named_once_from_one_read_of_its_log(serve, command):
    server = serve(LOOPING)
    assert server.run(command).words.count("list endpointslices.discovery.k8s.io") == 1
    assert sum("cnpg-system" in path and path.endswith("/log") for path in server.requests) == 1


@pytest.mark.parametrize("unreadable", [OPERATOR_PODS, "cnpg-system/pods/.*/log$"])
def test_without_the_right_to_its_pods_or_its_log_the_operator_is_still_not_running(serve, unreadable):
    server = serve(LOOPING)
    server.failing[unreadable] = refusal(403, "forbidden")
    result = server.run("explain", "pg")
    assert (result.status != 0, "The operator is not running" in result.words) == (True, True)


def test_an_operator_that_is_sound_costs_no_request_for_its_pods(serve):
    server = serve("healthy-1.30")
    server.run("status")
    assert not any(path.endswith("cnpg-system/pods") for path in server.requests)
