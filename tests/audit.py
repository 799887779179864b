"""Who asked the API server for what, from its own audit log."""

import json
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

_WRITE_VERBS = ("create", "update", "patch", "delete", "deletecollection")

POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived", "ResponseStarted"],
    "rules": [
        {"level": "None", "users": ["system:apiserver", "system:kube-controller-manager"]},
        {"level": "None", "nonResourceURLs": ["*"]},
        {"level": "Request", "verbs": _WRITE_VERBS},
        {"level": "Metadata"},
    ],
}


@dataclass(frozen=True)
class AuditEntry:
    time: datetime
    user: str
    verb: str
    resource: str  # with its subresource, as in RBAC: "pods/eviction"
    namespace: str
    name: str
    status: int
    dry_run: bool
    body: Any

    @property
    def is_write(self) -> bool:
        """Whether it changed something: a refused request or a dry run did not."""
        return self.verb in _WRITE_VERBS and self.status < 400 and not self.dry_run


def read(log: Path) -> list[AuditEntry]:
    *lines, _unfinished = log.read_bytes().split(b"\n")
    return [_entry(json.loads(line)) for line in lines]


def _entry(event: dict[str, Any]) -> AuditEntry:
    target = event.get("objectRef", {})
    body = event.get("requestObject")
    options = body.get("deleteOptions", body) if isinstance(body, dict) else {}
    return AuditEntry(
        time=datetime.fromisoformat(event["requestReceivedTimestamp"]),
        user=event.get("impersonatedUser", event["user"]).get("username", ""),
        verb=event["verb"],
        resource="/".join(filter(None, [target.get("resource"), target.get("subresource")])),
        namespace=target.get("namespace", ""),
        name=target.get("name", ""),
        status=event.get("responseStatus", {}).get("code", 0),
        dry_run="dryRun=" in event["requestURI"] or bool(options.get("dryRun")),
        body=body,
    )
