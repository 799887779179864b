"""What the comparison with kubectl in tests/sandbox cannot show: our words, pods, time passing, NO_PROXY."""

import asyncio
import base64
import json
import os
import re
import socket

import pytest
from yarl import URL

from cnpg_unstick.kube import login
from cnpg_unstick.kube.api import NO_ANSWER, ApiError
from cnpg_unstick.kube.client import Client
from cnpg_unstick.kube.credentials import Credentials
from cnpg_unstick.kube.kubeconfig import LoginError
from cnpg_unstick.model.login import Login
from cnpg_unstick.model.timings import TIMINGS
from cnpg_unstick.sandbox.control_plane.pki import write_key_pair
from tests.kubeconfigs import credential, kubeconfig, plugin, proxy_to, written


@pytest.fixture(autouse=True)
def config(tmp_path, monkeypatch):
    """Writes the only kubeconfig there is. Its server is a port of ours that refuses every connection."""
    for name in [name for name in os.environ if re.search("(?i)_proxy$|^kube|^pod_", name)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    monkeypatch.setenv("SSL_CERT_FILE", os.devnull)  # the machine's authorities are slow to load
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))

        def write(cluster=None, user=None, **context):
            own = {"server": f"https://127.0.0.1:{write.port}"}
            written(tmp_path / "config", kubeconfig(own | (cluster or {}), user, **context))

        write.port = closed.getsockname()[1]
        yield write


def oidc(expiry):
    claims = base64.urlsafe_b64encode(json.dumps({"exp": expiry}).encode()).decode().rstrip("=")
    return {"auth-provider": {"name": "oidc", "config": {"id-token": f"s3cret.{claims}.x"}}}


@pytest.mark.parametrize(
    ("cluster", "user", "words"),
    [
        ({}, plugin("echo >&2; echo SSO has expired >&2; exit 7"), "exited with status 7: SSO has expired."),
        (
            {},
            plugin("", command="./gone", installHint="Install\nit."),
            "(No such file or directory): Install it.",
        ),
        ({}, plugin("echo s3cret"), "its answer is not JSON"),
        ({}, plugin('echo "$0"', credential()), "neither a token nor a certificate"),
        ({}, plugin("", interactiveMode="Always"), "standard input is not a terminal"),
        ({}, plugin("", apiVersion="v0"), "exec.apiVersion"),
        ({}, {"auth-provider": {"name": "gcp"}}, "auth-provider gcp is not supported"),
        ({}, oidc(1), "any kubectl command refreshes it"),
        ({}, {"token": "s3cret\n"}, "the token holds a line break"),
        ({}, {"token": ["s3cret"]}, "token is not a string"),
        ({}, {"tokenFile": "gone"}, "gone: No such file"),
        ({}, {"client-certificate-data": "eA==", "client-key-data": "eA=="}, "do not load"),
        ({"certificate-authority-data": "eA=="}, {}, "holds no PEM certificate"),
        ({"insecure-skip-tls-verify": "false"}, {}, "insecure-skip-tls-verify is not true or false"),
        ({"server": None}, {}, "server is not an http or https URL"),
        ({"server": "https://me:s3cret@127.0.0.1"}, {}, "password in the server's URL"),
        ({"proxy-url": "socks4://me:s3cret@127.0.0.1"}, {}, "proxy-url is not"),
        ({"proxy-url": "http://me:s3cret/x@127.0.0.1"}, {}, "proxy-url is not"),
    ],
)
def test_what_cannot_be_honoured_ends_the_command_with_one_line_and_no_secret(
    cli, config, cluster, user, words
):
    config(cluster, user)
    result = cli("status")
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert words in result.err
    assert "s3cret" not in result.err


@pytest.mark.parametrize("scheme", ["http", "socks5"])
@pytest.mark.parametrize("listens", [True, False])
def test_a_proxys_failure_is_not_the_api_servers_and_shows_no_password(config, scheme, listens):
    async def ask():
        async with Client(Credentials(Login()), TIMINGS) as api:
            await api.get("/version")

    with proxy_to(config.port) as proxy:
        address = proxy.address if listens else f"127.0.0.1:{config.port}"
        config({"proxy-url": f"{scheme}://me:hunter2@{address}"})
        with pytest.raises(ApiError, match=f"through the proxy {scheme}://{address}") as raised:
            asyncio.run(ask())
    assert raised.value.status == NO_ANSWER
    assert "hunter2" not in repr((raised.value, raised.value.__cause__))  # Kopf logs the repr


@pytest.mark.parametrize(
    ("server", "no_proxy", "direct"),
    [
        ("api.example", "", False),
        ("api.example", "*", True),
        ("api.example", "other, EXAMPLE", True),
        ("api.example", "ample", False),
        ("api.example", "*.example", True),
        ("api.example", ".api.example", False),
        ("api.example", "api.example:443", True),
        ("api.example:6443", "api.example:443", False),
        ("192.0.2.7", "192.0.2.0/24", True),
        ("192.0.2.7", "2.7,198.51.100.0/24", False),
        ("[2001:db8::1]", "2001:db8::/32", True),
        ("[2001:db8::1]", "[2001:db8::1]:443", True),
        ("localhost", "", True),
    ],
)
def test_no_proxy_is_read_as_go_reads_it(config, monkeypatch, server, no_proxy, direct):
    """Nothing is sent."""
    config({"server": f"https://{server}"})
    monkeypatch.setenv("https_proxy", f"127.0.0.1:{config.port}")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert Credentials(Login()).proxy == (None if direct else URL(f"http://127.0.0.1:{config.port}"))


def test_a_server_without_tls_is_shown_no_token(config):
    config({"server": f"http://127.0.0.1:{config.port}"}, {"token": "s3cret"})
    assert Credentials(Login()).authorization() is None


@pytest.mark.parametrize("password", ["päss€", ""])
def test_a_password_is_sent_in_utf_8(config, password):
    config(user={"username": "me", "password": password})
    assert (
        Credentials(Login()).authorization()
        == f"Basic {base64.b64encode(f'me:{password}'.encode()).decode()}"
    )


def test_a_token_file_that_is_empty_or_not_text_gives_way_to_the_token(config, tmp_path):
    config(user={"tokenFile": "token", "token": "spare"})
    for content in (b"", b"\n", b"\xff"):
        (tmp_path / "token").write_bytes(content)
        assert Credentials(Login()).authorization() == "Bearer spare"


def test_a_plugin_that_hangs_is_ended_and_is_an_error(config, monkeypatch):
    monkeypatch.setattr("cnpg_unstick.kube.plugin._UNATTENDED_SECONDS", 0.1)
    config(user=plugin("exec sleep 60"))
    with pytest.raises(LoginError, match=r"no answer within 0\.1 s"):
        Credentials(Login())


def test_an_oidc_token_is_used_while_it_is_valid(config):
    config(user=oidc(2**33))
    assert Credentials(Login()).authorization().startswith("Bearer s3cret.")


def test_a_new_login_is_taken_up_but_never_another_cluster(config, tmp_path):
    config(user={"token": "old"})
    credentials = Credentials(Login())
    config(user={"token": "new"})
    switched = json.loads((tmp_path / "config").read_text()) | {"current-context": "prod"}
    written(tmp_path / "config", switched)
    credentials.reload()
    config({"server": f"https://localhost:{config.port}"}, {"token": "prod"})
    with pytest.raises(LoginError, match="another server"):
        credentials.reload()
    assert (credentials.context, credentials.authorization()) == ("own", "Bearer new")


def test_a_pod_uses_its_service_account_and_follows_the_tokens_rotation(config, tmp_path, monkeypatch):
    monkeypatch.setattr(login, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "::1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "6443")
    write_key_pair(tmp_path / "ca.crt", tmp_path / "key")
    written(tmp_path / "namespace", "home\n")
    written(tmp_path / "token", "old")
    pod = Credentials(Login(as_user="dba"))
    assert (pod.server, pod.namespace, pod.authorization()) == ("https://[::1]:6443", "home", "Bearer old")
    assert pod.headers == [("Impersonate-User", "dba")]
    tls = pod.ssl_context()
    for token in ("new", ""):
        written(tmp_path / "token", token)
        pod.renew()
        assert (pod.authorization(), pod.ssl_context()) == ("Bearer new", tls)
    with pytest.raises(LoginError, match="no kubeconfig"):
        Credentials(Login(context="prod"))
    config()
    assert (Credentials(Login()).context, Credentials(Login()).namespace) == ("own", "home")


def test_request_timeout_limits_a_read(cli, config):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        config({"server": f"http://127.0.0.1:{silent.getsockname()[1]}"})
        assert "within 0.05 s" in cli("status", "--request-timeout=50ms").err
