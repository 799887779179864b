import pytest

from cnpg_unstick.cnpg.releases import parse_version
from cnpg_unstick.model.related import Admission
from cnpg_unstick.model.shell import PLAIN_SHELL
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.preflight.predict import predict
from cnpg_unstick.preflight.upgrade import nearest_safe
from cnpg_unstick.repair.decide import decide
from cnpg_unstick.sources.bundle import Bundle
from tests.cases import Case, folder_of

A = ["1.24.4", "1.25.2", "1.25.4", "1.26.0", "1.26.3"]
B = ["1.27.0"]
STRICT_C = ["1.27.1", "1.27.4", "1.28.0", "1.28.1"]
BYPASS = ["1.28.2", "1.28.4", "1.29.0", "1.30.0"]
D = ["1.28.3", "1.30.0"]
N = ["1.24.3", "1.25.0", "1.25.1"]
NOW = Case("healthy").now
TRIGGERS = {
    "none": {},
    "S": {"maxSyncReplicas": 1},
    "S-stanza": {"postgresql": {"synchronous": {"method": "any", "number": 1}}},
    "U": {"postgresql": {"parameters": {"cnpg.mine": "1"}}},
    "X": {"postgresql": {"extensions": [{"name": "gis"}]}},
    "E": {"postgresql": {"parameters": {"log_line_prefix": "a\\b"}}},
}


def predictor(spec, **more):
    body = {"metadata": {"name": "pg"}, "spec": {"instances": 3, **spec}, **more}
    snapshot = Bundle(body=body, gaps={Subject.PODS: "not in the files"}).snapshot(NOW)
    verdict = decide(snapshot).verdict
    return lambda running, to: predict(
        snapshot, verdict, parse_version(to), parse_version(running), live=False
    )


def of_manifest(spec, running, to, **more):
    return predictor(spec, **more)(running, to)


def of(case, to):
    return predict(case.snapshot(), case.verdict(), parse_version(to), None, live=False)


@pytest.mark.parametrize(
    ("pods", "operators", "stalling"),
    [
        (A, B, "SX"),
        (B, STRICT_C, "SU"),
        (A, STRICT_C, "UX"),
        (A, A, ""),
        (B, A, "SX"),
        (STRICT_C, B, "SU"),
        (STRICT_C, A, "UX"),
        (D, A, "UXE"),
        (D, B, "SUE"),
        (D, STRICT_C, "E"),
        (N, A + B + STRICT_C, ""),
        (A + B + STRICT_C + N, BYPASS, ""),
    ],
)
def test_each_pair_of_versions_stalls_on_its_own_triggers_and_no_others(pods, operators, stalling):
    for name, spec in TRIGGERS.items():
        forecast = predictor(spec)
        outlooks = {forecast(running, to).outlook for running in pods for to in operators}
        assert outlooks == {"WillStall" if name[0] in stalling else "Safe"}, name


@pytest.mark.parametrize(
    ("to", "outlook"), [*((v, "WillStall") for v in [*STRICT_C, *B, "1.26.1"]), ("1.28.2", "Safe")]
)
def test_a_cluster_that_is_stuck_stays_so_until_1_28_2(to, outlook):
    assert of(Case("split-1-stalled"), to).outlook == outlook


@pytest.mark.parametrize("to", ["1.25.2", "1.26.3", "1.28.1"])
def test_preferred_durability_splits_1_24_4_from_its_successors(to):
    spec = {"postgresql": {"synchronous": {"method": "any", "number": 1, "dataDurability": "preferred"}}}
    assert of_manifest(spec, "1.24.4", to).outlook == "WillStall"


@pytest.mark.parametrize("trigger", ["S", "S-stanza"])
@pytest.mark.parametrize("instances", [2, 3])
@pytest.mark.parametrize(
    "update", [{}, {"primaryUpdateMethod": "switchover"}, {"primaryUpdateStrategy": "supervised"}]
)
def test_every_shape_that_was_seen_to_stall_is_foreseen(trigger, instances, update):
    assert (
        of_manifest({**TRIGGERS[trigger], **update, "instances": instances}, "1.26.1", "1.27.0").outlook
        == "WillStall"
    )


def test_one_instance_cannot_split():
    assert of_manifest({**TRIGGERS["X"], "instances": 1}, "1.26.1", "1.27.0").outlook == "Safe"


def test_a_parameter_that_the_new_operator_takes_over_does_not_split():
    spec = {"postgresql": {"parameters": {"synchronized_standby_slots": "a"}}}
    assert of_manifest(spec, "1.26.1", "1.27.1").outlook == "Safe"


def test_the_ways_round_come_best_first():
    prediction = of(Case("healthy"), "1.27.0")
    assert [d.setting for d in prediction.diff] == ["cnpg.synchronous_standby_names_metadata"]
    later, in_place, repair = map(PLAIN_SHELL.text, prediction.ways_round)
    assert later == "Upgrade to 1.27.1 instead."
    assert "ENABLE_INSTANCE_MANAGER_INPLACE_UPDATES" in in_place
    assert "cnpg-unstick.io/repair=switchover" in repair
    assert prediction.repair_blocked_by == ()


def test_the_second_upgrade_stalls_on_equal_settings():
    prediction = of(Case("split-4-repaired"), "1.27.1")
    assert (prediction.outlook, prediction.diff, prediction.ways_round[0]) == (
        "WillStall",
        (),
        "Upgrade to 1.28.2 instead.",
    )


def test_in_place_updates_pass_but_cure_no_stall_and_wait_for_other_rollouts():
    healthy, stalled, pending = Case("healthy"), Case("split-1-stalled"), Case("healthy")
    pending.status["image"] = "postgresql:15.21"
    for case in (healthy, stalled, pending):
        case.status["onlineUpdateEnabled"] = True
    assert [of(case, "1.27.0").outlook for case in (healthy, stalled, pending)] == [
        "Safe",
        "WillStall",
        "WillStall",
    ]
    assert not any("INPLACE" in PLAIN_SHELL.text(way) for way in of(stalled, "1.27.1").ways_round)


def test_a_guard_that_would_refuse_the_repair_is_named_beforehand():
    prediction = of_manifest({**TRIGGERS["S-stanza"], "instances": 2}, "1.26.1", "1.27.0")
    assert [objection.guard for objection in prediction.repair_blocked_by] == ["commits-continue"]


@pytest.mark.parametrize(
    ("running", "to"), [("1.26.1", "1.31.0"), ("1.31.0", None), ("1.23.6", "1.27.0"), (None, "1.27.0")]
)
def test_a_version_that_is_not_known_is_never_safe(running, to):
    assert of_manifest({}, running, to).outlook == "Unknown"


def test_a_newer_patch_is_judged_as_its_minor_release_and_says_so(cli):
    result = cli("preflight", "--to=1.30.1", "-ojson", "-f", folder_of("healthy-1.30"))
    assert (result.status, result.clusters[0]["verdict"]) == (0, "Safe")
    assert "1.30.1 is not known here, and is judged as 1.30.0" in result.words
    assert '"nearestSafeVersion": "1.30.1"' in result.out

    for running, to in [("1.27.0", "1.27.9"), ("1.26.9", "1.27.0")]:
        assert of_manifest(TRIGGERS["S"], running, to).outlook == "WillStall"
        assert of_manifest({}, running, to).outlook == "Safe"


def test_a_newer_minor_release_still_gets_the_other_checks():
    healthy, refused = of(Case("healthy-1.30"), "1.31.0"), of(Case("resize-refused"), "1.31.0")
    assert (healthy.outlook, healthy.disruption, refused.outlook) == ("Unknown", "restart", "WillStall")


def test_the_version_that_already_runs_rolls_nothing_and_draws_no_warning():
    for prediction in (of(Case("healthy-1.30"), "1.30.0"), of_manifest({}, "1.30.0", "1.30.0")):
        assert (prediction.outlook, prediction.disruption, prediction.notes) == ("Safe", "none", ())


def test_the_version_that_already_runs_still_finishes_a_pending_rollout():
    assert of(Case("supervised-env-change"), "1.30.0").disruption == "switchover"


@pytest.mark.parametrize(
    ("running", "to", "outlook", "disruption"),
    [
        ("1.25.4", "1.27.0", "WillStall", "restart"),
        ("1.25.4", "1.30.0", "Safe", "restart"),
        ("1.26.1", "1.27.0", "Safe", "none"),
        ("1.29.2", "1.30.0", "Safe", "none"),
    ],
)
def test_in_place_updates_spare_no_pod_from_before_1_26(running, to, outlook, disruption):
    prediction = of_manifest(TRIGGERS["S"], running, to, status={"onlineUpdateEnabled": True})
    assert (prediction.outlook, prediction.disruption) == (outlook, disruption)


def test_in_place_updates_are_no_way_round_for_pods_from_before_1_26():
    offered = [
        any(
            "INPLACE" in PLAIN_SHELL.text(way)
            for way in of_manifest(TRIGGERS["S"], running, "1.27.0").ways_round
        )
        for running in ("1.25.4", "1.26.0")
    ]
    assert offered == [False, True]


def test_a_plugin_that_may_edit_settings_leaves_it_unknown_but_barman_does_not():
    names = ("other.example.com", "barman-cloud.cloudnative-pg.io")
    assert [of_manifest({"plugins": [{"name": n}]}, "1.26.1", "1.27.1").outlook for n in names] == [
        "Unknown",
        "Safe",
    ]


def test_what_would_stop_any_rollout_is_reported_for_a_safe_version_too():
    refusing = Case("healthy")
    refusing.extras["admission"] = {"pg-3": Admission(False, "violates PodSecurity")}
    reasons = [(f.outlook, f.reason) for f in (of(refusing, "1.28.2"), of(Case("rollout-loop"), "1.28.2"))]
    assert reasons == [("WillStall", "PodCreationRefused"), ("WillStall", "RolloutLoop")]
    assert any("supervised" in note for note in of(Case("split-supervised"), "1.28.2").notes)


def test_the_nearest_safe_version_suits_the_whole_fleet():
    to = parse_version("1.27.0")
    fleet = [of_manifest(TRIGGERS[name], "1.26.1", "1.27.0") for name in ("none", "S", "U")]
    assert [str(nearest_safe(to, fleet[:size])) for size in (1, 2, 3)] == ["1.27.0", "1.27.1", "1.28.2"]


@pytest.mark.parametrize(
    "text",
    [
        "1.27.0",
        "v1.27.0",
        "ghcr.io/cloudnative-pg/cloudnative-pg:1.27.0",
        "host:5000/cnpg:1.27.0-ubi9@sha256:ab",
    ],
)
def test_a_version_may_be_spelled_as_a_tag_or_an_image(text):
    assert parse_version(text) == (1, 27, 0)


@pytest.mark.parametrize("text", ["1.27", "latest", "1.27.0-rc1", "cnpg@sha256:ab", ""])
def test_what_is_not_a_release_is_not_taken_for_one(text):
    assert parse_version(text) is None


def test_the_dump_of_a_cluster_that_may_be_stalled_is_not_called_safe(cli):
    result = cli("preflight", "--to=1.30.0", "-ojson", "-f", folder_of("env-reverted") / "objects.yaml")
    assert (result.status, result.clusters[0]["verdict"]) == (3, "Unknown")
