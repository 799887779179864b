"""The controller under its shipped rights, on a real API server. Clusters share a run to save waiting."""

import time

from cnpg_unstick.sandbox.model import Shape
from cnpg_unstick.sandbox.model.instance import EndpointFault
from tests.manifests.admission import eventually
from tests.sandbox.quick import QUICK
from tests.sandbox.running import (
    ACCOUNT,
    OPT_IN,
    WHOLE_STORY,
    annotate,
    assert_repaired_safely,
    await_condition,
    condition,
    events,
    path_of,
    steps,
    writes_in,
)


def stall(sandbox, namespace, name, shape=None, **annotations):
    annotations = {f"cnpg-unstick.io/{key.replace('_', '-')}": value for key, value in annotations.items()}
    return sandbox.create_cluster(namespace, name, shape, annotations=annotations, upgraded_from="1.26.1")


def test_each_cluster_gets_what_its_owner_asked_for_and_no_more(sandbox, namespace, start_controller):
    evicted = stall(sandbox, namespace, "evicted", repair="switchover")
    restarted = stall(sandbox, namespace, "restarted", repair="switchover", method="restart")
    untouched = stall(sandbox, namespace, "untouched")
    standbys = stall(sandbox, namespace, "standbys", repair="replicas")
    supervised = stall(sandbox, namespace, "supervised", Shape(supervised=True), repair="switchover")
    pair = stall(sandbox, namespace, "pair", Shape(instances=2, synchronous="required"), repair="switchover")
    start_controller("--max-repairs=6")

    for cluster, removal in ((evicted, "pods/eviction"), (restarted, "pods")):
        assert_repaired_safely(sandbox, cluster)
        await_condition(sandbox, cluster, "Repairing", "Succeeded")
        await_condition(sandbox, cluster, "Stalled", "Resolved")
        assert events(sandbox, cluster) == WHOLE_STORY
        assert {w.resource for w in writes_in(sandbox, namespace) if w.name == f"{cluster.name}-1"} == {
            removal
        }
        assert len(cluster.history.write_pauses) == 1

    await_condition(sandbox, untouched, "Repairing", "NotOptedIn")
    assert (condition(sandbox, untouched, "Stalled")["status"], steps(untouched)) == ("True", [])
    assert [w.resource for w in writes_in(sandbox, namespace) if "untouched" in w.name] == [
        "events",
        "clusters/status",
    ]

    await_condition(sandbox, pair, "Repairing", "Blocked", "commits-continue")
    assert steps(pair) == []
    annotate(sandbox, pair, waive="commits-continue")
    for cluster, reason in ((standbys, "NotOptedIn"), (supervised, "Blocked")):
        await_condition(sandbox, cluster, "Repairing", reason, f"The switchover to {cluster.name}-2 is yours")
        await_condition(
            sandbox,
            cluster,
            "Stalled",
            "ConfigurationSplit",
            f"kubectl cnpg promote {cluster.name} {cluster.name}-2",
        )
        assert steps(cluster) == ["remove pg-2"]
        with sandbox.paused():
            cluster.switch_over(f"{cluster.name}-3", by="owner")
    for cluster in (standbys, supervised):
        assert_repaired_safely(sandbox, cluster, ["remove pg-2", "remove pg-1"])
    assert_repaired_safely(sandbox, pair, ["switch pg-2", "remove pg-1"])

    for cluster in (standbys, supervised, pair):
        await_condition(sandbox, cluster, "Repairing", "Succeeded")
    settled = writes_in(sandbox, namespace)
    time.sleep(3)
    assert writes_in(sandbox, namespace) == settled
    assert not [entry for entry in sandbox.plane.audit_log(ACCOUNT) if entry.status == 403]


def test_a_second_disruption_budget_is_named_and_the_restart_method_gets_past_it(
    sandbox, namespace, start_controller
):
    cluster = stall(sandbox, namespace, "pg", repair="switchover")
    sandbox.plane.kubectl(
        "-n", namespace, "create", "pdb", "own", "--selector=cnpg.io/cluster=pg", "--min-available=1"
    )
    start_controller()
    blocked = await_condition(sandbox, cluster, "Repairing", "Blocked", "step-accepted")
    assert ("more than one PodDisruptionBudget" in blocked["message"], steps(cluster)) == (True, [])
    annotate(sandbox, cluster, method="restart")
    assert_repaired_safely(sandbox, cluster)


def test_a_rollout_that_does_not_stall_leaves_no_footprint(sandbox, namespace, start_controller):
    asynchronous = sandbox.create_cluster(namespace, "async", Shape(synchronous="none"), annotations=OPT_IN)
    synchronous = sandbox.create_cluster(namespace, "sync", annotations=OPT_IN)
    controller = start_controller()
    eventually(lambda: controller.is_ready and controller.leads)
    sandbox.upgrade_operator("1.28.2")
    clusters = (asynchronous, synchronous)
    sandbox.wait_until(lambda: all(c.healthy and set(c.managers.values()) == {"1.28.2"} for c in clusters))
    assert controller.logs("verdict", state="Progressing")
    assert writes_in(sandbox, namespace) == []


def test_bad_input_stops_its_own_cluster_with_one_message_and_no_other(sandbox, namespace, start_controller):
    misspelt = stall(sandbox, namespace, "misspelt", repair="swichover")
    faulty = {
        fault: stall(sandbox, namespace, fault.name.lower(), repair="switchover") for fault in EndpointFault
    }
    for fault, cluster in faulty.items():
        cluster.instances[f"{cluster.name}-3"].faults.endpoint = fault
    sound = stall(sandbox, namespace, "sound", repair="switchover")
    controller = start_controller()

    assert_repaired_safely(sandbox, sound)
    assert "did you mean switchover?" in await_condition(sandbox, misspelt, "Repairing", "Blocked")["message"]
    assert events(sandbox, misspelt).count("InvalidAnnotation") == 1
    causes = {
        EndpointFault.ERROR: "HTTP 500",
        EndpointFault.HANG: "no answer from",
        EndpointFault.NONSENSE: "answer",
    }
    for fault, cluster in faulty.items():
        [told] = controller.logs("verdict", cluster=f"{namespace}/{cluster.name}")
        assert (f"{cluster.name}-3" in told["message"], causes[fault] in told["message"]) == (True, True)
    assert [steps(cluster) for cluster in (misspelt, *faulty.values())] == [[]] * 4


def test_a_namespace_opts_in_and_the_fleets_pause_holds_it(sandbox, namespace, start_controller):
    def annotate_namespace(name, annotations):
        sandbox.api.patch(f"/api/v1/namespaces/{name}", {"metadata": {"annotations": annotations}})

    cluster = stall(sandbox, namespace, "pg")
    annotate_namespace("cnpg-system", {"cnpg-unstick.io/pause": "true"})
    start_controller()
    await_condition(sandbox, cluster, "Repairing", "NotOptedIn")
    annotate_namespace(namespace, OPT_IN)
    await_condition(sandbox, cluster, "Repairing", "Blocked", "pauses the whole fleet")
    assert steps(cluster) == []
    annotate_namespace("cnpg-system", {"cnpg-unstick.io/pause": None})
    assert_repaired_safely(sandbox, cluster)


def test_a_corrected_image_is_repaired(sandbox, namespace, start_controller):
    cluster = sandbox.create_cluster(namespace, annotations=OPT_IN | {"cnpg-unstick.io/stall-after": "3s"})
    with sandbox.paused() as world:
        world.break_image("example.com/postgresql:17.99")
        cluster.edit_spec({"imageName": "example.com/postgresql:17.99"})
    start_controller()
    await_condition(sandbox, cluster, "Stalled", "PodNeverReady", "cannot be pulled")
    [broken] = cluster.down
    assert steps(cluster) == []
    sandbox.api.patch(path_of(cluster), {"spec": {"imageName": Shape().image}})
    assert_repaired_safely(sandbox, cluster, [f"remove {broken}"])
    assert "OutdatedPodBroken" in events(sandbox, cluster)


def test_read_only_sends_nothing_but_gets_and_keeps_to_its_namespaces(sandbox, namespace, start_controller):
    stall(sandbox, namespace, "pg", repair="switchover")
    stall(sandbox, f"{namespace}-other", "pg", repair="switchover")
    before = len(sandbox.plane.audit_log(ACCOUNT))
    controller = start_controller("--read-only", "-n", namespace)
    eventually(lambda: controller.logs("verdict", reason="ConfigurationSplit"))
    time.sleep(QUICK.rest.seconds + 2)  # past the second reading, after which a step would follow
    requests = sandbox.plane.audit_log(ACCOUNT)[before:]
    assert {entry.verb for entry in requests} <= {"get", "list", "watch"}
    assert not [entry for entry in requests if entry.namespace == f"{namespace}-other"]
    assert 'reason="ConfigurationSplit"' in controller.get("/metrics")[1]
