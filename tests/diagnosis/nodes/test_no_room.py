"""A pod that fits nowhere: what excludes each node, and what may be done about it."""

import json

import pytest
from click.testing import CliRunner

from cnpg_unstick.cli.main import cli
from cnpg_unstick.model.snapshot import Subject
from tests.cases import commands_of, gist, recorded, words_of
from tests.edits import answer, spec
from tests.recorded_server import RecordedServer

PENDING = {
    "drain-standby": ("Degraded NodeCordoned", "kubectl uncordon node1"),
    "drain-standby-also-cordoned": ("None DrainBlocked", "kubectl uncordon node-b"),
    "anti-affinity-mid-rollout": (
        "Degraded PodNeverReady",
        "node2 is ruled out by required pod anti-affinity",
    ),
    "anti-affinity-scale-up": ("Degraded JobFailed", "lab is ruled out by the taint node-role"),
    "join-held-by-mesh-sidecar": ("Degraded JobStuck", "container linkerd-proxy runs on"),
}


@pytest.mark.parametrize("has_logs", [True, False])
@pytest.mark.parametrize("recording", PENDING)
def test_it_names_the_obstacle_and_leaves_the_choice_to_the_owner(recording, has_logs):
    expected, words = PENDING[recording]
    verdict = (recorded(recording) if has_logs else recorded(recording).without_logs()).verdict()
    assert (gist(verdict), commands_of(verdict), len(verdict.findings)) == (f"Stalled {expected}", [], 1)
    assert words in words_of(verdict)


def test_an_ordinary_drain_raises_nothing():
    verdict = recorded("drain-standby").annotate({"cnpg-unstick.io/stall-after": "5m"}).verdict()
    assert (verdict.state, verdict.findings) == ("Progressing", ())


def test_a_pod_without_a_node_has_no_log_and_that_is_no_failed_read(tmp_path):
    case = recorded("anti-affinity-scale-up").annotate({"cnpg-unstick.io/stall-after": "5m"})
    server = RecordedServer(case, "anti-affinity-scale-up")
    server.failing["-join-.*/log"] = (204, "", {})
    with server.listening(tmp_path):
        shown = (
            CliRunner()
            .invoke(cli, ["explain", "pg", "--kubeconfig", str(server.kubeconfig), "-ojson"])
            .stdout
        )
    assert any("-join-" in path and path.endswith("/log") for path in server.requests)
    assert json.loads(shown)["clusters"][0]["state"] == "Progressing"


def test_a_taint_on_the_node_of_a_volume_is_named():
    case = recorded("drain-standby")
    case.find(Subject.NODES, "node1")["spec"] = {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}
    assert "Node node1 has the taint gpu" in case.verdict().message
    assert "uncordon" not in case.verdict().next_step


def test_no_uncordon_starts_a_stale_standby_ahead_of_the_primary():
    case = recorded("drain-standby")
    case.make_unready("pg-1", since=1)
    case.make_unready("pg-2", since=1)
    assert "kubectl uncordon" not in case.verdict().next_step
    assert "(no-failover)" in case.verdict().next_step


def test_no_uncordon_invites_a_switchover_that_would_lose_a_logical_slot():
    case = recorded("drain-standby-also-cordoned")
    answer("pg-1", replicationSlotsInfo=[{"slotName": "debezium", "slotType": "logical"}])(case)
    assert "kubectl uncordon" not in case.verdict().next_step


def test_where_no_rule_excludes_a_node_it_says_what_the_node_lacks():
    case = recorded("anti-affinity-mid-rollout")
    spec(affinity={})(case)
    case.extras["stale_parts"] = {"pg-3": ()}
    case.pod("pg-3")["status"]["conditions"][0]["message"] = "0/4 nodes are available: 1 Insufficient memory."
    assert "That leaves node2, where the scheduler finds too little memory." in case.verdict().evidence


def test_with_only_some_nodes_no_rule_is_blamed():
    case = recorded("anti-affinity-scale-up")
    case.objects[Subject.NODES].pop()
    assert "ruled out" not in words_of(case.verdict())


@pytest.mark.parametrize("rule", ["preferred", "required"])
def test_no_instance_is_added_while_the_running_pods_keep_a_required_anti_affinity(rule):
    case = recorded("anti-affinity-scale-up")
    for name in ("pg-1", "pg-2", "pg-3"):
        annotations = case.pod(name)["metadata"]["annotations"]
        made_with = json.loads(annotations["cnpg.io/podSpec"])
        ((wish,),) = made_with["affinity"]["podAntiAffinity"].values()
        required = {"requiredDuringSchedulingIgnoredDuringExecution": [wish["podAffinityTerm"]]}
        annotations["cnpg.io/podSpec"] = json.dumps(made_with | {"affinity": {"podAntiAffinity": required}})
    spec(affinity={"podAntiAffinityType": rule})(case)
    verdict = case.edited_spec(ago=35).verdict()
    assert commands_of(verdict) == []
    assert '"preferred"},"instances":3}' in verdict.next_step


def test_a_job_is_deleted_after_an_edit_of_the_spec_if_a_node_would_suit_the_next():
    case = recorded("anti-affinity-scale-up")
    spec(affinity={"podAntiAffinityType": "preferred"})(case)
    assert commands_of(case.verdict()) == []
    assert commands_of(case.edited_spec(ago=35).verdict()) == ["kubectl delete job pg-4-join -n lost"]


def test_a_preference_is_offered_as_it_is_while_a_pod_from_before_the_rule_runs():
    assert '"preferred"}}}' in recorded("anti-affinity-mid-rollout").verdict().next_step


def test_the_job_that_is_left_over_after_scaling_back_is_deleted():
    case = recorded("anti-affinity-scale-up")
    spec(instances=3)(case)
    assert commands_of(case.verdict()) == ["kubectl delete job pg-4-join -n lost"]


def test_a_standby_whose_pvc_is_gone_is_deleted_only_if_that_is_seen():
    case = recorded("standby-destroy-raced")
    assert (case.verdict().reason, commands_of(case.verdict())) == (
        "VolumeMissing",
        ["kubectl delete pod pg-3 -n lost"],
    )
    case.forbid(Subject.PVCS)
    assert commands_of(case.verdict()) == []
