"""Where each kind of object lives."""

from dataclasses import dataclass
from urllib.parse import quote


@dataclass(frozen=True, slots=True)
class Resource:
    group: str
    plural: str
    namespaced: bool = True

    def path(self, namespace: str | None = None, name: str | None = None, subresource: str = "") -> str:
        parts = [f"/apis/{self.group}/v1" if self.group else "/api/v1"]
        if namespace and self.namespaced:
            parts += ["namespaces", quote(namespace, safe="")]
        parts.append(self.plural)
        if name:
            parts.append(quote(name, safe=":"))
        return "/".join([*parts, subresource] if subresource else parts)


ACCESS_REVIEWS = Resource("authorization.k8s.io", "selfsubjectaccessreviews")
BACKUPS = Resource("postgresql.cnpg.io", "backups")
BUDGETS = Resource("policy", "poddisruptionbudgets")
PVCS = Resource("", "persistentvolumeclaims")
CLUSTERS = Resource("postgresql.cnpg.io", "clusters")
DEPLOYMENTS = Resource("apps", "deployments")
EVENTS = Resource("", "events")
JOBS = Resource("batch", "jobs")
LEASES = Resource("coordination.k8s.io", "leases")
NAMESPACES = Resource("", "namespaces", namespaced=False)
NODES = Resource("", "nodes", namespaced=False)
OBJECT_STORES = Resource("barmancloud.cnpg.io", "objectstores")
PODS = Resource("", "pods")
POOLERS = Resource("postgresql.cnpg.io", "poolers")
QUOTAS = Resource("", "resourcequotas")
SCHEDULES = Resource("postgresql.cnpg.io", "scheduledbackups")
VOLUMES = Resource("", "persistentvolumes", namespaced=False)
WEBHOOKS = Resource("admissionregistration.k8s.io", "mutatingwebhookconfigurations", namespaced=False)

INSTANCE_PODS = "cnpg.io/podRole=instance"
NO_CRD = "the API server does not know clusters.postgresql.cnpg.io, so CloudNativePG is not installed there"
