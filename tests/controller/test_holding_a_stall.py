"""The controller takes nothing back because a read failed."""

from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import pytest

from cnpg_unstick.controller import conditions
from cnpg_unstick.controller.health_poller import HealthPoller
from cnpg_unstick.controller.pollers import Pollers
from cnpg_unstick.kube import pods
from cnpg_unstick.model.cluster import Condition
from cnpg_unstick.model.verdict import Impact, State, Verdict
from cnpg_unstick.sources.summary import STALLED, summarize_cluster
from tests.cases import Case
from tests.recorded_controller import Controller
from tests.recorded_server import BUSY, HANGS, POD_OUT_OF_REACH, RecordedServer, refusal

STATUS = "/pg/status$"


@pytest.fixture
def start(tmp_path):
    def start(recording, **options):
        server = stack.enter_context(RecordedServer(Case(recording), recording).listening(tmp_path))
        return Controller(server, **options)

    with ExitStack() as stack:
        yield start


def stalled(controller):
    controller.look(4)
    condition, state, reason = controller.says
    assert (condition, state) == (("True", reason), "Stalled")
    return controller.says


@pytest.mark.parametrize(
    ("recording", "path", "failure"),
    [
        ("standby-ready-not-streaming", STATUS, BUSY),
        ("supervised-standbys-cut-off", STATUS, BUSY),
        ("supervised-standbys-cut-off", STATUS, POD_OUT_OF_REACH),
        ("standby-ready-not-streaming", STATUS, HANGS),
        ("standby-ready-not-streaming", STATUS, refusal(403)),
        ("standby-ready-not-streaming", STATUS, (500, "too many clients already", {})),
        ("standby-ready-not-streaming", "", refusal(401)),
        ("resize-refused", "persistentvolumeclaims$", refusal(403)),
        ("drain-blocked", "nodes$", refusal(403)),
        ("drain-blocked", "poddisruptionbudgets$", refusal(403)),
        ("drain-blocked", "nodes$", refusal(500)),
    ],
)
def test_a_stall_stands_while_what_showed_it_cannot_be_read_and_through_a_restart(
    start, monkeypatch, recording, path, failure
):
    controller = start(recording)
    told = stalled(controller)
    with monkeypatch.context() as patch:
        patch.setattr(pods, "_SECONDS", 0.05 if failure == HANGS else 5)
        controller.server.failing = {path: failure}
        assert controller.look(5) == {told}
        controller.restart()
        assert (controller.look(), bool(controller.requeues)) == ({told}, True)
    controller.server.failing = {}
    assert controller.look() == {told}


@pytest.mark.parametrize("failure", [POD_OUT_OF_REACH, BUSY])
def test_without_conditions_a_stall_stands_too_and_its_clock_runs_on(start, failure):
    controller = start("standby-ready-not-streaming", conditions=False)
    told = stalled(controller)
    controller.server.failing = {STATUS: failure}
    assert controller.look(5) == {told}
    controller.server.failing = {}
    assert controller.look() == {told}


@pytest.mark.parametrize("failure", [refusal(500, "dial tcp: i/o timeout"), refusal(403), refusal(401)])
def test_a_stall_that_only_a_log_shows_stands_while_the_log_cannot_be_read(start, failure):
    controller = start("parameter-rejected", conditions=False)
    controller.reconciler._expect_a_reload(controller.key)
    told = stalled(controller)
    controller.server.failing = {"/log$": failure}
    assert controller.look(5) == {told}
    controller.server.failing = {}
    assert controller.look() == {told}


def test_a_stall_that_ended_unseen_is_resolved_once_that_can_be_read(start):
    controller = start("healthy-1.30")
    controller.server.case.reported("StandbyNotStreaming", ago=600)
    controller.restart()
    controller.server.failing = {STATUS: POD_OUT_OF_REACH}
    assert controller.look() == {(("True", "StandbyNotStreaming"), "Stalled", "StandbyNotStreaming")}
    controller.server.failing = {}
    assert controller.look() == {(("False", "Resolved"), "Healthy", "")}


def test_a_cluster_that_cannot_be_read_is_unknown_and_is_left_alone_for_as_long_as_asked(start):
    controller = start("healthy-1.30")
    controller.server.failing = {STATUS: BUSY}
    assert (controller.look(), min(controller.requeues) >= 30) == ({(None, "Unknown", "")}, True)


def test_a_cluster_whose_pods_were_never_listed_is_not_called_healthy(start):
    controller = start("healthy-1.30")
    reconciler = controller.reconciler
    assert [metrics.state for _, metrics in reconciler.summaries()] == ["Healthy"]
    reconciler.cache = type(reconciler.cache)(lambda _: None)
    reconciler.cache.see_cluster(controller.key, summarize_cluster(controller.server.case.cluster))
    assert not list(reconciler.summaries())


def test_the_health_poller_asks_for_a_reading_as_soon_as_an_unknown_cluster_answers(start):
    controller = start("standby-ready-not-streaming")
    poller = HealthPoller(controller.reconciler, controller.reader)
    controller.server.failing = {STATUS: BUSY}
    controller.run(poller._ask(controller.key))
    assert controller.requeues == [30]
    controller.look()
    controller.run(poller._ask(controller.key))
    assert controller.requeues == []
    controller.server.failing = {}
    controller.run(poller._ask(controller.key))
    assert controller.requeues == [0]


@pytest.mark.parametrize(("pods_available", "afterwards"), [(1, {}), (0, {"cnpg-system": False})])
def test_an_operator_that_cannot_be_read_stays_down_but_not_up(start, pods_available, afterwards):
    controller = start("healthy-1.30")
    controller.server.case.deployment["status"]["availableReplicas"] = pods_available
    pollers = Pollers(controller.reconciler, controller.reader, (), 3)
    for failing, expected in (({}, {"cnpg-system": bool(pods_available)}), ({"": refusal(500)}, afterwards)):
        controller.server.failing = failing
        controller.run(pollers._attempt("the operator", pollers._check_operator))
        assert pollers.operators_up == expected


@pytest.mark.parametrize(("state", "impact"), [(State.PROGRESSING, Impact.DOWN), (State.UNKNOWN, None)])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (Condition("True", "DiskFull", "Next: old advice"), ("True", "DiskFull")),
        (Condition("False", "SupervisedSwitchover"), ("False", "SupervisedSwitchover")),
        (None, ("Unknown", "CannotTell")),
    ],
)
def test_resolved_is_not_written_while_it_is_down_or_unknown(state, impact, before, after):
    verdict = Verdict(namespace="shop", name="pg", state=state, impact=impact, message="")
    current = {STALLED: before} if before else {}
    held = conditions.wanted(verdict, current, datetime.now(UTC), saw_repair=True)[STALLED]
    assert ((held.status, held.reason), "old advice" in held.message) == (after, False)


def test_an_outage_goes_first_when_it_begins_and_when_it_becomes_a_stall_and_at_no_other_time(start):
    controller = start("healthy-1.30")
    case, goes_first = controller.server.case, []
    case.annotate({"cnpg-unstick.io/stall-after": "70s"}).make_unready("pg-1", since=0)
    controller.restart()
    for _ in range(7):
        case.now += timedelta(seconds=20)
        goes_first.append(controller.reconciler.queue._goes_first(controller.key))
        case.now -= timedelta(seconds=20)
        controller.look()
    assert (goes_first[:4], goes_first[-2:]) == ([True, False, False, True], [False, False])
    assert controller.says[0][0] == "True"
