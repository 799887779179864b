"""What the controller's own ServiceAccount can and cannot do, asked of a real API server."""

from datetime import UTC, datetime
from urllib.parse import urlencode

import pytest

from cnpg_unstick.cnpg.unrecoverable import MARK, marking, taking_back
from cnpg_unstick.sandbox.control_plane import Api
from tests.manifests.admission import POLICIES, apply, await_policies, eventually, refusal, type_warnings
from tests.manifests.rendering import overlay
from tests.plane import AuditedPlane

PODS = "/api/v1/namespaces/shop/pods"
PVCS = "/api/v1/namespaces/shop/persistentvolumeclaims"
JOBS = "/apis/batch/v1/namespaces/shop/jobs"
CLUSTERS = "/apis/postgresql.cnpg.io/v1/namespaces/shop/clusters"
STATUS = f"{CLUSTERS}/pg/status"
DRY_RUN = "?dryRun=All"
CUSTOM_CONF = "/var/lib/postgresql/data/pgdata/custom.conf"
# Every pod here is unscheduled, so a connection that RBAC and admission let through ends like this.
ADMITTED_CONNECTION = ("does not have a host assigned", "address not allowed")

INSTANCE = {"cnpg.io/podRole": "instance"}
POD_LABELS = {
    "primary": INSTANCE | {"cnpg.io/instanceRole": "primary"},
    "primary-by-old-label": INSTANCE | {"role": "primary"},
    "standby": INSTANCE | {"cnpg.io/instanceRole": "replica"},
    "outgoing-primary": INSTANCE | {"cnpg.io/instanceRole": "unhealthy", "role": "unhealthy"},
    "role-from-a-later-release": INSTANCE | {"cnpg.io/instanceRole": "witness"},
    "running-without-a-role": INSTANCE,
    "never-started": INSTANCE,
    "pooler": {"cnpg.io/podRole": "pooler"},
    "unlabelled": {},
}
REMOVABLE = ["standby", "never-started"]
PROTECTED = [name for name in POD_LABELS if name not in REMOVABLE]


def condition(name: str, status: str) -> dict:
    moment = "2026-01-01T00:00:00Z"
    return {"type": name, "status": status, "reason": "Test", "message": "", "lastTransitionTime": moment}


READY, ARCHIVING = condition("Ready", "True"), condition("ContinuousArchiving", "True")
STALLED = condition("cnpg-unstick.io/Stalled", "True")
REPORT = {"conditions": [READY, ARCHIVING, STALLED]}
SWITCHOVER = {
    "targetPrimary": "pg-2",
    "targetPrimaryTimestamp": "2026-01-01T00:00:00.000000Z",
    "phase": "Switchover in progress",
    "phaseReason": "Switching over to pg-2",
    "conditions": [condition("Ready", "False"), ARCHIVING],
}


def pod(name: str, labels: dict | None = None) -> dict:
    containers = [{"name": "postgres", "image": "postgres"}, {"name": "sidecar", "image": "sidecar"}]
    return {"metadata": {"name": name, "labels": labels}, "spec": {"containers": containers}}


def requesting(size: str) -> dict:
    return {"spec": {"resources": {"requests": {"storage": size}}}}


def evict(api: Api, name: str) -> str | None:
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    return refusal(api.post, f"{PODS}/{name}/eviction{DRY_RUN}", eviction)


def delete(api: Api, name: str) -> str | None:
    return refusal(api.delete, f"{PODS}/{name}{DRY_RUN}")


def delete_by_uid(plane: AuditedPlane, api: Api, name: str, **options: object) -> str | None:
    uid = plane.api.get(f"{PODS}/{name}")["metadata"]["uid"]
    body = {"kind": "DeleteOptions", "apiVersion": "v1", "dryRun": ["All"], "preconditions": {"uid": uid}}
    return refusal(api.request, "DELETE", f"{PODS}/{name}", body | options)


def patch_status(api: Api, status: dict) -> str | None:
    return refusal(api.patch, STATUS + DRY_RUN, {"status": status})


def connect(api: Api, path: str) -> str | None:
    answer = refusal(api.get, f"{PODS}/{path}")
    return None if answer.endswith(ADMITTED_CONNECTION) else answer


def execute(api: Api, *command: str, container: str = "postgres") -> str | None:
    query = urlencode({"container": container, "command": command, "stdout": "true"}, doseq=True)
    return connect(api, f"standby/exec?{query}")


def leases(namespace: str) -> str:
    return f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"


def record(plane: AuditedPlane, **metadata: object) -> dict:
    cluster = plane.api.get(f"{CLUSTERS}/pg")
    owner = {key: cluster[key] for key in ("apiVersion", "kind")}
    owner |= {key: cluster["metadata"][key] for key in ("name", "uid")}
    usual = {"name": "cnpg-unstick-pg", "labels": {"cnpg-unstick.io/state": "x"}, "ownerReferences": [owner]}
    return {"metadata": usual | metadata}


def event(component: str = "cnpg-unstick", **about: str) -> dict:
    cluster = {"apiVersion": "postgresql.cnpg.io/v1", "kind": "Cluster", "namespace": "shop", "name": "pg"}
    return {"metadata": {"name": "e"}, "source": {"component": component}, "involvedObject": cluster | about}


@pytest.fixture(scope="module")
def plane(control_plane: AuditedPlane) -> AuditedPlane:
    api = control_plane.api
    for namespace in ("cnpg-system", "shop"):
        control_plane.create_namespace(namespace)
    cluster = {"apiVersion": "postgresql.cnpg.io/v1", "kind": "Cluster", "metadata": {"name": "pg"}}
    api.post(CLUSTERS, cluster | {"spec": {"instances": 2}})
    status = {"currentPrimary": "pg-1", "targetPrimary": "pg-1", "instanceNames": ["pg-1", "pg-2"]}
    api.patch(STATUS, {"status": status | {"phase": "Upgrading cluster", "conditions": [READY, ARCHIVING]}})
    for name, labels in POD_LABELS.items():
        api.post(PODS, pod(name, labels))
    api.patch(f"{PODS}/running-without-a-role/status", {"status": {"phase": "Running"}})
    for name in ("placed-primary", "ready-primary"):
        body = pod(name, POD_LABELS["primary"])
        api.post(PODS, body | {"spec": body["spec"] | {"nodeName": "node-1"}})
    api.patch(
        f"{PODS}/ready-primary/status", {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}
    )
    return control_plane


@pytest.fixture(scope="class")
def us(plane: AuditedPlane, request: pytest.FixtureRequest) -> Api:
    """The ServiceAccount, under the components that the test class names."""
    apply(plane, overlay(*request.cls.components))
    return plane.api_for("cnpg-system", "cnpg-unstick")


class TestObserving:
    components = ()

    @pytest.mark.parametrize("scheme", ["http", "https"])
    def test_it_reads_an_instances_status(self, us, scheme):
        assert connect(us, f"{scheme}:standby:8000/proxy/pg/status") is None
        assert connect(us, f"{scheme}:standby:9187/proxy/metrics") is None

    @pytest.mark.parametrize(
        "path",
        [
            "https:standby:8000/proxy/update",
            "https:standby:8000/proxy/pg/status/../../update",
            "https:standby:8000/proxy/update?path=/pg/status",
            "https:standby:8000/proxy",
            "https:standby:9187/proxy/pg/status",
            "https:standby:8000/proxy/metrics",
            "http:standby:9187/proxy/debug/pprof",
            "standby/proxy/pg/status",
        ],
    )
    def test_it_reaches_no_other_path_or_port(self, us, path):
        assert "may only read /pg/status" in connect(us, path)

    def test_it_posts_events_about_clusters(self, us):
        us.post(f"/api/v1/namespaces/shop/events{DRY_RUN}", event())

    @pytest.mark.parametrize(
        "body", [event("cloudnative-pg"), event(kind="Backup"), event(apiVersion="cluster.x-k8s.io/v1")]
    )
    def test_it_posts_no_other_event(self, us, body):
        assert "may only post Events" in refusal(us.post, f"/api/v1/namespaces/shop/events{DRY_RUN}", body)

    def test_it_takes_and_renews_its_leader_lease(self, us):
        lease = us.post(leases("cnpg-system"), {"metadata": {"name": "cnpg-unstick"}})
        us.request("PUT", f"{leases('cnpg-system')}/cnpg-unstick", lease | {"spec": {"holderIdentity": "a"}})

    def test_it_cannot_take_the_operators_lease(self, us):
        lease = {"metadata": {"name": "db9c8771.cnpg.io"}}
        assert "may only write its leader Lease" in refusal(us.post, leases("cnpg-system"), lease)

    def test_it_can_change_no_cluster_and_no_pod(self, us):
        assert "cannot patch" in patch_status(us, REPORT)
        assert "cannot create" in evict(us, "standby")
        assert "cannot delete" in delete(us, "standby")
        assert "cannot get" in execute(us, "cat", CUSTOM_CONF)


class TestReporting:
    components = ("conditions",)

    def test_it_sets_changes_and_clears_its_own_conditions(self, us):
        for ours in ([STALLED], [STALLED | {"status": "False"}], []):
            us.patch(STATUS, {"status": {"conditions": [READY, *ours, ARCHIVING]}})

    @pytest.mark.parametrize(
        "conditions",
        [
            pytest.param([READY, STALLED], id="dropped"),
            pytest.param([READY, ARCHIVING | {"status": "False"}], id="changed"),
            pytest.param([READY, ARCHIVING, ARCHIVING], id="doubled"),
            pytest.param([READY, ARCHIVING, condition("Other", "True")], id="added"),
            pytest.param(None, id="all dropped"),
        ],
    )
    def test_it_leaves_other_conditions_alone(self, us, conditions):
        assert "this change to status.conditions" in patch_status(us, {"conditions": conditions})

    @pytest.mark.parametrize("status", [{"currentPrimary": "pg-2"}, {"phase": None}, {"image": "other"}])
    def test_it_changes_drops_and_adds_no_other_field(self, us, status):
        assert f"this change to status.{next(iter(status))}" in patch_status(us, status)

    def test_it_cannot_switch_over(self, us):
        assert "may not make this change" in patch_status(us, SWITCHOVER)


class TestRepairing:
    components = ("repair",)

    def test_it_switches_over(self, us):
        assert patch_status(us, SWITCHOVER) is None

    @pytest.mark.parametrize(
        "change",
        [
            {"targetPrimary": "pending"},
            {"phase": "Cluster in healthy state"},
            {"currentPrimary": "pg-2"},
            {"conditions": [condition("Ready", "Unknown"), ARCHIVING]},
            {"conditions": [ARCHIVING]},
            {"conditions": [condition("Ready", "False")]},
        ],
    )
    def test_nothing_else_passes_as_a_switchover(self, us, change):
        assert "may not make this change" in patch_status(us, SWITCHOVER | change)

    def test_it_sets_no_condition_without_that_component(self, us):
        assert "this change to status.conditions" in patch_status(us, REPORT)

    @pytest.mark.parametrize("remove", [evict, delete])
    @pytest.mark.parametrize("name", REMOVABLE)
    def test_it_removes_instances_that_are_not_primary(self, us, remove, name):
        assert remove(us, name) is None

    @pytest.mark.parametrize("remove", [evict, delete])
    @pytest.mark.parametrize("name", PROTECTED)
    def test_it_removes_no_other_pod(self, us, remove, name):
        assert "may only remove instance pods" in remove(us, name)

    def test_it_ends_no_outage_without_that_component(self, plane, us):
        assert "may only remove instance pods" in delete_by_uid(plane, us, "placed-primary")
        assert 'cannot delete resource "jobs"' in refusal(us.delete, f"{JOBS}/join{DRY_RUN}")

    def test_the_eviction_policy_sees_new_pods_after_a_reinstall(self, plane, us):
        # Removing a policy stops the API server's watch on its parameters, unless something else shares it.
        plane.api.delete(f"{POLICIES}/cnpg-unstick-pod-eviction")
        await_policies(plane)
        assert evict(us, "primary") is None

        apply(plane, overlay(*self.components))
        plane.api.post(PODS, pod("later-primary", POD_LABELS["primary"]))
        assert "may only remove instance pods" in eventually(lambda: evict(us, "later-primary"), timeout=10)

    def test_its_admission_probe_gets_as_far_as_the_name_clash(self, us):
        assert "already exists" in refusal(us.post, PODS + DRY_RUN, pod("standby"))

    def test_it_creates_no_real_pod(self, us):
        assert "only create pods as a dry run" in refusal(us.post, PODS, pod("new"))

    def test_it_keeps_a_repair_record(self, plane, us):
        lease = us.post(leases("shop"), record(plane))
        path = f"{leases('shop')}/cnpg-unstick-pg"
        us.request("PUT", path, lease | {"spec": {"holderIdentity": "a"}})
        plane.api.delete(path)

    @pytest.mark.parametrize(
        "metadata", [{"name": "pg"}, {"name": "cnpg-unstick"}, {"labels": None}, {"ownerReferences": None}]
    )
    def test_it_creates_no_other_lease(self, plane, us, metadata):
        assert "its own repair records" in refusal(us.post, leases("shop"), record(plane, **metadata))

    def test_it_cannot_take_over_a_lease_that_only_has_a_records_name(self, plane, us):
        theirs = plane.api.post(leases("shop"), record(plane, labels=None))["metadata"]
        path = f"{leases('shop')}/cnpg-unstick-pg"
        answer = refusal(us.request, "PUT", path, record(plane, resourceVersion=theirs["resourceVersion"]))
        plane.api.delete(path)
        assert "its own repair records" in answer


class TestEndingAnOutage:
    components = ("repair", "outage")

    def test_it_deletes_a_primary_that_is_not_ready(self, plane, us):
        assert delete_by_uid(plane, us, "placed-primary") is None

    def test_it_deletes_no_primary_that_is_ready(self, plane, us):
        assert "that is not ready" in delete_by_uid(plane, us, "ready-primary")

    def test_it_deletes_none_by_force_or_by_name_alone(self, plane, us):
        assert "never by force" in delete_by_uid(plane, us, "placed-primary", gracePeriodSeconds=0)
        assert "by its UID" in delete(us, "placed-primary")

    def test_it_evicts_no_primary_and_deletes_no_other_pod(self, plane, us):
        assert "may only remove instance pods" in evict(us, "placed-primary")
        assert "may only remove instance pods" in delete_by_uid(plane, us, "pooler")

    def test_it_deletes_only_a_clusters_join_job_that_has_not_succeeded(self, plane, us):
        owners = record(plane)["metadata"]["ownerReferences"]
        jobs = {
            "join": ("join", owners),
            "done": ("join", owners),
            "upgrade": ("major-upgrade", owners),
            "stray": ("join", []),
        }
        template = {"spec": pod("")["spec"] | {"restartPolicy": "Never"}}
        for name, (role, references) in jobs.items():
            metadata = {"name": name, "labels": {"cnpg.io/jobRole": role}, "ownerReferences": references}
            plane.api.post(JOBS, {"metadata": metadata, "spec": {"template": template}})
        plane.api.patch(f"{JOBS}/done/status", {"status": {"succeeded": 1}})
        answers = {name: refusal(us.delete, f"{JOBS}/{name}{DRY_RUN}") for name in jobs}
        assert answers.pop("join") is None
        assert all("may only delete a Cluster's join Job" in answer for answer in answers.values())


class TestResizing:
    components = ("repair", "resize")

    @pytest.fixture(autouse=True, scope="class")
    @staticmethod
    def _claims(plane):
        growing = {
            "metadata": {"name": "growing"},
            "provisioner": "example.com/x",
            "allowVolumeExpansion": True,
        }
        plane.api.post("/apis/storage.k8s.io/v1/storageclasses", growing)
        template = {"pvcTemplate": {"resources": {"requests": {"storage": "3Gi"}}}}
        plane.api.patch(f"{CLUSTERS}/pg", {"spec": {"storage": {"size": "5Gi"}, "walStorage": template}})
        owners = record(plane)["metadata"]["ownerReferences"]
        for name, role, references in (
            ("data", "PG_DATA", owners),
            ("wal", "PG_WAL", owners),
            ("stray", "PG_DATA", []),
        ):
            metadata = {"name": name, "labels": {"cnpg.io/pvcRole": role}, "ownerReferences": references}
            spec = {
                "accessModes": ["ReadWriteOnce"],
                "storageClassName": "growing",
                **requesting("2Gi")["spec"],
            }
            plane.api.post(PVCS, {"metadata": metadata, "spec": spec})
            plane.api.patch(
                f"{PVCS}/{name}/status", {"status": {"phase": "Bound", "capacity": {"storage": "1Gi"}}}
            )

    @pytest.mark.parametrize(("name", "size", "more"), [("data", "5Gi", "5121Mi"), ("wal", "3Gi", "4Gi")])
    def test_it_grows_a_pvc_to_the_size_in_the_spec_and_no_further(self, us, name, size, more):
        def grow(to):
            return refusal(us.patch, f"{PVCS}/{name}{DRY_RUN}", requesting(to))

        assert "beyond the size" in eventually(lambda: grow(more), timeout=20)
        eventually(lambda: grow(size) is None, timeout=20)

    @pytest.mark.parametrize(
        "patch",
        [
            {"spec": {"resources": {"requests": {"storage": "1500Mi"}}}},
            {"metadata": {"finalizers": None}},
            {"metadata": {"labels": {"cnpg.io/pvcRole": "PG_WAL"}}},
            {"metadata": {"annotations": {"cnpg.io/pvcStatus": "detached"}}},
            {"spec": {"volumeName": "another"}},
        ],
    )
    def test_it_changes_nothing_else(self, us, patch):
        assert "may only raise the size" in refusal(us.patch, f"{PVCS}/data{DRY_RUN}", patch)

    def test_it_grows_no_other_pvc_and_deletes_none(self, us):
        assert "a Cluster's PVC" in refusal(us.patch, f"{PVCS}/stray{DRY_RUN}", requesting("3Gi"))
        assert "cannot delete" in refusal(us.delete, f"{PVCS}/data{DRY_RUN}")


class TestRebuilding:
    components = ("repair", "logs", "rebuild")
    now = datetime(2026, 1, 1, tzinfo=UTC)

    def annotate(self, api, name, annotations, query=DRY_RUN, **metadata):
        return refusal(
            api.patch, f"{PODS}/{name}{query}", {"metadata": {"annotations": annotations, **metadata}}
        )

    def test_it_marks_only_a_standby(self, us):
        assert [name for name in POD_LABELS if not self.annotate(us, name, marking(self.now))] == ["standby"]

    def test_it_changes_nothing_else(self, us):
        deadline = {"spec": {"activeDeadlineSeconds": 1}}
        answers = (
            self.annotate(us, "standby", marking(self.now) | {"other": "x"}),
            self.annotate(us, "standby", marking(self.now), labels={"cnpg.io/instanceRole": "primary"}),
            self.annotate(us, "standby", {MARK: "true"}),
            refusal(
                us.patch,
                f"{PODS}/standby{DRY_RUN}",
                deadline | {"metadata": {"annotations": marking(self.now)}},
            ),
        )
        assert all("may only mark a pod" in answer for answer in answers)

    def test_it_takes_back_its_own_mark_also_from_a_primary_and_never_the_owners(self, plane, us):
        self.annotate(plane.api, "primary", {MARK: "true"}, "")
        assert "its own mark" in self.annotate(us, "primary", taking_back(self.now))
        self.annotate(plane.api, "primary", marking(self.now), "")
        assert self.annotate(us, "primary", taking_back(self.now), "") is None


class TestForwardingPorts:
    components = ("status-via-port-forward",)

    def test_it_forwards_the_status_port(self, us):
        assert connect(us, "standby/portforward?ports=8000") is None
        assert connect(us, "standby/portforward?ports=9187") is None

    @pytest.mark.parametrize("query", ["ports=5432", "ports=8000,5432", ""])
    def test_it_asks_for_no_other_port(self, us, query):
        assert "may only forward port 8000" in connect(us, f"standby/portforward?{query}")

    def test_it_gives_up_the_proxy(self, us):
        assert "cannot get" in connect(us, "https:standby:8000/proxy/pg/status")


class TestEveryRight:
    components = ("conditions", "repair", "outage", "exec", "status-via-port-forward")

    def test_it_reports_and_switches_over(self, us):
        assert patch_status(us, REPORT) is None
        assert patch_status(us, SWITCHOVER) is None

    def test_it_reads_custom_conf(self, us):
        assert execute(us, "cat", CUSTOM_CONF) is None

    def test_it_runs_nothing_else(self, us):
        assert "may only run cat" in execute(us, "psql")
        assert "may only run cat" in execute(us, "cat", CUSTOM_CONF, "/etc/passwd")
        assert "may only run cat" in execute(us, "cat", CUSTOM_CONF, container="sidecar")

    def test_it_cannot_edit_a_spec_or_read_a_secret(self, us):
        assert "cannot patch" in refusal(us.patch, f"{CLUSTERS}/pg", {"spec": {"instances": 1}})
        assert "cannot list" in refusal(us.get, "/api/v1/namespaces/shop/secrets")

    @pytest.mark.usefixtures("us")
    @pytest.mark.parametrize(
        ("namespace", "name"), [("cnpg-system", "cnpg-unstick-2"), ("shop", "cnpg-unstick")]
    )
    def test_no_policy_holds_back_anyone_else(self, plane, namespace, name):
        plane.api.post(f"/api/v1/namespaces/{namespace}/serviceaccounts", {"metadata": {"name": name}})
        grant = ("--clusterrole=cluster-admin", f"--serviceaccount={namespace}:{name}")
        plane.kubectl("create", "clusterrolebinding", f"other-{namespace}", *grant)
        other = plane.api_for(namespace, name)

        other.post(PODS, pod(f"from-{namespace}"))
        other.post(leases("shop") + DRY_RUN, {"metadata": {"name": "any"}})
        other.post(f"/api/v1/namespaces/shop/events{DRY_RUN}", event("cloudnative-pg"))
        assert evict(other, "primary") is None
        assert delete(other, "primary") is None
        assert patch_status(other, {"currentPrimary": "pg-2", "conditions": None}) is None
        assert execute(other, "psql") is None
        assert connect(other, "https:primary:8000/proxy/update") is None
        assert connect(other, "primary/portforward?ports=5432") is None

    @pytest.mark.usefixtures("us")
    def test_the_policies_type_check(self, plane):
        assert type_warnings(plane, overlay(*self.components)) == {}
