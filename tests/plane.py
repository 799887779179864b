"""The sandbox's control plane with what tests and benchmarks need: an audit log, accounts, outages and more CRDs."""

import os
from pathlib import Path
from typing import Any

import yaml

from cnpg_unstick.sandbox.control_plane import Api, ControlPlane, crds
from tests import audit

CRD_FOLDER = "CNPG_UNSTICK_CRDS"  # the variable that names a folder of real ones
SMALL_CRDS = (*crds.definitions(), crds.definition("acid.zalan.do", "postgresql"))


class AuditedPlane(ControlPlane):
    def __init__(self, *, with_crds: bool = True) -> None:
        super().__init__()
        self._with_crds = with_crds

    def audit_log(self, user: str | None = None) -> list[audit.AuditEntry]:
        """Every finished request for a resource, oldest first, but those of Kubernetes itself."""
        return [entry for entry in audit.read(self.folder / "audit.log") if user in (None, entry.user)]

    def writes(self, user: str | None = None) -> list[audit.AuditEntry]:
        return [entry for entry in self.audit_log(user) if entry.is_write]

    def api_for(self, namespace: str, service_account: str) -> Api:
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{service_account}/token"
        token = self.api.post(path, {"spec": {"expirationSeconds": 86400}})["status"]["token"]
        return Api(self.port, self.api.tls, token)

    def kubeconfig_for(self, namespace: str, service_account: str) -> Path:
        token = self.api_for(namespace, service_account).token
        return self._write_kubeconfig(f"{namespace}.{service_account}", token, namespace)

    def install_crds(self) -> None:
        """Where the folder defines a resource twice, the file whose name sorts last wins."""
        self.define(list({each["metadata"]["name"]: each for each in (*SMALL_CRDS, *_real_crds())}.values()))

    def stop_api_server(self) -> None:
        """Kill it, as a crash would. etcd and the port are kept for `start_api_server`."""
        self.processes.stop("kube-apiserver")

    def start_api_server(self) -> None:
        self._start_api_server()
        # Its watches have backed off, and it would collect no garbage for up to a minute.
        self.processes.stop("kube-controller-manager")
        self._start_controller_manager()

    def _install_crds(self) -> None:
        if self._with_crds:
            self.install_crds()

    def _start_api_server(self, *more_options: str) -> None:
        policy = self._write_json("audit-policy.json", audit.POLICY)
        auditing = f"--audit-policy-file={policy}", "--audit-log-path=audit.log", "--audit-log-maxsize=100000"
        super()._start_api_server(*auditing, *more_options)


def _real_crds() -> list[dict[str, Any]]:
    if not (folder := os.environ.get(CRD_FOLDER)):
        return []
    found = [
        document
        for path in sorted(Path(folder).glob("*.yaml"))
        for document in yaml.load_all(path.read_bytes(), yaml.CSafeLoader)
        if isinstance(document, dict) and document.get("kind") == "CustomResourceDefinition"
    ]
    assert found, f"{CRD_FOLDER} names {folder}, which has no .yaml file with a CRD"
    return found
