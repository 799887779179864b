"""Finds the API server and a way to log in, as kubectl does."""

import ssl
import tempfile
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from yarl import URL

from cnpg_unstick.kube.identity import Credential, impersonation
from cnpg_unstick.kube.kubeconfig import Context, Entry, LoginError
from cnpg_unstick.kube.login import find_context, log_in, service_account
from cnpg_unstick.kube.proxy import choose_proxy
from cnpg_unstick.model.login import Login


class Credentials:
    """For one server and one user, settled at the start. Only the secrets are ever replaced."""

    def __init__(self, login: Login) -> None:
        self._kubeconfig, self._lock = login.kubeconfig, threading.Lock()
        self._found = found = find_context(login.kubeconfig, login.context)
        self.context, self.namespace = found.name, found.namespace
        self._url = _server(found.cluster)
        self.server, self.proxy = str(self._url).rstrip("/"), choose_proxy(found.cluster, self._url)
        flags = {"as": login.as_user, "as-groups": list(login.as_group), "as-uid": login.as_uid}
        user = replace(found.user, fields=found.user.fields | {key: v for key, v in flags.items() if v})
        self.acts_as = user.text("as") or None
        self.headers = list(impersonation(user))
        if found.cluster.get("disable-compression", bool):
            self.headers.append(("Accept-Encoding", "identity"))
        self._trusts: tuple[bytes, bytes] | None = None
        self._log_in(found)

    def reload(self) -> None:
        """Takes up a new login from the kubeconfig, but never a switch to another context, server or user."""
        with self._lock:
            found = find_context(self._kubeconfig, self.context) if self.context else service_account()
            if (_server(found.cluster), found.user.label) != (self._url, self._found.user.label):
                raise LoginError(f"The context {self.context} now names another server or user.")
            self._log_in(found)

    def renew(self) -> None:
        """Replaces a token that was rotated or will soon expire. It blocks, and may run a credential plugin."""
        with self._lock, suppress(LoginError):  # the old one may still do, and a 401 says so if not
            if self._credential.is_stale:
                self._log_in(self._found)

    def _log_in(self, found: Context) -> None:
        # client-go shows no credentials to a server without TLS, such as `kubectl proxy`.
        is_secure = self._url.scheme == "https"
        credential = log_in(found.user, found.cluster) if is_secure else Credential()
        trusts = found.cluster.pem("certificate-authority") if is_secure else b"", credential.key_pair
        if trusts != self._trusts:
            self._tls = _tls(found, *trusts) if is_secure else _Tls(ssl.PROTOCOL_TLS_CLIENT)
        self._found, self._credential, self._trusts = found, credential, trusts

    def authorization(self) -> str | None:
        return self._credential.authorization

    def ssl_context(self) -> ssl.SSLContext:
        """The same object until a certificate changes."""
        return self._tls


def _server(cluster: Entry) -> URL:
    server = cluster.text("server")
    with suppress(ValueError):
        url = URL(server if "://" in server else f"http://{server}")
        if "@" in url.raw_authority:
            raise cluster.refusal("a user or password in the server's URL is not supported")
        if url.scheme in ("http", "https") and url.host:
            return url.with_query(None).with_fragment(None)
    raise cluster.refusal("server is not an http or https URL")


class _Tls(ssl.SSLContext):
    """Applies tls-server-name itself, since the SOCKS connector drops a request's `server_hostname`."""

    server_name: str | None = None

    def wrap_bio(self, *arguments: Any, **options: Any) -> ssl.SSLObject:
        if self.server_name:
            options["server_hostname"] = self.server_name
        return super().wrap_bio(*arguments, **options)


def _tls(found: Context, authority: bytes, key_pair: bytes) -> _Tls:
    cluster, tls = found.cluster, _Tls(ssl.PROTOCOL_TLS_CLIENT)
    tls.server_name = cluster.text("tls-server-name") or None
    tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # Go trusts what it is given, root or not
    if cluster.get("insecure-skip-tls-verify", bool):
        if authority:
            raise cluster.refusal("it has both certificate-authority and insecure-skip-tls-verify")
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    elif authority:
        try:
            tls.load_verify_locations(cadata=authority.decode("ascii", errors="ignore"))
        except (ssl.SSLError, ValueError) as error:
            raise cluster.refusal("certificate-authority holds no PEM certificate") from error
    else:
        tls.load_default_certs()
    if key_pair:
        try:
            with tempfile.TemporaryDirectory() as folder:  # private; `ssl` reads a key only from a file
                (file := Path(folder, "pair.pem")).write_bytes(key_pair)
                tls.load_cert_chain(file, password="")
        except OSError as error:
            raise found.user.refusal(f"its client certificate and key do not load: {error}") from error
    return tls
