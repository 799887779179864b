"""The operator goes by an object's controlling owner, and not by its label."""

import pytest

from cnpg_unstick.model.snapshot import Subject
from tests.cases import Case, job

OURS = {"apiVersion": "postgresql.cnpg.io/v1", "kind": "Cluster", "name": "pg", "controller": True}
STRANGERS = {
    "a CronJob": [{**OURS, "apiVersion": "batch/v1", "kind": "CronJob"}],
    "another Cluster": [{**OURS, "name": "other"}],
    "another project's Cluster": [{**OURS, "apiVersion": "cluster.x-k8s.io/v1beta1"}],
    "an owner that does not control": [{**OURS, "controller": False}],
    "nobody": None,
}


def with_failed_job(owners):
    case, failed = Case("healthy"), job("dump", failed=1, conditions=[{"type": "Failed", "status": "True"}])
    failed["metadata"] |= {"uid": "1", "ownerReferences": owners}
    case.objects[Subject.JOBS] = [failed]
    return case


def test_the_clusters_own_failed_job_is_a_stall():
    assert with_failed_job([OURS]).verdict().reason == "JobFailed"


@pytest.mark.parametrize("owners", STRANGERS.values(), ids=STRANGERS)
def test_a_failed_job_with_only_the_label_is_ignored(owners):
    assert with_failed_job(owners).verdict().state == "Healthy"


@pytest.mark.parametrize("owners", STRANGERS.values(), ids=STRANGERS)
def test_a_pod_or_claim_with_only_the_label_is_not_the_clusters(owners):
    case = Case("healthy")
    for subject in (Subject.PODS, Subject.PVCS):
        case.find(subject, "pg-3")["metadata"]["ownerReferences"] = owners and [
            {**owner, "uid": case.cluster["metadata"]["uid"]} for owner in owners
        ]
    snapshot = case.snapshot()
    assert [i.name for i in snapshot.instances] == [c.name for c in snapshot.pvcs] == ["pg-1", "pg-2"]
