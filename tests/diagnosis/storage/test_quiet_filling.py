"""The controller sees a volume fill on a Cluster that sends no event, and asks nothing more of one at rest."""

from dataclasses import replace

import pytest

from cnpg_unstick.controller.health_poller import HealthPoller
from tests.cases import recorded
from tests.diagnosis.storage.test_filling import SOUND, metrics, sound
from tests.recorded_controller import Controller
from tests.recorded_server import POD_OUT_OF_REACH, RecordedServer


@pytest.fixture
def controller(tmp_path):
    with RecordedServer(sound(), SOUND).listening(tmp_path) as server:
        yield Controller(server)


def write_up_to(controller, lsn):
    controller.server.case.answers["pg-1"]["currentLsn"] = lsn
    controller.server.case.link("pg-2")["replayLsn"] = lsn
    controller.server.case.answers["pg-1"]["replicationSlotsInfo"][0]["restartLsn"] = lsn


def readings_after(controller, *positions):
    poller, made = HealthPoller(controller.reconciler, controller.reader), []
    for lsn in positions:
        write_up_to(controller, lsn)
        controller.run(poller._ask(controller.key))
        made.append(len(controller.requeues))
    return made


def risks_of(controller):
    controller.look()
    return [risk.reason for risk in controller.reconciler.risks_of(controller.key) if "Volume" in risk.reason]


def test_a_slot_that_piles_up_wal_calls_for_one_reading(controller):
    controller.server.case.answers = recorded(SOUND).answers
    assert readings_after(controller, "0/2D007DC0", "0/2D007DC0") == [1, 0]


def test_sizes_are_read_after_a_tenth_of_the_volume_is_written_and_not_at_every_round(controller):
    assert readings_after(controller, "1/0", "1/1000", "1/8000000", "1/18000000") == [0, 0, 1, 0]


def measures_of(controller):
    return sum(path.endswith("/metrics") for path in controller.server.requests)


@pytest.mark.parametrize(("data", "readings"), [(30, [0, 0, 0]), (850, [1, 0, 0])])
def test_a_cluster_at_rest_is_measured_once_and_read_if_it_is_nearly_full(controller, data, readings):
    controller.server.metrics = {"pg-1": metrics(data=data)}
    assert readings_after(controller, "1/0", "1/0", "1/1000") == readings
    assert measures_of(controller) == 1


@pytest.mark.parametrize(("data", "measures"), [(30, 1), (750, 3)])
def test_the_fuller_a_volume_the_less_wal_it_takes_to_be_measured_again(controller, data, measures):
    controller.server.metrics = {"pg-1": metrics(data=data)}
    readings_after(controller, "1/0", "1/2000000", "1/4000000")
    assert measures_of(controller) == measures


@pytest.mark.parametrize(("round_seconds", "measures"), [(0.05, 3), (0.001, 1)])
def test_measures_are_few_where_the_round_itself_takes_all_the_calls_allowed(
    controller, round_seconds, measures
):
    controller.server.metrics = {"pg-1": metrics(data=750)}
    controller.reader.timings = replace(
        controller.reader.timings, health_poll_seconds=round_seconds, least_health_poll_gap_seconds=0.01
    )
    poller = HealthPoller(controller.reconciler, controller.reader)
    for lsn in ("1/0", "1/2000000", "1/4000000"):
        write_up_to(controller, lsn)
        controller.run(poller._poll_fleet(controller.reconciler.cache.members()))
    assert measures_of(controller) == measures


def test_a_burst_of_writes_is_measured_once_more_since_the_metrics_may_be_older(controller):
    controller.server.metrics = {"pg-1": metrics(data=750)}
    readings_after(controller, "1/0", "1/4000000", "1/4000000", "1/4000000", "1/4000000")
    assert measures_of(controller) == 3


def test_a_metrics_port_out_of_reach_is_not_tried_at_every_round(controller):
    controller.server.failing = {"/metrics": POD_OUT_OF_REACH}
    assert readings_after(controller, "1/0") == [0]
    for_one_round = measures_of(controller)
    assert readings_after(controller, "1/0", "1/1000", "1/2000") == [0, 0, 0]
    assert measures_of(controller) == 2 * for_one_round


def test_a_nearly_full_volume_stays_a_risk_until_its_size_is_seen_again(controller):
    server = controller.server
    server.metrics = dict.fromkeys(("pg-1", "pg-2"), metrics(data=850))
    assert risks_of(controller) == ["VolumeNearlyFull"]
    server.metrics, server.failing = dict.fromkeys(server.metrics, metrics()), {"/metrics": POD_OUT_OF_REACH}
    assert risks_of(controller) == ["VolumeNearlyFull"]
    server.failing = {}
    assert risks_of(controller) == []
