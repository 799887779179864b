import pytest

from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.repair.admission import pod_to_come, read_answer
from tests.cases import Case

FULL = "exceeded quota: q, requested: pods=1, used: pods=3, limited: pods=3"


def answer(status, message, case=None, name="pg-2", quotas=()):
    case = case or Case("split-1-stalled")
    case.objects[Subject.QUOTAS] = list(quotas)
    snapshot = case.snapshot()
    return read_answer(snapshot, pod_to_come(snapshot, name), status, message)


def test_the_pod_to_come_has_todays_images_and_no_role():
    pod = pod_to_come(Case("split-1-stalled").snapshot(), "pg-1")
    assert [c["image"] for c in pod["spec"]["initContainers"]] == [
        "ghcr.io/cloudnative-pg/cloudnative-pg:1.27.0"
    ]
    assert pod["metadata"]["labels"] == {
        "cnpg.io/cluster": "pg",
        "cnpg.io/instanceName": "pg-1",
        "cnpg.io/podRole": "instance",
    }


@pytest.mark.parametrize(
    ("recording", "name"), [("refused-mid-rollout", "pg-3"), ("refused-first-pod", "pg-1")]
)
def test_a_plugins_sidecar_is_added_though_no_pod_has_one_yet(recording, name):
    sidecar = pod_to_come(Case(recording).snapshot(), name)["spec"]["initContainers"][-1]
    assert (sidecar["restartPolicy"], "startupProbe" in sidecar) == ("Always", True)


@pytest.mark.parametrize(
    ("status", "message", "accepted"),
    [
        (409, "already exists", True),
        (201, "", True),
        (422, "is invalid", False),
        (500, 'failed calling webhook "x"', False),
        (403, 'User "me" cannot create resource "pods" in API group ""', None),
        (400, 'admission webhook "x" does not support dry run', None),
        (503, "etcd is away", None),
        (0, "no answer", None),
        (403, FULL, True),
        (403, FULL.replace("used: pods=3", "used: pods=4"), False),
        (
            403,
            "exceeded quota: q, requested: requests.cpu=2, used: requests.cpu=0, limited: requests.cpu=1500m",
            False,
        ),
    ],
)
def test_only_a_refusal_of_the_pod_itself_counts_as_one(status, message, accepted):
    assert answer(status, message).accepted is accepted


def test_the_old_pods_share_of_a_full_quota_is_worked_out():
    case = Case("split-1-stalled")
    case.pod("pg-2")["spec"]["containers"][0]["resources"] = {"requests": {"memory": "1Gi"}}
    message = "exceeded quota: q, requested: memory={}, used: memory=3Gi, limited: memory=3Gi"
    assert [answer(403, message.format(size), case).accepted for size in ("1024Mi", "1025Mi")] == [
        True,
        False,
    ]


def test_a_second_quota_that_is_over_its_limit_is_not_missed():
    over = {"metadata": {"name": "other"}, "status": {"hard": {"pods": "2"}, "used": {"pods": "3"}}}
    assert answer(403, FULL, quotas=[over]).accepted is False


def test_a_full_quota_does_refuse_a_pod_that_is_missing():
    assert answer(403, FULL, Case("refused-mid-rollout"), "pg-3").accepted is False


def test_a_refusal_that_quotes_the_pod_does_not_leak_its_environment():
    case = Case("split-1-stalled")
    case.spec["env"] = [{"name": "LICENCE", "value": "hunter2-hunter2"}]
    assert answer(403, "denied: LICENCE is hunter2-hunter2", case).message == "denied: LICENCE is (hidden)"
