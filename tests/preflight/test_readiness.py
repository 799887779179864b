"""`preflight` without `--to`: would a rollout finish, and what would clients see?"""

import json

import pytest
import yaml

from cnpg_unstick.model.needs import TryReplacement
from cnpg_unstick.model.related import Admission
from cnpg_unstick.model.shell import PLAIN_SHELL
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.preflight.predict import needs_of_prediction, predict
from cnpg_unstick.preflight.readiness import QUESTIONS
from cnpg_unstick.repair.actor import ONLOOKER
from tests.cases import Case, every_recording, folder_of, node
from tests.edits import annotate, answer, both, claim, forbid, objects, silence, spec
from tests.project.test_docs import names, rows, section

SWITCHING = spec(primaryUpdateMethod="switchover")
REQUIRED = {"method": "any", "number": 1}


def live(*edits, recording="healthy-1.30"):
    """With all that the command reads from a live cluster."""
    case = Case.ready_to_repair(recording)
    case.extras["admission"], case.actor = {"pg-3": Admission(True)}, ONLOOKER
    for edit in edits:
        edit(case)
    return predict(case.snapshot(), case.verdict(), None, None, live=True)


def dry_run(accepted, message):
    return lambda case: case.extras.update(admission={"pg-3": Admission(accepted, message)})


def words(prediction):
    return " ".join((prediction.message, *prediction.notes))


@pytest.fixture
def of_manifest(cli):
    def run(annotations=None, **fields):
        metadata = {"name": "pg", "annotations": annotations or {}}
        body = {"apiVersion": "postgresql.cnpg.io/v1", "kind": "Cluster", "metadata": metadata}
        text = yaml.safe_dump(body | {"spec": {"instances": 3, "storage": {"size": "1Gi"}, **fields}})
        return cli("preflight", "-f-", "-ojson", stdin=text.encode()).clusters[0]

    return run


@pytest.mark.parametrize("recording", ["healthy-1.30", "healthy-with-plugin", "quantity-respelled"])
def test_a_healthy_cluster_is_safe(cli, recording):
    result = cli("preflight", "-ojson", "-f", folder_of(recording))
    [cluster] = result.clusters
    assert (result.status, cluster["verdict"], cluster["disruption"]) == (0, "Safe", "restart")
    assert (cluster["commands"], json.loads(result.out)["to"]) == ([], None)


@pytest.mark.parametrize(
    ("recording", "reason", "saying"),
    [
        ("parameter-rejected", "ConfigurationRejected", "work_mem"),
        ("standby-ready-not-streaming", "StandbyNotStreaming", "pg-1 is ready, but not streaming"),
        ("resize-refused", "VolumeResizeRefused", "requests 1Gi and the spec 2Gi"),
        ("objectstore-missing", "ObjectStoreMissing", "ObjectStore backups"),
        ("standby-replay-paused", "ReplayPaused", "paused on pg-2"),
    ],
)
def test_trouble_under_a_healthy_phase_is_given_with_its_cause_and_commands(cli, recording, reason, saying):
    [explained] = cli("explain", "-ojson", "--stall-after=1s", "-f", folder_of(recording)).clusters
    as_patient = [c | {"run": c["run"].removesuffix(" --stall-after 1s")} for c in explained["commands"]]
    for to in ((), ("--to=1.30.0",), ("--to=1.31.0",)):
        result = cli("preflight", "-ojson", "-f", folder_of(recording), *to)
        [cluster] = result.clusters
        assert (result.status, cluster["verdict"], cluster["reason"]) == (1, "WillStall", reason), to
        assert saying in cluster["message"]
        assert cluster["commands"] == as_patient
        assert cluster["waysRound"] == [explained["nextStep"].replace(" --stall-after 1s", "")]


def test_a_cluster_in_mid_change_is_unknown_and_says_what_it_may_turn_out_to_be(cli):
    result = cli("preflight", "-ojson", "-f", folder_of("env-reverted"))
    [cluster] = result.clusters
    assert (result.status, cluster["verdict"]) == (3, "Unknown")
    assert "OutdatedPodBroken" in cluster["message"]
    assert [command["effect"] for command in cluster["commands"]] == ["reads"]


@pytest.mark.parametrize(("edited_ago", "is_settled"), [(1, False), (86400, True)])
def test_without_the_log_only_a_start_since_the_last_edit_shows_that_the_configuration_loads(
    edited_ago, is_settled
):
    def edited(case):
        case.cluster["metadata"]["managedFields"] = [
            {"time": case.ago(edited_ago), "fieldsV1": {"f:spec": {}}}
        ]

    prediction = live(Case.without_logs, edited)
    assert prediction.outlook == "Safe"
    assert prediction.unchecked == (() if is_settled else ("configuration-loads",))
    assert ("pg_file_settings" in words(prediction)) != is_settled


@pytest.mark.parametrize(
    ("secret", "ago", "outlook"), [("keys", 0, "WillStall"), ("keys", 86400, "Safe"), ("former", 0, "Safe")]
)
def test_a_secret_is_missing_if_the_spec_names_it_and_a_running_pod_has_since_missed_it(secret, ago, outlook):
    case = Case("healthy-1.30")
    case.spec["projectedVolumeTemplate"] = {"sources": [{"secret": {"name": "keys"}}]}
    case.objects[Subject.EVENTS] = [
        {
            "involvedObject": {"kind": "Pod", "name": "pg-2"},
            "reason": "FailedMount",
            "message": f'MountVolume.SetUp failed for volume "projected" : secret "{secret}" not found',
            "lastTimestamp": case.ago(ago),
        }
    ]
    prediction = predict(case.snapshot(), Case("healthy-1.30").verdict(), None, None, live=False)
    assert prediction.outlook == outlook
    assert ("Secret keys was not found" in prediction.message) == (outlook == "WillStall")


def test_a_supervised_primary_that_lacks_the_archiver_could_not_rejoin():
    archiving = spec(
        plugins=[{"name": "x.example.com", "isWALArchiver": True}], primaryUpdateStrategy="supervised"
    )
    assert "pg-1 lacks the sidecar of x.example.com" in words(live(archiving))


@pytest.mark.parametrize("recording", every_recording())
def test_no_cluster_that_is_stalled_is_safe_even_before_that_has_lasted(recording):
    patient = Case(recording, stall_after="24h")
    is_safe = predict(patient.snapshot(), patient.verdict(), None, None, live=False).outlook == "Safe"
    assert not (is_safe and Case(recording).verdict().state == "Stalled")


def test_a_cluster_that_passes_every_check_has_nothing_unchecked():
    prediction = live(SWITCHING)
    assert (prediction.outlook, prediction.disruption) == ("Safe", "switchover")
    assert (prediction.notes, prediction.unchecked) == ((), ())


@pytest.mark.parametrize(
    ("edit", "saying"),
    [
        (dry_run(False, "no PriorityClass with name high was found"), "no PriorityClass"),
        (dry_run(False, "exceeded quota: small"), "A ResourceQuota refuses it"),
        (dry_run(False, 'failed calling webhook "x"'), "webhook does not answer"),
        (objects(Subject.NODES, node("lab", unschedulable=True)), "No schedulable node suits pg-2"),
        (answer("pg-2", isWalReceiverActive=False), "pg-2"),
        (answer("pg-3", replayPaused=True), "replay is paused on pg-3"),
        (annotate("cnpg.io/reconciliationLoop", "disabled"), "A rollout would wait"),
        (annotate("cnpg.io/fencedInstances", '["pg-2"]'), "A rollout would wait"),
    ],
)
def test_what_would_stop_a_rollout_is_named(edit, saying):
    prediction = live(edit)
    assert prediction.outlook == "WillStall"
    assert saying in prediction.message


def test_a_refused_pod_comes_with_its_remedy_and_command():
    prediction = live(dry_run(False, "exceeded quota: small"))
    [way] = map(PLAIN_SHELL.text, prediction.ways_round)
    assert (prediction.reason, way.startswith("Raise the quota")) == ("PodCreationRefused", True)
    assert "Raise the quota" not in prediction.message
    assert [each.run for each in PLAIN_SHELL.commands(prediction.advice)] == [
        "kubectl describe resourcequotas -n shop"
    ]


def test_the_node_of_a_single_instance_is_checked_too():
    def alone(case):
        for pod in ("pg-2", "pg-3"):
            case.remove_pod(pod)
        case.spec["instances"] = 1
        case.status.update(instanceNames=["pg-1"], instances=1, readyInstances=1)

    tainted = node("lab", taints=[{"key": "gpu", "effect": "NoSchedule"}])
    assert "No schedulable node suits pg-1" in words(live(alone, objects(Subject.NODES, tainted)))


@pytest.mark.parametrize(
    ("edit", "check"),
    [
        (dry_run(None, "forbidden"), "replacement-admitted"),
        (forbid(Subject.NODES), "replacement-can-start"),
        (forbid(Subject.PVCS), "operator-would-recreate"),
        (silence("pg-2"), "others-ready"),
    ],
)
def test_what_cannot_be_checked_of_a_live_cluster_leaves_it_unknown(edit, check):
    prediction = live(edit)
    assert prediction.outlook == "Unknown"
    assert check in prediction.unchecked


def test_a_waiver_stands_in_for_a_missing_right_but_not_for_a_refusal():
    waiver = annotate("waive", "replacement-admitted")
    assert live(waiver, dry_run(None, "forbidden")).outlook == "Safe"
    assert live(waiver, dry_run(False, "violates PodSecurity")).outlook == "WillStall"


def test_a_claim_that_only_its_pod_keeps_is_not_safe():
    assert live(claim("metadata", deletionTimestamp="2026-01-01T00:00:00Z")).outlook != "Safe"


def test_a_replica_cluster_is_judged_by_its_standbys_own_word():
    replica = both(
        spec(replica={"enabled": True, "source": "origin"}),
        answer("pg-1", isPrimary=False, replicationInfo=[], isWalReceiverActive=True),
    )
    assert live(replica).outlook == "Safe"
    assert live(replica, answer("pg-2", isWalReceiverActive=False)).outlook == "WillStall"


def test_a_hibernated_cluster_has_no_pod_to_roll():
    prediction = live(recording="hibernated")
    assert (prediction.outlook, prediction.disruption) == ("Safe", "none")


def test_a_lowered_limit_restarts_the_primary_whatever_the_method():
    prediction = live(SWITCHING, recording="supervised-limit-lowered")
    assert prediction.disruption == "restart"
    assert "wait for you to restart the primary" in words(prediction)


def test_a_logical_slot_is_lost_only_by_a_switchover():
    slot = answer("pg-1", replicationSlotsInfo=[{"slotName": "debezium", "slotType": "logical"}])
    switching = live(slot, SWITCHING)
    assert switching.outlook == "Safe"
    assert "loses logical slot debezium" in words(switching)
    assert "synchronizeLogicalDecoding" in words(switching)
    assert "debezium" not in words(live(slot))


def test_standbys_that_lag_prolong_a_switchover():
    assert "Replay lags on pg-2 and pg-3" in words(live(SWITCHING, answer("pg-1", currentLsn="9/0")))


@pytest.mark.parametrize(
    ("fields", "disruption", "saying"),
    [
        ({}, "restart", "up to 3m (smartShutdownTimeout)"),
        ({}, "restart", "set primaryUpdateMethod: switchover"),
        ({"smartShutdownTimeout": 20}, "restart", "up to 20s"),
        ({"stopDelay": 60}, "restart", "Connections are refused until PostgreSQL is back"),
        ({"instances": 1, "primaryUpdateMethod": "switchover"}, "restart", "set instances: 2"),
        ({"primaryUpdateStrategy": "supervised"}, "switchover", "wait for you to switch over"),
        ({"instances": 2, "postgresql": {"synchronous": REQUIRED}}, "restart", "set instances: 3, or"),
        ({"envFrom": [{"secretRef": {"name": "keys"}}]}, "restart", "A new pod needs Secret keys"),
    ],
)
def test_a_manifest_shows_what_clients_will_see(of_manifest, fields, disruption, saying):
    cluster = of_manifest(**fields)
    assert (cluster["verdict"], cluster["disruption"]) == ("Safe", disruption)
    assert saying in " ".join(cluster["notes"])


@pytest.mark.parametrize(
    "fields",
    [
        {"postgresql": {"synchronous": REQUIRED}},
        {"instances": 2, "postgresql": {"synchronous": REQUIRED | {"dataDurability": "preferred"}}},
        {"instances": 2, "minSyncReplicas": 1, "maxSyncReplicas": 1},
        {"plugins": [{"name": "barman-cloud.cloudnative-pg.io", "isWALArchiver": True}]},
        {"imageName": "postgresql:17", "replica": {"primary": "pg", "source": "a", "promotionToken": "x"}},
        {"envFrom": [{"secretRef": {"name": "keys", "optional": True}}]},
    ],
)
def test_a_manifest_that_spares_its_clients_draws_no_warning(of_manifest, fields):
    cluster = of_manifest(primaryUpdateMethod="switchover", **fields)
    assert (cluster["verdict"], cluster["disruption"], cluster["notes"]) == ("Safe", "switchover", [])


def test_a_manifest_lists_every_check_as_needing_a_live_cluster(of_manifest):
    archiver = {"name": "barman-cloud.cloudnative-pg.io", "isWALArchiver": True}
    assert of_manifest(primaryUpdateMethod="switchover", plugins=[archiver])["unchecked"] == list(QUESTIONS)


def test_a_manifest_can_show_that_no_rollout_would_start(of_manifest):
    cluster = of_manifest({"cnpg.io/reconciliationLoop": "disabled"})
    assert (cluster["verdict"], cluster["reason"]) == ("WillStall", "ReconciliationDisabled")


def test_an_empty_version_is_not_taken_for_none(cli):
    assert cli("preflight", "--to=", "-f", folder_of("healthy-1.30")).status == 2


def test_one_dry_run_speaks_for_every_pod():
    needs = needs_of_prediction(Case("healthy-1.30").snapshot(), None, None)
    assert [need for need in needs if isinstance(need, TryReplacement)] == [TryReplacement("pg-2")]


def test_every_check_is_documented():
    assert [names(row[0])[0] for row in rows(section("preflight.md", "What it checks"))] == list(QUESTIONS)


@pytest.mark.parametrize(
    ("fields", "outlook", "reason"),
    [
        ({}, "WillStall", "TokenRefused"),
        ({"serviceAccountName": "pg"}, "WillStall", "PodCreationRefused"),
    ],
)
def test_the_operator_makes_its_own_account_again_but_no_running_pod_gets_a_new_token(
    fields, outlook, reason
):
    refusal = 'error looking up service account shop/pg: serviceaccount "pg" not found'
    prediction = live(spec(**fields), dry_run(False, refusal))
    assert (prediction.outlook, prediction.reason) == (outlook, reason)


def test_a_lone_instance_may_well_roll_after_its_account_was_deleted():
    def alone(case):
        case.spec["instances"], case.status["instanceNames"] = 1, ["pg-1"]
        case.remove_pod("pg-2")
        case.remove_pod("pg-3")
        case.objects[Subject.PVCS] = [case.find(Subject.PVCS, "pg-1")]
        case.extras["admission"] = {"pg-1": Admission(False, "error looking up service account shop/pg")}

    prediction = live(alone)
    assert (prediction.outlook, "was deleted" in prediction.message) == ("Unknown", True)
