"""Kubeconfigs whose plugins give credentials that are about to expire, against a server on loopback."""

import asyncio
import ssl
from datetime import UTC, datetime, timedelta

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from cnpg_unstick.kube import client
from cnpg_unstick.kube.client import Client
from cnpg_unstick.kube.credentials import Credentials
from cnpg_unstick.model.login import Login
from cnpg_unstick.model.timings import TIMINGS
from cnpg_unstick.sandbox.control_plane.pki import write_key_pair
from tests.kubeconfigs import credential, kubeconfig, plugin, written

EXPIRED = {"expirationTimestamp": "2020-01-01T00:00:00Z"}
COUNT = 'echo >> "$0"; run=$(($(wc -l < "$0"))); '


def write_client_pair(certificate_path, key_path):
    """Self-signed, under a name of its own, so that a server can trust several."""
    key, now = Ed25519PrivateKey.generate(), datetime.now(UTC).replace(tzinfo=None)
    name = x509.Name.from_rfc4514_string(f"CN={key_path.stem}")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    certificate_path.write_bytes(builder.sign(key, None).public_bytes(Encoding.PEM))
    key_path.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))


@pytest.fixture
def shown_by(tmp_path):
    """What the server sees of a user in each request: the token, or the number of the certificate."""
    pairs = [(tmp_path / f"{n}.crt", tmp_path / f"{n}.key") for n in range(3)]
    write_key_pair(*pairs[0])
    for pair in pairs[1:]:
        write_client_pair(*pair)
    certificates = [ssl.PEM_cert_to_DER_cert(certificate.read_text()) for certificate, _ in pairs]

    async def echo(request):
        certificate = request.get_extra_info("ssl_object").getpeercert(binary_form=True)
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        return web.json_response({"shown": token or certificates.index(certificate)})

    async def send(user, methods):
        app, tls = web.Application(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        app.router.add_route("*", "/", echo)
        tls.load_cert_chain(*pairs[0])
        tls.load_verify_locations(cadata=b"".join(certificates))
        tls.verify_mode = ssl.CERT_OPTIONAL
        server = Server(app, host="127.0.0.1")
        await server.start_server(ssl=tls)
        cluster = {"server": str(server.make_url("")), "certificate-authority": "0.crt"}
        async with (
            server,
            Client(
                Credentials(Login(kubeconfig=written(tmp_path / "config", kubeconfig(cluster, user)))),
                TIMINGS,
            ) as api,
        ):
            answers = [await (api.get("/") if m == "GET" else api.send(m, "/", {})) for m in methods]
        return [answer["shown"] for answer in answers]

    return lambda user, *methods: asyncio.run(send(user, methods))


@pytest.fixture
def tokens_sent_with(shown_by, tmp_path):
    """Each token is numbered by the run of the plugin that gave it."""
    user = plugin(COUNT + 'printf "$1" $run', tmp_path / "runs", credential(token="run-%s", **EXPIRED))
    return lambda *methods: shown_by(user, *methods)


def test_the_plugin_is_not_run_for_every_request(tokens_sent_with):
    assert tokens_sent_with("GET", "GET", "POST") == ["run-1"] * 3


def test_a_read_renews_the_token_and_a_write_never_waits_for_that(tokens_sent_with, monkeypatch):
    monkeypatch.setattr(client, "_RENEW_AT_MOST_EVERY", 0)
    assert tokens_sent_with("POST", "GET", "POST") == ["run-1", "run-2", "run-2"]


def test_a_client_certificate_is_shown(shown_by):
    assert shown_by({"client-certificate": "1.crt", "client-key": "1.key"}, "GET") == [1]


def test_a_renewed_certificate_gets_a_new_connection(shown_by, tmp_path, monkeypatch):
    def answer(number, **more):
        certificate, key = ((tmp_path / f"{number}.{part}").read_text() for part in ("crt", "key"))
        return credential(clientCertificateData=certificate, clientKeyData=key, **more)

    monkeypatch.setattr(client, "_RENEW_AT_MOST_EVERY", 0)
    user = plugin(
        COUNT + 'shift $((run - 1)); printf %s "$1"', tmp_path / "runs", answer(1, **EXPIRED), answer(2)
    )
    first, _, last = shown_by(user, "POST", "GET", "POST")
    assert (first, last) == (1, 2)
