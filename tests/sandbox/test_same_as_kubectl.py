"""A real kubectl and we read the same kubeconfigs, and must arrive at the same place as the same user."""

import asyncio
import base64
import json
import os
import re
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from cnpg_unstick.kube.api import ApiError
from cnpg_unstick.kube.client import Client
from cnpg_unstick.kube.credentials import Credentials
from cnpg_unstick.kube.kubeconfig import LoginError
from cnpg_unstick.model.login import Login
from cnpg_unstick.model.timings import TIMINGS
from tests.kubeconfigs import credential, kubeconfig, plugin, proxy_to, written
from tests.manifests.admission import eventually
from tests.sandbox.running import Controller

REVIEW = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
ADMIN, OTHER, REFUSED = "admin", "simulator", None


@pytest.fixture
def s(control_plane, tmp_path, monkeypatch):
    """The makings of a kubeconfig. Relative paths work from `tmp_path/0` alone, where the first file goes."""
    plane = control_plane
    for name in [name for name in os.environ if re.search("(?i)_proxy$|^kube", name)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    admin, other = plane.api.token, plane.simulator_api.token
    written(tmp_path / "0/token", f"{other}\n")
    written(tmp_path / "0/login", f"#!/bin/sh\necho '{credential(token=other)}'")
    (tmp_path / "0/login").chmod(0o700)
    shutil.copy(plane.certificate, tmp_path / "0/ca.crt")
    ca = base64.b64encode(plane.certificate.read_bytes()).decode()

    def config(user=None, cluster=None, **context):
        trusted = {"server": plane.api.url, "certificate-authority-data": ca}
        return kubeconfig(trusted | (cluster or {}), user or {"token": admin}, **context)

    with proxy_to(plane.port) as proxy:
        yield SimpleNamespace(
            config=config,
            admin=admin,
            other=other,
            proxy=proxy,
            login=f"me:s3cret@{proxy.address}",
            by_name={"server": f"https://localhost:{plane.port}"},
            # Only the proxy knows this name, and the certificate does not hold it.
            hidden={"server": f"https://api.localhost:{plane.port}", "tls-server-name": "localhost"},
        )


def staging_and_prod(s):
    return [s.config(name="staging", namespace="a"), s.config({"token": s.other}, s.by_name, name="prod")]


def acting(s, **more):
    return s.config({"token": s.admin, "as": "dba", "as-groups": ["one", "two"], **more})


NO_CA = {"certificate-authority-data": None}
TELLS = 'case "$KUBERNETES_EXEC_INFO$MINE" in *audience*https://127*yes|*https://127*audience*yes) echo "$0";; esac'
EXTENSION = {"extensions": [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "x"}}]}

# Who both must turn out to be, and the files of KUBECONFIG. A mapping after the files holds flags and variables.
CASES = {
    "the first current-context wins": (ADMIN, staging_and_prod),
    "--context reaches into a later file": (OTHER, lambda s: (staging_and_prod(s), {"--context": "prod"})),
    "--kubeconfig shuts out the others": (
        OTHER,
        lambda s: (staging_and_prod(s), {"--kubeconfig": "1/config"}),
    ),
    "the first entry of a name wins whole": (ADMIN, lambda s: [s.config(), acting(s, token=s.other)]),
    "empty and missing files are skipped": (ADMIN, lambda s: ["", None, "# nothing", s.config()]),
    "a blank current-context is none": (ADMIN, lambda s: [{"current-context": ""}, s.config(namespace="b")]),
    "paths are relative to their own file": (
        OTHER,
        lambda s: [s.config({"tokenFile": "token"}, NO_CA | {"certificate-authority": "ca.crt"}), s.config()],
    ),
    "and to no other file": (REFUSED, lambda s: ["", s.config({"tokenFile": "token"})]),
    "tokenFile beats token": (OTHER, lambda s: [s.config({"token": s.admin, "tokenFile": "token"})]),
    "token stands in for tokenFile": (ADMIN, lambda s: [s.config({"token": s.admin, "tokenFile": "gone"})]),
    "as": ("dba", lambda s: [acting(s, **{"as-uid": "7", "as-user-extra": {"a.io/b": ["c", "d"]}})]),
    "--as keeps as-groups": ("me", lambda s: ([acting(s)], {"--as": "me"})),
    "--as-group replaces as-groups": ("dba", lambda s: ([acting(s)], {"--as-group": "three"})),
    "groups without a user": (REFUSED, lambda s: ([s.config()], {"--as-group": "three"})),
    "a plugin by a relative path": (OTHER, lambda s: [s.config(plugin("", command="./login"))]),
    "a plugin is told of the cluster": (
        OTHER,
        lambda s: [
            s.config(
                plugin(
                    TELLS,
                    credential(token=s.other),
                    provideClusterInfo=True,
                    env=[{"name": "MINE", "value": "yes"}],
                ),
                EXTENSION,
            )
        ],
    ),
    "a token beats a plugin": (ADMIN, lambda s: [s.config({"token": s.admin} | plugin("exit 1"))]),
    "a plugin that fails": (REFUSED, lambda s: [s.config(plugin("exit 1"))]),
    "an unknown authority": (REFUSED, lambda s: [s.config(cluster=NO_CA)]),
    "no verification": (ADMIN, lambda s: [s.config(cluster=NO_CA | {"insecure-skip-tls-verify": True})]),
    "no verification, with an authority": (
        REFUSED,
        lambda s: [s.config(cluster={"insecure-skip-tls-verify": True})],
    ),
    "a wrong tls-server-name": (REFUSED, lambda s: [s.config(cluster={"tls-server-name": "other"})]),
    "socks5": (ADMIN, lambda s: [s.config(cluster=s.hidden | {"proxy-url": f"socks5://{s.login}"})]),
    "proxy-url ignores NO_PROXY": (
        ADMIN,
        lambda s: ([s.config(cluster={"proxy-url": f"http://{s.login}"})], {"NO_PROXY": "*"}),
    ),
    "HTTPS_PROXY": (
        ADMIN,
        lambda s: ([s.config(cluster=s.hidden)], {"HTTPS_PROXY": s.login, "NO_PROXY": ".api.localhost"}),
    ),
    "HTTPS_PROXY spares loopback": (ADMIN, lambda s: ([s.config()], {"HTTPS_PROXY": s.login})),
    "a broken file among good ones": (REFUSED, lambda s: [s.config(), "a: ["]),
    "a name given twice": (REFUSED, lambda s: [s.config() | {"users": s.config()["users"] * 2}]),
    "an unknown context": (REFUSED, lambda s: [{"current-context": "gone"}, s.config()]),
}


def by_kubectl(plane, flags):
    def run(*words, stdin=""):
        command = [plane.bin / "kubectl", *(f"{flag}={value}" for flag, value in flags.items()), *words]
        return subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=60, check=False)

    review = run("create", "--raw", REVIEWS, "-f", "-", stdin=json.dumps(REVIEW))
    if review.returncode:
        return REFUSED
    view = json.loads(run("config", "view", "--minify", "-ojson").stdout)
    namespace = view["contexts"][0]["context"].get("namespace", "default")
    return (
        view["clusters"][0]["cluster"]["server"],
        namespace,
        json.loads(review.stdout)["status"]["userInfo"],
    )


async def by_us(flags):
    try:
        login = Login(
            kubeconfig=flags.get("--kubeconfig"),
            context=flags.get("--context"),
            as_user=flags.get("--as"),
            as_group=tuple(flags.get("--as-group", "").split()),
        )
        credentials = Credentials(login)
        async with Client(credentials, TIMINGS) as api:
            review = await api.send("POST", REVIEWS, REVIEW)
    except (LoginError, ApiError):
        return REFUSED
    return credentials.server, credentials.namespace, review["status"]["userInfo"]


@pytest.mark.parametrize("case", CASES)
def test_the_server_the_namespace_the_user_and_the_way_are_kubectls(
    control_plane, s, tmp_path, monkeypatch, case
):
    user, make = CASES[case]
    files, given = made if isinstance(made := make(s), tuple) else (made, {})
    paths = [
        f"{n}/config" if file is None else written(tmp_path / f"{n}/config", file)
        for n, file in enumerate(files)
    ]
    flags = {name: value for name, value in given.items() if name.startswith("--")}
    for name, value in ({"KUBECONFIG": ":".join(paths)} | given).items():
        if name not in flags:
            monkeypatch.setenv(name, value)

    ours, our_tunnels = asyncio.run(by_us(flags)), s.proxy.tunnels
    assert ours == by_kubectl(control_plane, flags)
    assert (ours and ours[2]["username"], our_tunnels > 0) == (user, s.proxy.tunnels > our_tunnels)


def test_watches_and_websockets_take_the_proxy_the_tls_name_and_the_impersonation(
    sandbox, namespace, s, cli, tmp_path
):
    sandbox.create_cluster(namespace, upgraded_from="1.26.1")
    path = written(tmp_path / "config", s.config(cluster=s.hidden | {"proxy-url": f"socks5://{s.login}"}))
    login = ("--kubeconfig", path, "--as", "dba", "--as-group", "system:masters", "-n", namespace)
    by_websocket = ("explain", "cluster/pg", "--status-via=port-forward", "-o=json", *login)
    [cluster] = cli(*by_websocket).clusters
    assert cluster["confidence"] == "proven"
    assert " ".join(login[:6]) in cluster["nextStep"]

    controller = Controller(tmp_path / "log", "run", "--read-only", "--listen=127.0.0.1:0", *login)
    try:
        eventually(lambda: controller.is_ready)
    finally:
        controller.kill()

    def acted_as():
        entries = map(json.loads, (sandbox.plane.folder / "audit.log").read_text().split("\n")[:-1])
        return {
            (e["verb"], e["objectRef"].get("subresource"), e.get("impersonatedUser", {}).get("username"))
            for e in entries
            if e.get("userAgent", "").startswith("cnpg-unstick")
            and e.get("objectRef", {}).get("namespace") == namespace
        }

    eventually(lambda: {("watch", None, "dba"), ("get", "portforward", "dba")} <= acted_as(), 20)
    assert {user for *_, user in acted_as()} == {"dba"}
