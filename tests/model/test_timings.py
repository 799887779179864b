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
