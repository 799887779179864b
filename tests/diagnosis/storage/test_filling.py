"""A volume that fills is a risk while there is time, and once it is full the verdict says why."""

import asyncio
import json
import shutil

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from click.testing import CliRunner

from cnpg_unstick.cli.main import cli
from cnpg_unstick.kube.api import ApiError
from cnpg_unstick.kube.pods import Pods
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.route import Route
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.sources.usage import usage_in
from tests.cases import Case, all_recordings, commands_of, folder_of, gist, recorded, words_of
from tests.edits import answer, spec
from tests.recorded_server import POD_OUT_OF_REACH, RecordedServer

MI = 2**20
SOUND = "logical-slot-inactive"  # once it has no slot. Its PVCs have 1Gi
FILLING = {"SlotHoldsWal", "StandbySlotHoldsWal", "ArchiveBacklog", "VolumeNearlyFull"}


def metrics(data=30, wal=80, **logical_slots):
    lines = [
        f'cnpg_collector_pg_wal{{value="size"}} {wal * MI:e}',
        'cnpg_collector_pg_wal{value="slots_max"} NaN',
        f'cnpg_pg_database_size_bytes{{datname="patients"}} {data * MI}',
        'cnpg_own_query{email="ann@example.com"} 1',
    ]
    for name, held in logical_slots.items():
        labels = f'{{database="patients",slot_name="{name}",slot_type="logical"}}'
        lines += [
            f"cnpg_pg_replication_slots_active{labels} 0",
            f"cnpg_pg_replication_slots_pg_wal_lsn_diff{labels} {held * MI}",
        ]
    return "\n".join(lines) + "\n"


def sound(primary=None, standby=None):
    case = recorded(SOUND)
    case.answers["pg-1"]["replicationSlotsInfo"].pop()
    case.objects[Subject.METRICS] = [
        usage_in("pg-1", primary or metrics()),
        usage_in("pg-2", standby or metrics()),
    ]
    return case


def with_slot(case, held, name="cdc", pod="pg-1", **fields):
    slot = {"slotName": name, "slotType": "logical", "restartLsn": "1/0", **fields}
    answer(pod, currentLsn=f"1/{held * MI:X}", replicationSlotsInfo=[slot])(case)
    return case


def storage_of(case):
    verdict = case.verdict()
    risks = [f"{risk.reason} {risk.subject.name}" for risk in verdict.risks if risk.reason in FILLING]
    return verdict.checks["storage"].result, risks


@pytest.mark.parametrize(
    ("recording", "slot"),
    [("disk-nearly-full-inactive-slot", "forgotten"), ("logical-slot-inactive", "debezium")],
)
def test_a_slot_that_nobody_reads_is_a_risk_and_only_the_owner_drops_it(recording, slot):
    case = Case(recording, "5m").without_logs()
    assert (gist(case.verdict()), storage_of(case)) == ("Healthy None None", ("fail", ["SlotHoldsWal pg-1"]))
    assert f"pg_drop_replication_slot('\"'\"'{slot}" in case.verdict().next_step
    assert commands_of(case.verdict()) == []


def test_no_other_recording_that_works_has_such_a_risk():
    cases = {name: recorded(name) for name in all_recordings() if "healthy" in name or "working" in name}
    assert [name for name, case in cases.items() if storage_of(case)[1]] == []


def test_it_passes_only_on_the_sizes_of_every_instance():
    case = sound()
    assert storage_of(case) == ("pass", [])
    case.objects[Subject.METRICS].pop()
    assert (storage_of(case), case.verdict().state) == (("unknown", []), "Healthy")


def test_it_does_not_pass_while_writes_fail_for_want_of_room():
    case = recorded("disk-full-table-data")
    case.objects[Subject.METRICS] = [usage_in(pod, metrics()) for pod in case.answers]
    assert storage_of(case) == ("fail", [])


def measured_without_logs(data):
    """Its PVCs have 700Mi."""
    case = recorded("disk-full-table-data").without_logs()
    case.objects[Subject.METRICS] = [usage_in(pod, metrics(data=data)) for pod in case.answers]
    return case


@pytest.mark.parametrize(("data", "state"), [(530, "Healthy"), (600, "Unknown")])
def test_a_primary_that_may_be_full_is_not_healthy_without_its_log(data, state):
    verdict = measured_without_logs(data).verdict()
    assert (verdict.state, [risk.reason for risk in verdict.risks]) == (state, ["VolumeNearlyFull"])
    assert ("cnpg-unstick explain pg" in verdict.next_step) == (state == "Unknown")


def test_a_volume_that_was_nearly_full_is_not_healthy_because_its_metrics_fail():
    case = measured_without_logs(600)
    case.forbid(Subject.METRICS)
    case.status["conditions"].append(
        {
            "type": "cnpg-unstick.io/AtRisk",
            "status": "True",
            "reason": "VolumeNearlyFull",
            "lastTransitionTime": case.ago(600),
        }
    )
    assert case.verdict().state == "Unknown"


def test_files_that_show_neither_the_log_nor_the_sizes_of_a_full_primary_are_not_healthy(tmp_path):
    shutil.copytree(
        folder_of("disk-full-table-data"), tmp_path / "files", ignore=shutil.ignore_patterns("*.log")
    )
    assert explained("-f", tmp_path / "files")[0] == "Unknown"


def test_without_the_default_queries_it_says_why_it_cannot_tell():
    check = sound(standby='cnpg_collector_pg_wal{value="size"} 1\n').verdict().checks["storage"]
    assert (check.result, "default queries" in check.message) == ("unknown", True)


@pytest.mark.parametrize(
    "slot",
    [
        {"held": 40},
        {"held": 300, "active": True},
        {"held": 200, "safeWalSize": 56 * MI},
        {"held": 900, "walStatus": "lost"},
        {"held": 900, "name": "x'); DROP TABLE t; --"},
    ],
)
def test_a_slot_that_is_small_read_bounded_or_no_slot_at_all_is_no_risk(slot):
    assert storage_of(with_slot(sound(), **slot)) == ("pass", [])


@pytest.mark.parametrize("slot", [{"active": True}, {"name": "_cnpg_pg_2", "slotType": "physical"}])
def test_a_slot_that_has_a_reader_or_a_standby_is_never_offered_for_dropping(slot):
    case = with_slot(sound(), 700, **slot)
    assert storage_of(case) == ("fail", ["SlotHoldsWal pg-1"])
    assert "pg_drop" not in case.verdict().next_step


def test_a_slot_left_on_a_former_primary_is_dropped_there():
    case = with_slot(sound(standby=metrics(cdc=400)), 1, active=True)
    assert storage_of(case) == ("fail", ["StandbySlotHoldsWal pg-2"])
    assert "kubectl exec pg-2" in case.verdict().next_step


def test_a_standbys_copy_of_a_slot_is_no_risk_of_its_own():
    case = with_slot(sound(standby=metrics(cdc=400)), 400)
    assert storage_of(case) == ("fail", ["SlotHoldsWal pg-1"])


def test_wal_that_piles_up_behind_an_archiver_that_works_is_a_risk():
    case = recorded("backups-working")
    primary = case.status["currentPrimary"]
    answer(primary, readyWalFiles=30, lastArchivedWALTime=case.ago(1))(case)
    assert (case.verdict().state, storage_of(case)) == ("Healthy", ("fail", [f"ArchiveBacklog {primary}"]))


def test_data_that_nearly_fills_its_volumes_is_one_risk():
    case = sound(metrics(data=850), metrics(data=850))
    assert (case.verdict().state, storage_of(case)) == ("Healthy", ("fail", ["VolumeNearlyFull pg-1"]))
    assert "PVC pg-2 holds 850Mi of data and 80Mi of WAL in 1Gi." in case.verdict().risks[0].evidence


def test_a_pvc_counts_by_its_own_size():
    case = sound(metrics(data=850))
    case.find(Subject.PVCS, "pg-1")["status"]["capacity"]["storage"] = "5Gi"
    assert storage_of(case) == ("pass", [])


def test_wal_on_a_volume_of_its_own_is_held_against_that():
    case = sound(metrics(data=700, wal=300))
    spec(walStorage={"size": "2Gi"})(case)
    assert storage_of(case) == ("pass", [])


def test_storage_that_does_not_keep_to_its_size_is_no_standing_risk():
    assert storage_of(sound(metrics(data=5000))) == ("unknown", [])


@pytest.mark.parametrize(
    ("recording", "words"),
    [
        ("disk-full-inactive-slot", "If a slot holds the WAL, the volume fills again"),
        ("disk-full-standby-primary-gone", "cannot be seen while the primary is down"),
        ("disk-full-standby", "Probably why: the data"),
    ],
)
def test_a_full_disk_says_why_it_filled_or_that_it_cannot_tell(recording, words):
    assert words in words_of(recorded(recording).verdict())
    assert words in words_of(recorded(recording).without_logs().verdict())


def test_a_full_standby_is_blamed_on_a_slot_of_the_primary_but_not_on_its_own():
    case = with_slot(recorded("disk-full-standby"), 400, "forgotten", "pg-2")
    assert "Probably why: The logical slot forgotten holds 400Mi" in words_of(case.verdict())
    with_slot(case, 400, "_cnpg_pg_1", "pg-2", slotType="physical")
    assert "Probably why: the data" in words_of(case.verdict())


def test_a_disk_is_full_during_the_first_attempts_to_start_again_too():
    case = recorded("disk-full-standby")
    case.pod("pg-1")["status"]["containerStatuses"][0].update(
        restartCount=1,
        state={"running": {"startedAt": case.ago(2)}},
        lastState={"terminated": {"exitCode": 4}},
    )
    assert gist(case.verdict()) == "Stalled Degraded DiskFull"


def test_the_data_is_not_blamed_where_the_sizes_show_little_of_it():
    case = recorded("disk-full-standby")
    case.objects[Subject.METRICS] = [usage_in("pg-2", metrics(data=20))]
    assert "Probably why: temporary or other files" in words_of(case.verdict())


def test_a_full_disk_is_blamed_on_an_archiver_that_is_only_slow():
    case = recorded("disk-full-table-data")
    answer("pg-2", readyWalFiles=30, lastArchivedWALTime=case.ago(1))(case)
    assert "Probably why: 480Mi of WAL wait for the archiver" in words_of(case.verdict())


def test_a_running_primarys_size_is_to_be_raised_only_where_that_would_grow_its_pvc():
    case = recorded("disk-full-table-data")
    case.spec["storage"]["resizeInUseVolumes"] = False
    assert "set resizeInUseVolumes: true" in case.verdict().next_step
    case.find(Subject.PVCS, "pg-2")["spec"]["resources"]["requests"]["storage"] = "2Gi"
    assert "Raise" not in case.verdict().next_step
    assert "PVC pg-2 is being grown" in case.verdict().next_step


def test_no_step_waits_for_the_metrics():
    case = Case.ready_to_repair("supervised-env-change", "supervised")
    assert case.decision().permitted
    assert not any(Subject.METRICS in needs for needs in case.decision().needs)


def explained(*words):
    output = CliRunner().invoke(cli, ["explain", *map(str, words), "-ojson"]).stdout
    [cluster] = json.loads(output)["clusters"]
    return cluster["state"], next(check for check in cluster["checks"] if check["name"] == "storage")


def test_a_bundle_keeps_the_sizes_and_nothing_else_of_the_metrics(tmp_path):
    server = RecordedServer(sound(), SOUND)
    server.metrics = {"pg-1": metrics(data=850), "pg-2": metrics(cdc=1)}
    with server.listening(tmp_path):
        live = explained("pg", "--kubeconfig", server.kubeconfig, "--save", tmp_path / "bundle")
    assert (live[1]["result"], explained("-f", tmp_path / "bundle")) == ("fail", live)
    saved = "".join(file.read_text() for file in (tmp_path / "bundle").iterdir())
    assert "patients" not in saved
    assert "ann@" not in saved


def test_a_metrics_port_out_of_reach_changes_no_state(tmp_path):
    server = RecordedServer(sound(), SOUND)
    server.failing["/metrics"] = POD_OUT_OF_REACH
    with server.listening(tmp_path):
        state, check = explained("pg", "--kubeconfig", server.kubeconfig)
    assert (state, check["result"], "port 9187" in check["message"]) == ("Healthy", "unknown", True)


def test_an_error_of_the_metrics_port_is_not_quoted():
    async def refuse(_):
        return web.Response(status=500, text="collected metric was collected before: ann@example.com")

    async def ask():
        app = web.Application()
        app.router.add_get("/metrics", refuse)
        async with TestServer(app, host="127.0.0.1") as server:
            pods = Pods(None, Route.DIRECT, metrics_port=server.port)
            await pods.metrics("shop", Instance(name="pg-1", address="127.0.0.1"))

    with pytest.raises(ApiError) as raised:
        asyncio.run(ask())
    assert raised.value.message == "HTTP 500"
