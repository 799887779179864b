"""A deleted CA Secret comes back with a new key, which only the dates in the Cluster's status show."""

from datetime import timedelta

import pytest

from cnpg_unstick.model.units import format_time
from cnpg_unstick.preflight.predict import predict
from tests.cases import Case, commands_of, gist


@pytest.mark.parametrize(
    ("moment", "confidence"),
    [("ca-secret-deleted", "likely"), ("ca-secret-deleted-operator-shut-out", "proven")],
)
def test_it_is_a_stall_before_and_after_the_operator_notices_and_new_certificates_cure_it(moment, confidence):
    case = Case(f"campaign/{moment}")
    verdict = case.verdict()
    assert (gist(verdict), verdict.confidence, verdict.other_troubles) == (
        "Stalled None CAReplaced",
        confidence,
        (),
    )
    assert [line.partition(" -n ")[0] for line in commands_of(verdict)] == [
        "kubectl delete secret pg-server pg-replication"
    ]
    assert predict(case.snapshot(), verdict, None, None, live=True).outlook == "WillStall"


def issued(case, *, created, ca, server, replication, lifetime=90):
    """Each so many days ago."""
    case.cluster["metadata"]["creationTimestamp"] = format_time(case.now - timedelta(days=created))
    case.status["certificates"]["expirations"] = {
        f"pg-{name}": format_time(case.now + timedelta(days=lifetime - ago, minutes=-5))
        for name, ago in {"ca": ca, "server": server, "replication": replication}.items()
    }
    return case


@pytest.mark.parametrize(
    ("created", "ca", "server", "replication", "lifetime", "state"),
    [
        pytest.param(30, 1, 30, 30, 90, "Stalled", id="replaced in the first period"),
        pytest.param(200, 1, 34, 34, 90, "Stalled", id="replaced in the third"),
        pytest.param(30, 1, 30, 30, 365, "Stalled", id="replaced, with a longer lifetime"),
        pytest.param(30, 30, 30, 30, 90, "Healthy", id="made together"),
        pytest.param(30, 2, 1, 1, 90, "Healthy", id="cured"),
        pytest.param(83.5, 0.5, 83, 83, 90, "Healthy", id="renewed a little before the others"),
        pytest.param(358.5, 0.5, 358, 358, 365, "Healthy", id="the same, with a longer lifetime"),
        pytest.param(100, 17, 50, 17, 90, "Healthy", id="renewed, and the server had got a new name"),
        pytest.param(
            100, 17, 50, 50, 90, "Healthy", id="renewed on the day, and the others had been rotated"
        ),
        pytest.param(180, 13.5, 50, 50, 90, "Healthy", id="the same, half a day late"),
    ],
)
def test_a_ca_that_was_only_renewed_is_no_fault(created, ca, server, replication, lifetime, state):
    case = issued(
        Case("healthy-1.30"),
        created=created,
        ca=ca,
        server=server,
        replication=replication,
        lifetime=lifetime,
    )
    assert case.verdict().state == state


@pytest.mark.parametrize(
    "named",
    [
        {"serverTLSSecret": "pg-server"},
        {"serverCASecret": "pg-ca"},
        {"replicationTLSSecret": "pg-replication"},
    ],
)
def test_no_secret_of_the_owners_is_offered_for_deletion(named):
    case = Case("campaign/ca-secret-deleted")
    case.spec["certificates"] = named
    assert commands_of(case.verdict()) == []


def test_status_sees_it_too(serve):
    server = serve("healthy-1.30")
    issued(server.case, created=30, ca=1, server=30, replication=30)
    assert server.run("status", "-ojson").clusters[0]["reason"] == "CAReplaced"
