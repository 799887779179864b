"""The commands, against a real API server."""

import json
import os
import pty
import signal
import subprocess
from functools import partial

import pytest

from cnpg_unstick.model.timings import TIMINGS
from cnpg_unstick.sandbox.model import Shape
from tests.manifests.admission import eventually
from tests.mistakes import make_mistake
from tests.sandbox.quick import command
from tests.sandbox.running import OPT_IN, Process, annotate, assert_repaired_safely, events, steps

READING = [
    "clusters.postgresql.cnpg.io",
    "pods",
    "jobs.batch",
    "pvc",
    "leases.coordination.k8s.io",
    "namespaces",
]


@pytest.fixture
def unstick(cli, sandbox, namespace):
    def run(command, *arguments, kubeconfig=sandbox.kubeconfig, **options):
        return cli(command, "-n", namespace, "--kubeconfig", kubeconfig, *arguments, **options)

    return run


@pytest.fixture
def stalled(sandbox, namespace):
    return sandbox.create_cluster(namespace, upgraded_from="1.26.1")


@pytest.fixture
def user_who_may_read(sandbox, namespace):
    def make(*more):
        kubectl = partial(sandbox.plane.kubectl, "-n", namespace, "create")
        kubectl("serviceaccount", "dba")
        kubectl("role", "dba", "--verb=get,list", f"--resource={','.join([*READING, *more])}")
        kubectl("rolebinding", "dba", "--role=dba", f"--serviceaccount={namespace}:dba")
        return sandbox.plane.kubeconfig_for(namespace, "dba")

    return make


@pytest.fixture
def in_a_terminal(sandbox, namespace, tmp_path):
    started = []

    def start(*arguments):
        log = tmp_path / f"terminal-{len(started)}.log"
        started.append(Process(log, *arguments, "-n", namespace, "--kubeconfig", sandbox.kubeconfig))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        print(process.output)  # shown if the test fails


def test_explain_checks_every_guard_changes_nothing_and_saves_the_same(sandbox, stalled, unstick, tmp_path):
    # Files are always judged by the real timings.
    live = unstick("explain", "pg", "-ojson", "--save", tmp_path / "bundle", timings=TIMINGS)
    [cluster] = live.clusters
    assert (live.status, cluster["confidence"], cluster["unchecked"]) == (1, "proven", [])
    assert unstick("explain", "-f", tmp_path / "bundle", "-ojson").clusters == live.clusters
    sandbox.sync()
    assert (steps(stalled), events(sandbox, stalled)) == ([], [])


def test_status_asks_only_the_primary_of_a_quiet_cluster_and_says_so(sandbox, namespace, stalled, unstick):
    sandbox.create_cluster(namespace, "calm")
    result = unstick("status", "-ojson")
    assert [(c["name"], c["state"]) for c in result.clusters] == [("pg", "Stalled"), ("calm", "Healthy")]
    asked = {
        e.name for e in sandbox.plane.audit_log() if (e.namespace, e.resource) == (namespace, "pods/proxy")
    }
    assert asked == {f"https:pg-{number}:8000" for number in (1, 2, 3)} | {"https:calm-1:8000"}
    assert (
        "Not looked at, for 1 healthy Cluster: the standbys' own status and the primary's log."
        in unstick("status").err
    )
    assert unstick("explain", "nope").status == 2


def test_status_and_explain_agree_on_a_standby_that_is_cut_off(
    sandbox, namespace, unstick, user_who_may_read
):
    cluster = sandbox.create_cluster(namespace, shape=Shape(synchronous="none"))
    with sandbox.paused():
        cluster.instances["pg-3"].faults.disconnected, cluster.at_rest = True, False
    sandbox.wait_until(lambda: not cluster.instances["pg-3"].streaming)
    [brief], [full] = (unstick(command, "-ojson").clusters for command in ("status", "explain"))
    assert (brief["impact"], brief["state"], brief["reason"]) == ("Degraded", full["state"], full["reason"])
    [blind] = unstick("status", "-ojson", kubeconfig=user_who_may_read()).clusters
    assert (blind["impact"], {"replication", "Nodes"} <= set(blind["notLookedAt"])) == (None, True)
    assert blind["state"] == "Unknown"


def test_doctor_checks_the_right_to_the_operators_log_where_the_operator_is(sandbox, unstick, installed):
    def result(kubeconfig, name):
        checks = json.loads(unstick("doctor", "-ojson", kubeconfig=kubeconfig).out)["checks"]
        return next(check["result"] for check in checks if check["name"] == f"rights: read {name}")

    assert (result(installed, "the operator's log"), result(installed, "instance logs")) == ("ok", "limited")
    sandbox.plane.kubectl("-n", "cnpg-system", "delete", "role", "cnpg-unstick-operator-log")
    eventually(lambda: result(installed, "the operator's log") == "limited")


def test_each_command_says_where_it_is(sandbox, stalled, unstick):
    where = f"Context sandbox at {sandbox.api.url}\n"
    for arguments in (["explain"], ["doctor"], ["repair", "pg", "--dry-run"], ["preflight", "--to=1.28.2"]):
        assert unstick(*arguments).out.startswith(where)
    status, document = unstick("status"), json.loads(unstick("status", "-ojson").out)
    assert (status.err, status.out.split()[0]) == (where, "IMPACT")
    assert (document["context"], document["server"]) == ("sandbox", sandbox.api.url)


@pytest.mark.parametrize(("options", "cause"), [([], "in the namespace test-"), (["-Ala=b"], "labels a=b")])
def test_preflight_does_not_pass_when_nothing_matches(unstick, options, cause):
    result = unstick("preflight", "--to=1.28.2", "-ojson", *options)
    assert (result.status, result.out, cause in result.err) == (2, "", True)


def test_status_watch_prints_what_changes(sandbox, namespace, in_a_terminal):
    sandbox.create_cluster(namespace)
    watch = in_a_terminal("status", "--watch")
    eventually(lambda: "Healthy" in watch.output)
    sandbox.create_cluster(namespace, "late", upgraded_from="1.26.1")
    eventually(lambda: "ConfigurationSplit" in watch.output)
    watch.send(signal.SIGINT)
    assert (watch.exit_status(), watch.output.count("Healthy")) == (1, 1)


def test_without_the_proxy_it_falls_back_to_port_forward(stalled, unstick, user_who_may_read):
    kubeconfig = user_who_may_read("pods/portforward")
    assert unstick("explain", "-ojson", kubeconfig=kubeconfig).clusters[0]["confidence"] == "proven"
    checks = {
        c["name"]: c for c in json.loads(unstick("doctor", "-ojson", kubeconfig=kubeconfig).out)["checks"]
    }
    assert "answers by port-forward" in checks["/pg/status"]["detail"]
    assert (checks["rights: diagnose"]["result"], checks["rights: evict"]["result"]) == ("ok", "limited")
    assert "may not get pods/log" in checks["rights: read instance logs"]["detail"]
    assert checks["rights: evict"]["detail"].endswith("A repair cannot evict a pod.")
    assert "The guard replacement-admitted may stop" in checks["rights: replacement-admitted"]["detail"]


def test_with_no_way_to_the_pods_it_says_so_and_gives_what_is_likely(stalled, unstick, user_who_may_read):
    kubeconfig = user_who_may_read()
    [cluster] = unstick("explain", "-ojson", "--stall-after=0s", kubeconfig=kubeconfig).clusters
    assert (cluster["reason"], cluster["confidence"], cluster["plan"]) == ("ConfigurationSplit", "likely", [])
    assert all(right in cluster["evidence"][-1] for right in ("pods/proxy", "pods/portforward"))
    assert unstick("doctor", kubeconfig=kubeconfig).status == 3


def test_where_the_rebuild_fails_the_diff_comes_by_exec_if_that_is_granted(
    sandbox, stalled, unstick, user_who_may_read
):
    with sandbox.paused():
        stalled.set_plugin_settings({"vault.token": "s3cret", "work_mem": "9MB"})
    sandbox.wait_until(lambda: stalled.stalled and stalled.at_rest)
    result = unstick("explain", "-ojson", "--stall-after=0s")
    diff = {d["setting"]: d["values"]["pg-3"] for d in result.clusters[0]["diff"]}
    assert (diff["work_mem"], diff["vault.token"], "s3cret" in result.out) == (
        "9MB",
        "(hidden value 1)",
        False,
    )
    without = unstick("explain", "--stall-after=0s", kubeconfig=user_who_may_read("pods/proxy"))
    assert "no permission for pods/exec" in without.words


def test_a_quota_that_is_exactly_full_is_told_from_one_that_refuses(sandbox, namespace, stalled, unstick):
    def limit_pods(count):
        path = f"/api/v1/namespaces/{namespace}/resourcequotas"
        sandbox.api.ensure(path, {"metadata": {"name": "small"}, "spec": {"hard": {"pods": "3"}}})
        sandbox.api.patch(f"{path}/small", {"spec": {"hard": {"pods": count}}})
        eventually(
            lambda: (
                sandbox.api.get(f"{path}/small")["status"] == {"hard": {"pods": count}, "used": {"pods": "3"}}
            )
        )

    def refusing():
        return [objection["guard"] for objection in unstick("explain", "-ojson").clusters[0]["blockedBy"]]

    eventually(lambda: "gate-shut" not in refusing())  # the spec is only seconds old
    limit_pods("3")
    assert refusing() == ["opted-in"]
    limit_pods("2")
    assert refusing() == ["opted-in", "replacement-admitted"]
    assert unstick("preflight", "--to=1.28.2", "-ojson").clusters[0]["reason"] == "PodCreationRefused"

    sandbox.api.delete(f"/api/v1/namespaces/{namespace}/pods/pg-2")
    eventually(lambda: not sandbox.api.find(f"/api/v1/namespaces/{namespace}/pods/pg-2"))
    [cluster] = unstick("explain", "-ojson", "--stall-after=1s").clusters
    assert (cluster["reason"], cluster["confidence"]) == ("PodCreationRefused", "proven")
    assert "exceeded quota: small" in cluster["evidence"][0]


def test_repair_changes_nothing_unless_it_is_told_yes_and_may(
    sandbox, namespace, stalled, unstick, user_who_may_read
):
    declined = unstick("repair", "pg", stdin=b"n\n")
    assert all(
        words in declined.words
        for words in ("2. switch over to pg-2", "Expect writes to pause once", "[y/N]")
    )
    lacking = unstick("repair", "pg", "--yes", kubeconfig=user_who_may_read("pods/proxy"))
    assert all(
        right in lacking.words for right in ("create pods/eviction", "patch clusters/status", "create leases")
    )
    unanswered, dry = unstick("repair", "pg"), unstick("repair", "pg", "--yes", "--dry-run")
    annotate(sandbox, stalled, pause="true")
    paused = unstick("repair", "pg", "--yes")
    assert "not-paused" in paused.words
    assert {
        (r.status, "Nothing was changed." in r.out) for r in (declined, lacking, unanswered, dry, paused)
    } == {(1, True)}
    assert not sandbox.api.get(f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases")["items"]


def test_repair_survives_ctrl_c_and_can_be_run_again(sandbox, stalled, in_a_terminal, unstick):
    annotate(sandbox, stalled, window="Mon 03:00-03:01")
    first = in_a_terminal("repair", "pg", "--yes")
    eventually(lambda: steps(stalled))
    first.send(signal.SIGINT)
    assert (first.exit_status(), "Interrupted" in first.output) == (1, True)

    second = unstick("repair", "pg", "--no-switchover", "--yes")
    assert (second.status, steps(stalled)) == (1, ["remove pg-2"])
    assert "kubectl cnpg promote pg pg-2" in second.words
    assert unstick("repair", "pg", stdin=b"y\n").status == 0
    assert_repaired_safely(sandbox, stalled)
    assert unstick("repair", "pg").status == 0


def test_a_repair_outlasts_a_closed_pipe_and_a_lost_terminal(sandbox, namespace, stalled):
    ours, theirs = pty.openpty()
    arguments = ["repair", "pg", "--yes", "-n", namespace, "--kubeconfig", sandbox.kubeconfig]
    with subprocess.Popen([*command(), *arguments], stdout=subprocess.PIPE, stderr=theirs) as repair:
        try:
            eventually(lambda: steps(stalled))
            repair.stdout.close()
            os.close(ours)
            os.close(theirs)
            repair.send_signal(signal.SIGHUP)
            assert repair.wait(timeout=120) == 0
        finally:
            repair.kill()
    assert_repaired_safely(sandbox, stalled)


def test_a_terminal_and_a_controller_take_each_step_once_between_them(
    sandbox, namespace, in_a_terminal, start_controller
):
    controller = start_controller()
    eventually(lambda: controller.is_ready and controller.leads)
    shape = Shape(budgets=False)  # so that nothing but the record keeps them apart
    cluster = sandbox.create_cluster(namespace, shape=shape, annotations=OPT_IN, upgraded_from="1.26.1")
    terminals = [in_a_terminal("repair", "pg", "--yes") for _ in range(2)]
    assert [terminal.exit_status() for terminal in terminals] == [0, 0]
    assert_repaired_safely(sandbox, cluster)


def revert_a_bad_image(cluster):
    revert = make_mistake(cluster, "image")
    cluster.write_status(image=cluster.spec["imageName"])
    cluster.delete_pod("pg-1", force=True)
    return revert


def lose_the_primary_behind_a_join(cluster):
    cluster.faults.job_running = True
    cluster.delete_pod("pg-1", force=True)


@pytest.mark.parametrize(
    ("allow", "shape", "trouble"),
    [
        ("outage", Shape(instances=1), revert_a_bad_image),
        ("outage", Shape(instances=1), lose_the_primary_behind_a_join),
        (
            "supervised",
            Shape(supervised=True),
            lambda cluster: cluster.edit_spec({"env": [{"name": "A", "value": "1"}]}),
        ),
    ],
    ids=["dead primary", "join Job", "awaited switchover"],
)
def test_a_plain_yes_gains_no_new_power_and_allow_gives_it(
    unstick, sandbox, namespace, allow, shape, trouble
):
    cluster = sandbox.create_cluster(namespace, shape=shape, annotations={"cnpg-unstick.io/repair": allow})
    with sandbox.paused():
        revert = trouble(cluster)
    if revert:
        sandbox.wait_until(lambda: cluster.primary.pod)
        with sandbox.paused():
            cluster.edit_spec(revert)
    eventually(lambda: unstick("explain", "pg", "--stall-after=1s", "-ojson").clusters[0]["plan"])
    refused = unstick("repair", "pg", "--stall-after=1s", "--yes")
    assert f"This takes --allow {allow}." in refused.words
    assert "Nothing was changed." in refused.words

    done = unstick("repair", "pg", "--stall-after=1s", "--yes", "--allow", allow)
    assert (done.status, "Done:" in done.words) == (0, True), done.out
    sandbox.wait_until(lambda: cluster.healthy)


@pytest.mark.parametrize(
    ("options", "saying"),
    [
        (["--allow=outgae"], "did you mean outage?"),
        (["--allow=switchover"], "it takes outage, rebuild, resize and supervised"),
        (["--allow=supervised", "--no-switchover"], "cannot go with"),
    ],
)
def test_a_bad_allow_is_named(cli, options, saying):
    result = cli("repair", "pg", *options)
    assert (result.status, saying in result.err) == (2, True)
