"""A controller that was given less than the default install grants."""

from functools import partial

from tests.manifests.admission import apply, eventually
from tests.manifests.rendering import MANIFESTS, kustomize
from tests.sandbox.running import OPT_IN, Controller, events, steps, writes_in


def test_the_observe_install_names_the_right_it_lacks_and_writes_only_events(sandbox, namespace, tmp_path):
    apply(sandbox.plane, kustomize(MANIFESTS / "base"))
    kubeconfig = sandbox.plane.kubeconfig_for("cnpg-system", "cnpg-unstick")
    cluster = sandbox.create_cluster(namespace, annotations=OPT_IN, upgraded_from="1.26.1")
    options = (f"--kubeconfig={kubeconfig}", "--listen=127.0.0.1:0")
    controller = Controller(
        tmp_path / "log", "run", *options, environment={"CNPG_UNSTICK_CONDITIONS": "false"}
    )
    try:
        eventually(lambda: "Blocked" in events(sandbox, cluster))
    finally:
        controller.kill()
    assert 'cannot create resource "pods"' in controller.logs("verdict")[-1]["repair"]
    assert (events(sandbox, cluster), steps(cluster)) == (["ConfigurationSplit", "Blocked"], [])
    assert {write.resource for write in writes_in(sandbox, namespace)} == {"events"}


def test_a_namespace_that_it_may_not_read_does_not_blind_it_to_the_others(sandbox, namespace, tmp_path):
    sandbox.create_cluster(namespace, upgraded_from="1.26.1")
    for definition in (
        ["serviceaccount", "local"],
        ["role", "local", "--verb=get,list,watch", "--resource=pods,pods/proxy,clusters.postgresql.cnpg.io"],
        ["rolebinding", "local", "--role=local", f"--serviceaccount={namespace}:local"],
    ):
        sandbox.plane.kubectl("-n", namespace, "create", *definition)
    options = (
        f"--kubeconfig={sandbox.plane.kubeconfig_for(namespace, 'local')}",
        "--listen=127.0.0.1:0",
        "--read-only",
    )
    controller = Controller(
        tmp_path / "log", "run", *options, environment={"CNPG_UNSTICK_NAMESPACE": f"closed,{namespace}"}
    )
    try:
        eventually(lambda: controller.logs("verdict", reason="ConfigurationSplit") and controller.is_ready)
    finally:
        controller.kill()
    [complaint] = controller.logs("cannot watch clusters; will keep trying")
    assert 'cannot list resource "clusters"' in complaint["cause"]
    assert '"closed"' in complaint["cause"]


def test_a_watch_of_namespaces_that_could_not_be_begun_is_begun_once_it_can(sandbox, namespace, tmp_path):
    def grant(name, resources):
        kubectl("clusterrole", name, "--verb=get,list,watch", f"--resource={resources}")
        kubectl("clusterrolebinding", name, f"--clusterrole={name}", f"--serviceaccount={namespace}:late")

    kubectl = partial(sandbox.plane.kubectl, "-n", namespace, "create")
    kubectl("serviceaccount", "late")
    grant("late-clusters", "pods,clusters.postgresql.cnpg.io")
    kubeconfig = f"--kubeconfig={sandbox.plane.kubeconfig_for(namespace, 'late')}"
    controller = Controller(tmp_path / "log", "run", kubeconfig, "--listen=127.0.0.1:0", "--read-only")
    try:
        eventually(
            lambda: controller.logs("cannot watch namespaces; will keep trying") and controller.is_ready
        )
        assert '="namespaces"' not in controller.get("/metrics")[1]
        grant("late-namespaces", "namespaces")
        eventually(lambda: '="namespaces"' in controller.get("/metrics")[1] and controller.is_ready)
    finally:
        controller.kill()
