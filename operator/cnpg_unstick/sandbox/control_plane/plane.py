"""Starts and stops the control plane, and hands out access to it."""

import json
import secrets
import socket
import ssl
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any, Self

from cnpg_unstick.sandbox import programs
from cnpg_unstick.sandbox.control_plane import crds, pki
from cnpg_unstick.sandbox.control_plane.api import Api, ApiError
from cnpg_unstick.sandbox.control_plane.processes import Processes
from cnpg_unstick.sandbox.errors import SandboxError

ADMIN = "admin"
SIMULATOR = "simulator"
_CONTROLLER_MANAGER = "system:kube-controller-manager"

# Neither deployments nor node lifecycle: no kubelet is there to back them up.
_CONTROLLERS = (
    "clusterrole-aggregation-controller",
    "disruption-controller",
    "garbage-collector-controller",
    "namespace-controller",
    "persistentvolumeclaim-protection-controller",
    "resourcequota-controller",
    "serviceaccount-controller",
    "validatingadmissionpolicy-status-controller",
)
# Sockets in the private folder, since etcd asks for no credentials. It insists on a port in the name.
_ETCD_CLIENT_URL = "unix://etcd:1"
_ETCD_PEER_URL = "unix://etcd:2"
_START_TIMEOUT = 120


class ControlPlane:
    """A Kubernetes API on a loopback port, with RBAC, and with no node.

    What the API server sends to pods, nodes and Services goes to `egress_socket` as HTTP CONNECT,
    so that no packet leaves the machine.
    """

    def __init__(self) -> None:
        self._tokens = {user: secrets.token_hex(16) for user in (ADMIN, SIMULATOR, _CONTROLLER_MANAGER)}

    def __enter__(self) -> Self:
        self.bin = programs.install(*programs.CONTROL_PLANE_PACKAGES)
        with ExitStack() as stack:
            self.processes = Processes()
            stack.callback(self.processes.close)
            self.port = stack.enter_context(_reserve_port()).getsockname()[1]
            self._prepare_folder()
            self._start_etcd()
            self._start_api_server()
            self._install_crds()  # first, or the garbage collector learns of them half a minute late
            self._start_controller_manager()
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def kubectl(
        self, *arguments: str, stdin: str = "", check: bool = True
    ) -> subprocess.CompletedProcess[str]:
        options = [f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.folder / 'cache'}"]
        command = [str(self.bin / "kubectl"), *options, *arguments]
        result = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=120)
        if check and result.returncode:
            raise SandboxError(f"kubectl {' '.join(arguments)}: {result.stderr.strip()}")
        return result

    def create_namespace(self, name: str) -> None:
        """Create it unless it exists, with the ServiceAccount that admitting a pod takes."""
        self.api.ensure("/api/v1/namespaces", {"metadata": {"name": name}})
        self.api.ensure(f"/api/v1/namespaces/{name}/serviceaccounts", {"metadata": {"name": "default"}})

    def _install_crds(self) -> None:
        self.define(crds.definitions())

    def define(self, definitions: list[dict[str, Any]]) -> None:
        for definition in definitions:
            self.api.ensure("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)
        for spec in (definition["spec"] for definition in definitions):
            path = f"/apis/{spec['group']}/{spec['versions'][0]['name']}/{spec['names']['plural']}"
            self._await(path, partial(self.api.get, path))

    def _start_api_server(self, *more_options: str) -> None:
        self.processes.start(
            self.bin / "kube-apiserver",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={self.port}",
            "--permit-port-sharing",
            f"--etcd-servers={_ETCD_CLIENT_URL}",
            "--service-cluster-ip-range=198.19.255.0/24",
            "--authorization-mode=RBAC",
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
            "--disable-admission-plugins=TaintNodesByCondition",  # no controller here would lift its taint
            "--token-auth-file=tokens.csv",
            f"--tls-cert-file={self.certificate}",
            f"--tls-private-key-file={self.key}",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={self.key}",
            f"--service-account-signing-key-file={self.key}",
            "--egress-selector-config-file=egress.json",
            # The simulated kubelet speaks WebSocket, not the SPDY that this would translate exec into.
            "--feature-gates=TranslateStreamCloseWebsocketRequests=false",
            *more_options,
        )
        self._await("the API server", partial(self.api.get, "/readyz"))

    def _start_etcd(self) -> None:
        self.processes.start(
            self.bin / "etcd",
            "--data-dir=etcd",
            "--unsafe-no-fsync",
            "--heartbeat-interval=20",  # a lone member still waits out one election
            "--election-timeout=100",
            f"--listen-client-urls={_ETCD_CLIENT_URL}",
            f"--advertise-client-urls={_ETCD_CLIENT_URL}",
            f"--listen-peer-urls={_ETCD_PEER_URL}",
            f"--initial-advertise-peer-urls={_ETCD_PEER_URL}",
            f"--initial-cluster=default={_ETCD_PEER_URL}",
        )
        self._await("etcd", (self.folder / _ETCD_CLIENT_URL.removeprefix("unix://")).stat)

    def _start_controller_manager(self) -> None:
        self.processes.start(
            self.bin / "kube-controller-manager",
            f"--kubeconfig={self._write_kubeconfig('controllers', self._tokens[_CONTROLLER_MANAGER])}",
            f"--controllers={','.join(_CONTROLLERS)}",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=200",
            "--kube-api-burst=400",
        )
        first_product = "/api/v1/namespaces/default/serviceaccounts/default"
        self._await("the controller manager", partial(self.api.get, first_product))

    def _prepare_folder(self) -> None:
        self.folder = self.processes.folder
        self.certificate, self.key = self.folder / "tls.crt", self.folder / "tls.key"
        self.egress_socket = self.folder / "egress.sock"
        pki.write_key_pair(self.certificate, self.key)
        tls = ssl.create_default_context(cafile=self.certificate)
        self.api = Api(self.port, tls, self._tokens[ADMIN])
        self.simulator_api = Api(self.port, tls, self._tokens[SIMULATOR])
        self.kubeconfig = self._write_kubeconfig(ADMIN, self._tokens[ADMIN])
        users = (f"{token},{user},{user},system:masters\n" for user, token in self._tokens.items())
        (self.folder / "tokens.csv").write_text("".join(users))
        tunnel = {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": str(self.egress_socket)}}}
        self._write_json(
            "egress.json",
            {
                "apiVersion": "apiserver.k8s.io/v1beta1",
                "kind": "EgressSelectorConfiguration",
                "egressSelections": [{"name": "cluster", "connection": tunnel}],
            },
        )

    def _write_kubeconfig(self, name: str, token: str, namespace: str = "default") -> Path:
        cluster = {"server": self.api.url, "certificate-authority": str(self.certificate)}
        context = {"cluster": "sandbox", "user": name, "namespace": namespace}
        return self._write_json(
            f"{name}.kubeconfig",
            {
                "apiVersion": "v1",
                "kind": "Config",
                "clusters": [{"name": "sandbox", "cluster": cluster}],
                "users": [{"name": name, "user": {"token": token}}],
                "contexts": [{"name": "sandbox", "context": context}],
                "current-context": "sandbox",
            },
        )

    def _write_json(self, name: str, content: Any) -> Path:
        path = self.folder / name
        path.write_text(json.dumps(content, indent=2))
        return path

    def _await(self, what: str, probe: Callable[[], object]) -> None:
        deadline = time.monotonic() + _START_TIMEOUT
        while time.monotonic() < deadline:
            self.processes.raise_if_any_exited()
            with suppress(OSError, ApiError):
                probe()
                return
            time.sleep(0.1)
        raise SandboxError(f"{what} was not ready after {_START_TIMEOUT} s")


def _reserve_port() -> socket.socket:
    """Bound but never listening: nobody else is given the port, even while the API server is down."""
    reservation = socket.socket()
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    reservation.bind(("127.0.0.1", 0))
    return reservation
