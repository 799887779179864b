"""Runs a kubeconfig's credential plugin.

The `kubernetes` package cannot end one that hangs, ignores interactiveMode, and hides a prompt if our output is piped.
"""

import base64
import json
import os
import subprocess
import sys
from typing import TextIO

from cnpg_unstick.kube.identity import Credential, checked_token, key_pair
from cnpg_unstick.kube.kubeconfig import Entry
from cnpg_unstick.model.text import excerpt
from cnpg_unstick.model.units import parse_time

_GROUP = "client.authentication.k8s.io"
_VERSIONS = (f"{_GROUP}/v1", f"{_GROUP}/v1beta1")
_CLUSTER_KEYS = (
    "server",
    "tls-server-name",
    "insecure-skip-tls-verify",
    "proxy-url",
    "disable-compression",
)
_UNATTENDED_SECONDS = 120


def run_plugin(plugin: Entry, cluster: Entry) -> Credential:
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
    token = checked_token(status.text("token"), plugin)
    return Credential(
        f"Bearer {token}" if token else None, key_pair(*pair, plugin) if any(pair) else b"", expiry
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
        cause, stderr = f"it exited with status {error.returncode}", error.stderr
    except subprocess.TimeoutExpired as error:
        cause, stderr = f"it gave no answer within {_UNATTENDED_SECONDS} s", error.stderr
    except (OSError, ValueError) as error:
        cause = f"it cannot be run ({getattr(error, 'strerror', error)})"
        stderr = plugin.text("installHint").encode()
    output = excerpt(" ".join((stderr or b"").decode(errors="replace").strip().splitlines()[-3:]))
    raise plugin.refusal(f"{cause}: {output.rstrip('.')}" if output else cause)


def _cluster_info(cluster: Entry) -> dict[str, object]:
    info = {key: cluster.fields.get(key) for key in _CLUSTER_KEYS}
    info["certificate-authority-data"] = base64.b64encode(cluster.pem("certificate-authority")).decode()
    for extension in cluster.parts("extensions"):
        if extension.text("name") == f"{_GROUP}/exec":
            info["config"] = extension.fields.get("extension")
    return {key: value for key, value in info.items() if value}


def _is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty()
