"""A certificate near its end and a Pooler without a pod are risks, and no Secret is read for either."""

import pytest

from cnpg_unstick.model.snapshot import Subject
from tests.cases import commands_of, gist, recorded, words_of
from tests.diagnosis.backups.setups import risks_of


@pytest.mark.parametrize(
    ("recording", "expected", "risks", "named"),
    [
        ("server-cert-expires-soon", "Healthy None None", ["CertificateExpiring"], "my-tls"),
        ("server-cert-expired-standby-reconnects", "Stalled Degraded CertificateExpired", [], "my-tls"),
        ("certificates-expired", "Stalled None CertificateExpired", [], "out of spec.certificates"),
        ("pooler-wrong-setting", "Healthy None None", ["PoolerDown"], "Pooler pool"),
    ],
)
def test_a_recording_has_one_finding_with_and_without_logs(recording, expected, risks, named):
    for case in recorded(recording), recorded(recording).without_logs():
        verdict = case.verdict()
        assert (gist(verdict), risks_of(case), verdict.other_troubles) == (expected, risks, ())
        assert named in words_of(verdict)
        assert commands_of(verdict) == []


@pytest.mark.parametrize(
    "recording", ["server-cert-expires-soon", "pooler-wrong-setting", "schedule-suspended"]
)
def test_status_explain_and_a_bundle_show_the_same_risks(serve, cli, tmp_path, recording):
    server = serve(recording)
    results = (
        server.run("status", "-ojson"),
        server.run("explain", "-ojson", "--save", tmp_path / "bundle"),
        cli("explain", "-f", tmp_path / "bundle", "-ojson"),
    )
    for result in results:
        assert [each["reason"] for each in result.clusters[0]["findings"]] == risks_of(server.case)
    assert not any("secrets" in path for path in server.requests)


def test_a_time_that_cannot_be_read_leaves_the_check_unknown_and_the_cluster_healthy():
    case = recorded("server-cert-expires-soon")
    case.status["certificates"]["expirations"] = {"my-tls": "soon"}
    assert (gist(case.verdict()), case.verdict().checks["certificates"].result) == (
        "Healthy None None",
        "unknown",
    )


@pytest.mark.parametrize(
    "edit",
    [
        lambda case: case.objects[Subject.POOLERS][0]["spec"].update(instances=0),
        lambda case: case.annotate({"cnpg-unstick.io/stall-after": "5m"}),
        lambda case: case.remove_pod("pool-594f784f94-8msw5"),
        lambda case: case.forbid(Subject.POOLERS),
    ],
    ids=["scaled to zero", "just created", "its pods were not saved", "no right"],
)
def test_a_pooler_is_no_risk_unless_it_is_seen_to_stay_down(edit):
    case = recorded("pooler-wrong-setting")
    edit(case)
    assert (case.verdict().state, risks_of(case)) == ("Healthy", [])


@pytest.mark.parametrize(("year", "risks"), [("0001", ["CertificateExpiring"]), ("9999", [])])
def test_a_certificate_may_end_in_any_year(year, risks):
    case = recorded("server-cert-expires-soon")
    case.status["certificates"]["expirations"] = {"my-tls": f"{year}-01-01 00:00:00 +0000 UTC"}
    assert risks_of(case) == risks
