"""Logs in through the `kubernetes` package, and keeps it to what kubectl would do.

Left to itself, the package prefers `token` to `tokenFile`, goes on without a credential after a plugin has failed,
spends an OIDC refresh token and rewrites the kubeconfig. So it is given one way to log in at a time.
It takes a fifth of a second to import, which a user with a certificate or a plugin is spared.
"""

import base64
import json
import os
from datetime import UTC, datetime
from pathlib import Path

from cnpg_unstick.kube.identity import Credential, checked_token, key_pair
from cnpg_unstick.kube.kubeconfig import Context, Entry, read_files, select_context
from cnpg_unstick.kube.plugin import run_plugin

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


def find_context(kubeconfig: str | None, name: str | None) -> Context:
    """The first file that sets current-context wins. Without one, a pod uses its service account."""
    files = list(read_files(kubeconfig))
    name = name or next(filter(None, (file.text("current-context") for file in files)), None)
    if not _in_a_pod():
        return select_context(files, name, "default")
    return select_context(files, name, _own_namespace()) if name else service_account()


def service_account() -> Context:
    from kubernetes.client import Configuration
    from kubernetes.config import ConfigException
    from kubernetes.config.incluster_config import InClusterConfigLoader

    label, token = "the pod's service account", str(SERVICE_ACCOUNT / "token")
    pod = Configuration()
    try:
        InClusterConfigLoader(token, str(SERVICE_ACCOUNT / "ca.crt")).load_and_set(pod)  # type: ignore[no-untyped-call]
    except (ConfigException, OSError, ValueError) as error:
        raise Entry(label).refusal(str(error).rstrip(".")) from error
    entry = Entry(label, {"server": pod.host, "certificate-authority": pod.ssl_ca_cert, "tokenFile": token})
    return Context(None, entry, entry, _own_namespace())


def _in_a_pod() -> bool:
    has_address = all(os.environ.get(f"KUBERNETES_SERVICE_{part}") for part in ("HOST", "PORT"))
    return has_address and (SERVICE_ACCOUNT / "token").is_file()


def _own_namespace() -> str:
    file = SERVICE_ACCOUNT / "namespace"
    return os.environ.get("POD_NAMESPACE") or (file.is_file() and file.read_text().strip()) or "default"


def log_in(user: Entry, cluster: Entry) -> Credential:
    """It blocks. As in kubectl, a plugin is run only for a user who has nothing else."""
    token, has_password = _token(user), user.text("username") or user.text("password")
    if token and has_password:
        raise user.refusal("it has both a token and a username or password")
    if user.fields.get("auth-provider") is not None:
        if user.fields.get("exec") is not None:
            raise user.refusal("it has both auth-provider and exec")
        token = token or ("" if has_password else _id_token(user.part("auth-provider")))
    authorization = token and _header({"token": checked_token(token, user)})
    if user.text("username"):
        # The package encodes in Latin-1, and kubectl in UTF-8.
        authorization = _header(
            {k: user.text(k).encode().decode("latin-1") for k in ("username", "password")}
        )
    certificate = user.pem("client-certificate")
    pair = certificate and key_pair(certificate, user.pem("client-key"), user)
    if not (authorization or pair) and user.fields.get("exec") is not None:
        return run_plugin(user.part("exec"), cluster)
    may_rotate = user.text("tokenFile") or user.text("client-certificate")
    return Credential(authorization or None, pair, datetime.now(UTC) if may_rotate else None)


def _header(user: dict[str, str]) -> str:
    """The package's Authorization header for a user."""
    from kubernetes.client import Configuration
    from kubernetes.config import load_kube_config_from_dict

    config = {
        "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
        "clusters": [{"name": "only", "cluster": {}}],
        "users": [{"name": "only", "user": user}],
    }
    loaded = Configuration()
    load_kube_config_from_dict(config, "only", loaded, persist_config=False)  # type: ignore[no-untyped-call]
    return str(loaded.api_key.get("BearerToken", ""))


def _token(user: Entry) -> str:
    """tokenFile wins, and token stands in while that cannot be read."""
    if not user.text("tokenFile"):
        return user.text("token")
    path = user.path("tokenFile")
    try:
        token, problem = _header({"tokenFile": path}).removeprefix("Bearer ").strip(), "it is empty"
    except (OSError, ValueError) as error:
        token, problem = "", getattr(error, "strerror", "it is not text")
    if not (token := token or user.text("token")):
        raise user.refusal(f"tokenFile {path}: {problem}")
    return token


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
