"""What a kubeconfig's user shows the API server: a secret of its own, or a credential plugin's."""

import base64
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import TextIO
from urllib.parse import quote

from cnpg_unstick.kube.kubeconfig import Entry, LoginError
from cnpg_unstick.model.text import excerpt
from cnpg_unstick.model.units import parse_time

_GROUP = "client.authentication.k8s.io"
_VERSIONS = (f"{_GROUP}/v1", f"{_GROUP}/v1beta1")
_TOLD_TO_A_PLUGIN = (
    "server",
    "tls-server-name",
    "insecure-skip-tls-verify",
    "proxy-url",
    "disable-compression",
)
_UNATTENDED_SECONDS = 120
_EARLY = timedelta(minutes=1)  # a write never renews, so a token must outlast the read before it


@dataclass(frozen=True, slots=True)
class Proof:
    authorization: str | None = field(default=None, repr=False)
    key_pair: bytes = field(default=b"", repr=False)  # the certificate and its key, as PEM
    expires_at: datetime | None = None

    @property
    def is_stale(self) -> bool:
        return self.expires_at is not None and self.expires_at - _EARLY <= datetime.now(UTC)


def impersonation(user: Entry) -> Iterator[tuple[str, str]]:
    """The headers for `as` and its companions."""
    extra = user.part("as-user-extra")
    more = [("Impersonate-Group", group) for group in user.texts("as-groups")]
    more += [("Impersonate-Uid", uid) for uid in [user.text("as-uid")] if uid]
    more += [(f"Impersonate-Extra-{quote(str(k), safe='')}", v) for k in extra.fields for v in extra.texts(k)]
    if more and not user.text("as"):
        raise user.refusal("as-groups, as-uid and as-user-extra need a user to act as, from as or --as")
    for header, value in [("Impersonate-User", user.text("as")), *more] if user.text("as") else ():
        if not value.isprintable():
            raise user.refusal(f"the value for {header} holds a control character")
        yield header, value


def prove(user: Entry, cluster: Entry) -> Proof:
    """It blocks. As in client-go, a plugin is run only for a user who has nothing else."""
    token, has_password = _token(user), user.text("username") or user.text("password")
    if token and has_password:
        raise user.refusal("it has both a token and a username or password")
    if user.fields.get("auth-provider") is not None:
        if user.fields.get("exec") is not None:
            raise user.refusal("it has both auth-provider and exec")
        token = token or ("" if has_password else _id_token(user.part("auth-provider")))
    authorization = _bearer(token, user)
    if user.text("username"):
        pair = f"{user.text('username')}:{user.text('password')}"
        authorization = f"Basic {base64.b64encode(pair.encode()).decode()}"
    certificate = user.pem("client-certificate")
    key_pair = certificate and _key_pair(certificate, user.pem("client-key"), user)
    if not (authorization or key_pair) and user.fields.get("exec") is not None:
        return _from_plugin(user.part("exec"), cluster)
    may_rotate = user.text("tokenFile") or user.text("client-certificate")
    return Proof(authorization, key_pair, datetime.now(UTC) if may_rotate else None)


def _token(user: Entry) -> str:
    """tokenFile wins, and token stands in while that cannot be read."""
    if user.text("tokenFile"):
        try:
            if token := user.file("tokenFile").decode(errors="replace").strip():
                return token
            raise user.refusal(f"tokenFile {user.path('tokenFile')} is empty")
        except LoginError:
            if not user.text("token"):
                raise
    return user.text("token")


def _bearer(token: str, source: Entry) -> str | None:
    if not token.isprintable():
        raise source.refusal("the token holds a line break or another control character")
    return f"Bearer {token}" if token else None


def _key_pair(certificate: bytes, key: bytes, source: Entry) -> bytes:
    if not (certificate and key):
        raise source.refusal("a client certificate and its key must be given together")
    return certificate + b"\n" + key


def _id_token(provider: Entry) -> str:
    """A refresh spends the refresh token, and its successor would have to be written to the kubeconfig."""
    if provider.text("name") != "oidc":
        raise provider.refusal(f"auth-provider {provider.text('name')} is not supported; use an exec plugin")
    token = provider.part("config").text("id-token")
    try:
        claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
        if claims["exp"] > datetime.now(UTC).timestamp():
            return token
    except (LookupError, TypeError, ValueError):
        pass
    raise provider.refusal("auth-provider oidc has no valid id-token; any kubectl command refreshes it")


def _from_plugin(plugin: Entry, cluster: Entry) -> Proof:
    version, command = plugin.text("apiVersion"), plugin.text("command")
    if version not in _VERSIONS:
        raise plugin.refusal(f"exec.apiVersion is neither {' nor '.join(_VERSIONS)}")
    if not command:
        raise plugin.refusal("exec has no command")
    plugin = Entry(f"the credential plugin {command} for {plugin.label}", plugin.fields, plugin.folder)
    try:
        answer = Entry(plugin.label, {"its answer": json.loads(_run(plugin, cluster))}).part("its answer")
    except ValueError:
        raise plugin.refusal("its answer is not JSON") from None
    if answer.text("apiVersion") != version or answer.text("kind") not in ("", "ExecCredential"):
        raise plugin.refusal(f"its answer is not an ExecCredential of {version}")
    status = answer.part("status")
    pair = status.text("clientCertificateData").encode(), status.text("clientKeyData").encode()
    if not (status.text("token") or any(pair)):
        raise plugin.refusal("it gave neither a token nor a certificate")
    try:
        expiry = parse_time(stamp) if (stamp := status.text("expirationTimestamp")) else None
    except ValueError as error:
        raise plugin.refusal(f"expirationTimestamp is {error}") from error
    return Proof(
        _bearer(status.text("token"), plugin), _key_pair(*pair, plugin) if any(pair) else b"", expiry
    )


def _run(plugin: Entry, cluster: Entry) -> bytes:
    command, mode = plugin.text("command"), plugin.text("interactiveMode") or "IfAvailable"
    if mode not in ("Never", "IfAvailable", "Always"):
        raise plugin.refusal("interactiveMode is not Never, IfAvailable or Always")
    interactive = mode != "Never" and _is_terminal(sys.stdin)
    if mode == "Always" and not interactive:
        raise plugin.refusal("interactiveMode is Always, and standard input is not a terminal")
    spec: dict[str, object] = {"interactive": interactive}
    if plugin.get("provideClusterInfo", bool):
        spec["cluster"] = _cluster_info(cluster)
    request = {"kind": "ExecCredential", "apiVersion": plugin.text("apiVersion"), "spec": spec}
    environment = {**os.environ, **{each.text("name"): each.text("value") for each in plugin.parts("env")}}
    attended = interactive or _is_terminal(sys.stderr)  # it may ask someone to log in
    try:
        return subprocess.run(
            [plugin.path("command") if os.sep in command else command, *plugin.texts("args")],
            env=environment | {"KUBERNETES_EXEC_INFO": json.dumps(request)},
            stdin=None if interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=None if attended else subprocess.PIPE,
            timeout=None if attended else _UNATTENDED_SECONDS,
            check=True,
        ).stdout
    except subprocess.CalledProcessError as error:
        cause, said = f"it exited with status {error.returncode}", error.stderr
    except subprocess.TimeoutExpired as error:
        cause, said = f"it gave no answer within {_UNATTENDED_SECONDS} s", error.stderr
    except (OSError, ValueError) as error:
        cause = f"it cannot be run ({getattr(error, 'strerror', error)})"
        said = plugin.text("installHint").encode()
    last_words = excerpt(" ".join((said or b"").decode(errors="replace").strip().splitlines()[-3:]))
    raise plugin.refusal(f"{cause}: {last_words.rstrip('.')}" if last_words else cause)


def _cluster_info(cluster: Entry) -> dict[str, object]:
    info = {key: cluster.fields.get(key) for key in _TOLD_TO_A_PLUGIN}
    info["certificate-authority-data"] = base64.b64encode(cluster.pem("certificate-authority")).decode()
    for extension in cluster.parts("extensions"):
        if extension.text("name") == f"{_GROUP}/exec":
            info["config"] = extension.fields.get("extension")
    return {key: value for key, value in info.items() if value}


def _is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty()
