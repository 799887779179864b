"""No pod is removed while any wait ahead of pod creation holds. The numbers are the waits' places in the loop."""

import pytest

from cnpg_unstick.model.related import Admission
from cnpg_unstick.model.snapshot import Subject
from tests.cases import Case, job
from tests.edits import annotate, answer, both, claim, forbid, objects, spec, status, unready

RECREATE = "operator-would-recreate"
BARMAN, OTHER = "barman-cloud.cloudnative-pg.io", "agent.example.com"
STOPPED = {"message": "Pre-reconcile hook stopped the reconciliation loop", "detail": OTHER}
PASSED = {"message": "Creating new Pod to reattach a PVC"}
PAST = "2026-01-01T00:00:00Z"
FAILED = [{"type": "Failed", "status": "True"}]


def store(name):
    return {"name": BARMAN, "parameters": {"barmanObjectName": name}}


def stores(*names):
    return objects(Subject.OBJECT_STORES, *({"metadata": {"name": name}} for name in names))


def deleted(find):
    return lambda case: find(case)["metadata"].update(deletionTimestamp=case.ago(1))


def hibernation_can_begin(case):
    case.annotate({"cnpg.io/hibernation": "on"}).status["phase"] = "Cluster in healthy state"


def pg_2_has_failed(case):
    case.make_unready("pg-2", state={"terminated": {"exitCode": 137}})
    case.pod("pg-2")["status"]["phase"] = "Failed"


def out_of_space(case):
    case.pod("pg-3")["status"]["initContainerStatuses"] = []
    case.make_unready("pg-3", state={"terminated": {"exitCode": 4}})


def plugin_down(case):
    case.objects[Subject.OPERATOR].append(
        {"kind": "Deployment", "metadata": {"name": "barman-cloud", "namespace": "cnpg-system"}}
    )


ORIGIN = spec(externalClusters=[{"name": "origin", "plugin": store("old")}])
WITH_OTHER = spec(plugins=[{"name": OTHER}])

# Each against the eviction of pg-3, which is broken: the guard that refuses, and words of its message.
WAITS = [
    ("W1", deleted(lambda case: case.cluster), RECREATE, "Cluster is being deleted"),
    ("W1", objects(Subject.NAMESPACE, {"metadata": {"deletionTimestamp": PAST}}), RECREATE, "Namespace"),
    ("W2", status(phase="Invalid cluster definition"), RECREATE, "Invalid"),
    ("W3", both(ORIGIN, plugin_down), RECREATE, "no available pod"),
    ("W4", annotate("cnpg.io/reconciliationLoop", "disabled"), RECREATE, "disabled"),
    ("W5", lambda case: case.set_condition("Ready", reason="not ready"), RECREATE, "no valid reason"),
    ("W6", status(phase="Cluster has incomplete or invalid image catalog"), RECREATE, "catalog"),
    ("W7", spec(imageName="postgresql:14.9"), RECREATE, "PostgreSQL 14 and the data is of 15"),
    ("W8", claim("metadata", "pg-3", ownerReferences=[]), RECREATE, "does not own PVC pg-3"),
    ("W9", status(phase="Unable to create required cluster objects"), RECREATE, "required cluster objects"),
    ("W10", both(spec(plugins=[store("backups")]), stores("other")), RECREATE, "ObjectStore backups"),
    ("W10", both(ORIGIN, spec(bootstrap={"recovery": {"source": "origin"}}), stores()), RECREATE, "ObjectStore old"),
    ("W10", both(ORIGIN, spec(replica={"enabled": False, "source": "origin"}), stores()), RECREATE, "ObjectStore old"),
    ("W10", both(WITH_OTHER, objects(Subject.OPERATOR_LOG, PASSED, STOPPED)), RECREATE, f"plugin {OTHER} stops"),
    ("W11", status(targetPrimary="pg-2"), "primary-stable", "changing"),
    ("W12", spec(replica={"enabled": False, "promotionToken": "new"}), RECREATE, "promotion token"),
    ("W13", answer("pg-2", isPrimary=True, currentLsn="F/0"), "primary-stable", "disagrees"),
    ("W14", status(phase="Instance Status Extraction Error: HTTP communication issue"), RECREATE, "HTTP"),
    ("W15", both(status(phase="Not enough disk space"), unready("pg-2")), RECREATE, "disk space"),
    ("W15", out_of_space, RECREATE, "pg-3 has no room"),
    ("W16", status(switchReplicaClusterStatus={"inProgress": True}), RECREATE, "replica cluster"),
    ("W17", status(instancesReportedState={"pg-1": {"isPrimary": False}}), RECREATE, "no status from the primary"),
    ("W17", unready("pg-1"), "others-ready", "pg-1, is not ready"),
    ("W18", hibernation_can_begin, RECREATE, "hibernation"),
    ("W19", status(currentPrimaryFailingSinceTimestamp=PAST), RECREATE, "failover"),
    ("W20", status(targetPrimary="pending"), "primary-stable", "pending"),
    ("W21", status(targetPrimary="pg-2", phase="Failing over"), "primary-stable", "pg-2"),
    ("W22", status(phase="Upgrading Postgres major version"), RECREATE, "major version"),
    ("W22", spec(imageName="postgresql:17.5"), RECREATE, "PostgreSQL 17"),
    ("W23", objects(Subject.JOBS, job("pg-4-join", conditions=FAILED)), RECREATE, "pg-4-join"),
    ("W24", objects(Subject.JOBS, job("pg-4-join", active=1)), RECREATE, "pg-4-join"),
    ("W25", pg_2_has_failed, "others-ready", "pg-2"),
    ("W26", deleted(lambda case: case.pod("pg-2")), "others-ready", "pg-2"),
    ("W27", spec(storage={"size": "2Gi"}), RECREATE, "requests 1Gi and the spec 2Gi"),
    ("W27", spec(walStorage={"size": "1Gi"}), RECREATE, "PVC pg-1-wal has yet to be made"),
    ("W27", spec(tablespaces=[{"name": "_Cold_1", "storage": {"size": "1Gi"}}]), RECREATE, "pg-1-tbs-1cold-1"),
    ("W27", spec(storage={"pvcTemplate": {"volumeAttributesClassName": "fast"}}), RECREATE, "attributes class"),
    ("W28", annotate("cnpg.io/fencedInstances", '["pg-2"]'), "others-ready", "fenced"),
    ("W28", answer("pg-2", mightBeUnavailable=True), "gate-shut", "restarting"),
    ("W28", claim("metadata", "pg-3", annotations={"cnpg.io/pvcStatus": "initializing"}), "volumes-safe", "not ready"),
]  # fmt: skip


def edited(edit, recording="memory-limit-reverted"):
    edit(case := Case.ready_to_repair(recording))
    return case


def test_with_no_wait_in_the_way_the_pod_is_removed():
    assert str(edited(both()).decision().step) == "evict pg-3"


def test_every_wait_ahead_of_pod_creation_has_its_case():
    assert {wait for wait, *_ in WAITS} == {f"W{number}" for number in range(1, 29)}


@pytest.mark.parametrize(("wait", "edit", "guard", "words"), WAITS, ids=[row[0] for row in WAITS])
def test_a_wait_ahead_of_pod_creation_refuses_the_removal(wait, edit, guard, words):
    case = edited(edit)
    assert words in case.objections_to("evict pg-3").refused[guard].message
    assert case.decision().step is None


@pytest.mark.parametrize(
    "edit",
    [
        both(spec(plugins=[store("backups")]), stores("backups")),
        both(spec(plugins=[{**store("backups"), "enabled": False}]), stores()),
        both(ORIGIN, stores()),
        both(WITH_OTHER, objects(Subject.OPERATOR_LOG, STOPPED, PASSED)),
        both(WITH_OTHER, status(pluginStatus=[{"name": OTHER, "capabilities": ["TYPE_LIFECYCLE_SERVICE"]}])),
        both(spec(replica={"enabled": False, "promotionToken": "used"}), status(lastPromotionToken="used")),
        spec(storage={"size": "2Gi", "resizeInUseVolumes": False}),
        spec(storage={"size": "1024Mi"}),
        spec(storage={"size": "500Mi"}),
    ],
)
def test_a_wait_that_is_seen_to_be_open_refuses_nothing(edit):
    assert RECREATE not in [
        objection.guard for objection in edited(edit).objections_to("evict pg-3").in_the_way
    ]


@pytest.mark.parametrize(
    "edit",
    [
        both(spec(plugins=[store("backups")]), forbid(Subject.OBJECT_STORES)),
        both(WITH_OTHER, forbid(Subject.OPERATOR_LOG)),
        both(WITH_OTHER, objects(Subject.OPERATOR_LOG, {"message": "Reconciler error"})),
        forbid(Subject.PVCS),
    ],
)
def test_a_wait_that_cannot_be_seen_stops_the_removal(edit):
    case = edited(edit)
    assert RECREATE in case.objections_to("evict pg-3").unchecked
    assert case.decision().step is None


@pytest.mark.parametrize(
    ("recording", "step", "words"),
    [
        ("objectstore-missing-broken-standby", "evict pg-3", "ObjectStore backups"),
        ("resize-refused", "evict pg-2", "cannot be grown"),
    ],
)
def test_the_recorded_waits_refuse_the_removal(recording, step, words):
    assert words in Case.ready_to_repair(recording).objections_to(step).refused[RECREATE].message


def test_no_waiver_is_offered_against_a_refusal_that_is_proven():
    case = edited(
        lambda case: case.extras["admission"].update({"pg-3": Admission(False, "denied the request")})
    )
    verdict = case.verdict()
    assert "would not come back" in verdict.next_step
    assert "waive" not in verdict.next_step + verdict.repair_message
