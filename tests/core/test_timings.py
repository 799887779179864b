from datetime import timedelta

import pytest

from cnpg_unstick.model.timings import Timings


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        ({"claim_lifetime": timedelta(seconds=15)}, "a claim must outlive its request"),
        ({"oldest_survey": timedelta(seconds=15)}, "a claim must outlive its request"),
        ({"write_seconds": 10, "lease_seconds": 20}, "a claim must outlive its request"),
        ({"renew_after": timedelta(seconds=20)}, "a hold must be renewed before it lapses"),
        ({"rest": timedelta(seconds=60)}, "a repair must settle for longer than a Cluster rests"),
        ({"lease_seconds": 14}, "the leader's last write must end no later than its Lease"),
        ({"renew_deadline_seconds": 11}, "the leader's last write must end no later than its Lease"),
        ({"lease_retry_seconds": 10}, "the leader must renew before its deadline"),
    ],
)
def test_timings_in_an_unsafe_order_are_refused(change, rule):
    with pytest.raises(ValueError, match=f"unsafe: {rule}\\.$"):
        Timings(**change)


def test_the_released_constants_keep_their_values():
    from cnpg_unstick.controller.leader import DEADLINE_SECONDS, LEASE_SECONDS, RETRY_SECONDS
    from cnpg_unstick.diagnosis.progress import REST
    from cnpg_unstick.execution.advance import LAST_LOOK_SECONDS
    from cnpg_unstick.kube.client import READ_SECONDS, WRITE_SECONDS
    from cnpg_unstick.model.record import CLAIM_LIFETIME

    assert (LEASE_SECONDS, DEADLINE_SECONDS, RETRY_SECONDS) == (15, 10, 2)
    assert (READ_SECONDS, WRITE_SECONDS, LAST_LOOK_SECONDS) == (20, 5, 2)
    assert (REST.seconds, CLAIM_LIFETIME.seconds) == (10, 20)
