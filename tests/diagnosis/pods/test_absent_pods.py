"""A pod that is not created."""

from dataclasses import replace

import pytest

from cnpg_unstick.cnpg import phases
from cnpg_unstick.diagnosis.progress import remember
from cnpg_unstick.model.related import Admission
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.repair.decide import decide
from tests.cases import Case, words_of
from tests.diagnosis.making import HEALTHY, assert_names_the_cause, assert_stalled, operator_says
from tests.edits import both, spec, status

SIDECAR_REFUSAL = "startupProbe: Forbidden: may not be set for init containers without restartPolicy=Always"


def not_begun(case):
    case.objects |= {Subject.PODS: [], Subject.PVCS: []}
    case.cluster["status"] = {}


CAUSES = {
    "a Job that cannot be made": (
        HEALTHY,
        both(spec(instances=4), operator_says("Unable to create Job", "exceeded quota: jobs")),
        "PodCreationRefused",
        "ResourceQuota",
    ),
    "a missing Backup": (
        HEALTHY,
        both(not_begun, spec(bootstrap={"recovery": {"backup": {"name": "nightly"}}})),
        "BootstrapSourceMissing",
        "nightly",
    ),
    "every claim lost": (
        HEALTHY,
        both(not_begun, status(phase=phases.UNRECOVERABLE, phaseReason="no PVCs exist")),
        "Unrecoverable",
        "no PVCs exist",
    ),
}


@pytest.mark.parametrize("cause", CAUSES)
def test_it_names_the_cause_and_not_its_look_alike(cause):
    assert_names_the_cause(*CAUSES[cause])


@pytest.mark.parametrize(
    ("refusal", "kubernetes", "cause", "not_the_cause"),
    [
        (SIDECAR_REFUSAL, (1, 26), "Kubernetes 1.26 does not have", "env-injector"),
        (SIDECAR_REFUSAL, (1, 32), "env-injector", "Upgrade Kubernetes"),
        ("exceeded quota: small, requested: pods=1", (1, 32), "ResourceQuota", "env-injector"),
        ('violates PodSecurity "restricted:latest"', (1, 32), "Pod Security admission", "env-injector"),
        (
            'admission webhook "validate.kyverno.svc" denied the request',
            (1, 32),
            "admission policy",
            "env-injector",
        ),
    ],
)
def test_a_refusal_is_quoted_and_traced_to_its_cause(refusal, kubernetes, cause, not_the_cause):
    case = Case("refused-mid-rollout")
    case.extras |= {"admission": {"pg-3": Admission(False, refusal)}, "kubernetes": kubernetes}
    verdict = assert_stalled(case, "PodCreationRefused", refusal, cause)
    assert (verdict.confidence, not_the_cause in words_of(verdict)) == ("proven", False)


def test_a_webhook_whose_selector_does_not_match_is_no_suspect():
    case = Case("refused-mid-rollout")
    del case.objects[Subject.NAMESPACE][0]["metadata"]["labels"]["env-injector"]
    assert "env-injector" not in words_of(case.verdict())


def test_a_pod_that_has_only_just_gone_is_not_refused():
    case = Case("split-1-stalled")
    before = remember(None, case.snapshot())
    case.remove_pod("pg-2")
    snapshot = case.snapshot()
    assert decide(replace(snapshot, history=remember(before, snapshot))).verdict.state == "Progressing"
