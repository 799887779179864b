"""Switchovers, failovers, promotions and demotions that do not end."""

import pytest

from tests.cases import Case
from tests.diagnosis.making import HEALTHY, assert_names_the_cause, assert_stalled, operator_says, rolling
from tests.edits import annotate, answer, both, spec, status, unready

CAUSES = {
    "two primaries": (
        HEALTHY,
        answer("pg-3", isPrimary=True, currentLsn="0/7000000"),
        "TwoPrimaries",
        "pg-3 steps down",
    ),
    "an unused token": (
        HEALTHY,
        spec(replica={"enabled": False, "promotionToken": "abc"}),
        "PromotionStuck",
        "token",
    ),
    "a demotion, which fences": (
        HEALTHY,
        both(
            status(switchReplicaClusterStatus={"inProgress": True}),
            annotate("cnpg.io/fencedInstances", '["*"]'),
        ),
        "DemotionStuck",
        "Do not lift the fence",
    ),
    "no quorum": (
        HEALTHY,
        both(unready("pg-1"), operator_says("Strong consistency check failed. Preventing failover.")),
        "FailoverDenied",
        "can lose commits",
    ),
}


@pytest.mark.parametrize("cause", CAUSES)
def test_it_names_the_cause_and_not_its_look_alike(cause):
    assert_names_the_cause(*CAUSES[cause])


def test_a_target_that_never_promotes_blocks_the_switchover():
    case = rolling()
    case.status.update(targetPrimary="pg-2", targetPrimaryTimestamp=case.ago(60))
    assert_stalled(case, "SwitchoverBlocked", "pg-2 was asked to take over")


def test_a_target_that_is_not_streaming_blocks_the_switchover():
    case = Case("supervised-wait")
    case.spec["primaryUpdateStrategy"], case.status["phase"] = "unsupervised", "Upgrading cluster"
    for standby in ("pg-2", "pg-3"):
        case.answers[standby]["isWalReceiverActive"] = False
    assert_stalled(case, "SwitchoverBlocked", "not streaming")
