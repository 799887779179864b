"""A node is named once, with what it explains. Whatever rests on its being off is left to the owner."""

from datetime import timedelta

import pytest
from click.testing import CliRunner

from cnpg_unstick.cli.main import cli
from cnpg_unstick.model.snapshot import Subject
from tests.cases import commands_of, folder_of, gist, recorded, words_of
from tests.edits import spec
from tests.recorded_controller import Controller
from tests.recorded_server import POD_OUT_OF_REACH, RecordedServer

LOST = {
    "standby-node-notready": ("Degraded", "node1", "does not replace a lost instance"),
    "standby-node-deleted": ("Degraded", "node1", "has been deleted"),
    "primary-node-off-three": ("Degraded", "node2", "has failed over to pg-2"),
    "primary-cut-off": ("Degraded", "node3", "pg-2 may still take writes"),
    "primary-node-off-lone": ("Down", "node2", "only copy"),
    "primary-node-deleted-lone": ("Down", "node2", "only copy"),
    "stranded-primary-node-silent": ("Down", "node3", "only copy"),
}
NO_REUSE = spec(nodeMaintenanceWindow={"inProgress": True, "reusePVC": False})
TAINT = "kubectl taint node"


def moment(recording):
    """The operator's Lease was saved some time before the rest."""
    case = recorded(recording)
    for body in case.objects[Subject.OPERATOR]:
        if body["kind"] == "Lease":
            body["spec"]["renewTime"] = case.ago(0)
    return case


def findings_of(verdict):
    return [f"{each.reason} {each.subject.kind} {each.subject.name}" for each in verdict.findings]


def with_volumes(recording, **volume):
    case = moment(recording)
    for each in case.objects[Subject.VOLUMES]:
        each["spec"] = volume
    return case


def movable(recording):
    return with_volumes(recording, csi={"driver": "block.example.com", "volumeHandle": "vol-1"})


def unready_for(case, pod, seconds):
    """Before Kubernetes evicts it, which by default takes five minutes."""
    case.pod(pod)["metadata"].pop("deletionTimestamp")
    case.make_unready(pod, since=seconds)
    return case.annotate({"cnpg-unstick.io/stall-after": "5m"})


@pytest.mark.parametrize("has_logs", [True, False])
@pytest.mark.parametrize("recording", LOST)
def test_a_lost_node_is_the_one_finding_and_nothing_runs_without_the_owner(recording, has_logs):
    impact, node, words = LOST[recording]
    verdict = (moment(recording) if has_logs else moment(recording).without_logs()).verdict()
    assert (gist(verdict), findings_of(verdict)) == (f"Stalled {impact} NodeLost", [f"NodeLost Node {node}"])
    assert words in words_of(verdict)
    assert (commands_of(verdict), verdict.plan) == ([], ())


@pytest.mark.parametrize("recording", [name for name in LOST if "primary" in name])
def test_no_volume_of_a_primary_or_a_former_one_is_offered_for_deletion(recording):
    assert "kubectl delete" not in moment(recording).verdict().next_step


def test_a_standby_is_given_up_with_its_volume_retained_and_its_pvc_before_its_pod():
    line = moment("standby-node-notready").verdict().next_step.splitlines()[-1]
    assert "confirmed that node1 is off" in line
    assert (
        line.index('Retain"}}')
        < line.index("&& kubectl delete pvc pg-3")
        < line.index("&& kubectl delete pod")
    )


def test_no_standby_is_given_up_while_the_primary_is_silent():
    case = moment("standby-node-notready")
    case.answers["pg-1"] = "no answer"
    assert "kubectl delete" not in case.verdict().next_step


def test_no_standby_is_given_up_if_its_successor_would_fit_nowhere():
    case = moment("standby-node-deleted")
    spec(affinity={"podAntiAffinityType": "required"})(case)
    assert "kubectl delete" not in case.verdict().next_step


def test_a_node_whose_pod_answers_is_not_taken_for_off():
    case = moment("standby-node-notready")
    case.answers["pg-3"] = case.answers["pg-2"]
    assert "node1 is not off" in words_of(case.verdict())
    assert "--force" not in case.verdict().next_step


def test_a_volume_that_can_move_is_freed_only_on_the_owners_word():
    verdict = movable("primary-node-off-lone").verdict()
    assert f"{TAINT} node2" in verdict.next_step
    assert commands_of(verdict) == []


def test_a_host_path_that_names_no_node_is_not_taken_to_move():
    assert TAINT not in with_volumes("primary-node-off-lone", hostPath={"path": "/data"}).verdict().next_step


def test_no_pod_is_freed_while_the_operator_might_delete_its_pvc():
    case = movable("primary-node-off-lone")
    NO_REUSE(case)
    assert TAINT not in case.verdict().next_step


@pytest.mark.parametrize("recording", LOST)
def test_nothing_is_to_be_done_about_a_node_while_the_operator_might_delete_a_pvc(recording):
    case = moment(recording)
    NO_REUSE(case)
    (line,) = case.verdict().next_step.splitlines()
    assert line.startswith("Before you do anything")
    assert '"reusePVC":true' in line


def test_a_volume_whose_affinity_allows_other_nodes_can_move():
    rule = {"key": "kubernetes.io/hostname", "operator": "Exists"}
    shared = {"required": {"nodeSelectorTerms": [{"matchExpressions": [rule]}]}}
    verdict = with_volumes("primary-node-off-lone", local={"path": "/shared"}, nodeAffinity=shared).verdict()
    assert f"{TAINT} node2" in verdict.next_step


def test_no_node_is_declared_off_for_a_pod_that_would_fit_nowhere_else():
    case = movable("primary-node-off-lone")
    spec(affinity={"nodeSelector": {"kubernetes.io/hostname": "node2"}})(case)
    assert TAINT not in case.verdict().next_step
    assert "No other node suits pg-1" in case.verdict().next_step


def test_a_zone_without_nodes_is_no_deleted_node():
    rule = {"key": "topology.kubernetes.io/zone", "operator": "In", "values": ["zone-a"]}
    zonal = {"required": {"nodeSelectorTerms": [{"matchExpressions": [rule]}]}}
    verdict = with_volumes("standby-node-deleted", nodeAffinity=zonal).verdict()
    assert verdict.reason == "PodNeverReady"
    assert "lab, node2 and node3 are ruled out by the node affinity of the volume" in words_of(verdict)


def test_it_says_what_would_stop_a_primary_that_is_cut_off():
    case = moment("primary-cut-off")
    assert "Its isolation check stops it" in words_of(case.verdict())
    case.spec["probes"]["liveness"]["isolationCheck"]["enabled"] = False
    assert "only powering the node off stops it" in words_of(case.verdict())


@pytest.mark.parametrize(
    ("recording", "pod"), [("primary-node-off-lone", "pg-1"), ("standby-node-notready", "pg-3")]
)
def test_a_node_that_has_been_away_for_a_minute_raises_nothing(recording, pod):
    verdict = unready_for(moment(recording), pod, 70).verdict()
    assert (verdict.state, verdict.findings) == ("Progressing", ())


def test_a_lone_primarys_node_is_a_stall_after_two_minutes_and_a_look_is_due_then():
    case = unready_for(moment("primary-node-off-lone").without_logs(), "pg-1", 5)
    assert case.decision().due_at - case.now <= timedelta(minutes=2)
    assert (
        gist(unready_for(moment("primary-node-off-lone"), "pg-1", 121).verdict()) == "Stalled Down NodeLost"
    )


def test_a_reported_stall_lasts_when_the_pod_is_replaced_by_one_that_waits_too():
    case = moment("standby-node-deleted").annotate({"cnpg-unstick.io/stall-after": "5m"})
    assert case.verdict().state == "Progressing"
    assert case.reported("NodeLost", ago=600).verdict().state == "Stalled"


def test_a_reported_stall_lasts_while_the_pod_outlives_its_deleted_node():
    case = moment("standby-node-notready").reported("NodeLost", ago=600)
    case.objects[Subject.NODES].remove(case.find(Subject.NODES, "node1"))
    assert findings_of(case.verdict()) == ["NodeLost Node node1"]
    assert "has been deleted" in case.verdict().message


def test_a_failover_that_a_lost_node_holds_up_names_the_node():
    case = moment("failover-waits-on-wal-receivers")
    assert "stop it for certain" in case.verdict().next_step
    case.find(Subject.NODES, "node-a")["status"]["conditions"] = [{"type": "Ready", "status": "Unknown"}]
    assert findings_of(case.verdict()) == ["NodeLost Node node-a"]
    assert "Powering the node off ends that wait" in case.verdict().next_step


def test_the_pod_that_keeps_the_primary_away_leads_and_its_node_follows():
    assert findings_of(moment("primary-held-by-pending").verdict()) == [
        "PodBlocksPrimary Pod pg-3",
        "NodeLost Node node-gone",
    ]


def test_a_volume_that_will_not_attach_names_the_node_that_has_it():
    case = moment("multi-attach-single-instance")
    assert findings_of(case.verdict()) == ["VolumeAttachedElsewhere Node node-a"]
    assert TAINT not in case.verdict().next_step
    case.find(Subject.NODES, "node-a")["status"]["conditions"] = [{"type": "Ready", "status": "Unknown"}]
    assert f"{TAINT} node-a" in case.verdict().next_step
    assert commands_of(case.verdict()) == []


def test_status_names_a_lost_node_once_with_the_clusters_that_it_touches():
    files = [f"-f{folder_of(name)}" for name in ("primary-node-off-three", "primary-node-off-lone")]
    shown = CliRunner().invoke(cli, ["status", "-A", *files, "--stall-after", "30s"]).output
    assert shown.count("Node node2") == 1
    assert "Node node2 is lost, and holds up lone/pg (Down) and lost/pg (Degraded)." in shown


@pytest.mark.parametrize("recording", ["primary-node-off-lone", "primary-node-deleted-lone"])
def test_the_controller_reports_a_lone_primarys_node_within_four_minutes(recording, tmp_path):
    case = moment(recording).annotate({"cnpg-unstick.io/stall-after": "5m"})
    with RecordedServer(case, recording).listening(tmp_path) as server:
        server.failing = {"/proxy/": POD_OUT_OF_REACH, "/pg-1/log": POD_OUT_OF_REACH}
        controller = Controller(server)
        controller.look(5)  # a hundred seconds, from little more than a minute after it went
        assert controller.says == (("True", "NodeLost"), "Stalled", "NodeLost")
