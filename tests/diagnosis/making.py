"""Troubles that no recording shows, made by editing one that is close."""

from tests.cases import Case, words_of

HEALTHY = "healthy-1.30"
CRASHING = {"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "restartCount": 5}
HOOK = "Pre-reconcile hook stopped the reconciliation loop"


def operator_says(*words, **when):
    return lambda case: case.operator_logs(*words, **when)


def condition(kind, **fields):
    return lambda case: case.set_condition(kind, **fields)


def verdict_of(recording, edit):
    case = Case(recording, stall_after="1s")
    edit(case)
    return case.verdict()


def assert_names_the_cause(recording, edit, reason, words):
    verdict = verdict_of(recording, edit)
    assert verdict.reason == reason
    assert words in words_of(verdict)
    assert "PodCreationRefused" not in words_of(verdict)


def rolling():
    """A healthy Cluster whose phase has been otherwise for some minutes."""
    case = Case("healthy")
    case.status["phase"] = "Upgrading cluster"
    case.set_condition("Ready", status="False", lastTransitionTime=case.ago(150))
    return case


def assert_stalled(case, reason, *words):
    verdict = case.verdict()
    assert (verdict.state, verdict.reason) == ("Stalled", reason)
    assert all(word in words_of(verdict) for word in words), words_of(verdict)
    return verdict


def under_operator(case, commit):
    [container] = case.deployment["spec"]["template"]["spec"]["containers"]
    next(v for v in container["env"] if v["name"] == "OPERATOR_IMAGE_NAME")["value"] = (
        f"cloudnative-pg:{commit}"
    )
    case.status.update(
        cloudNativePGCommitHash=commit, cloudNativePGOperatorHash="new", availableArchitectures=[]
    )
    return case
