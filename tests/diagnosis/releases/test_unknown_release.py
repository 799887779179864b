"""What we have never seen may make a verdict less exact. It makes no false alarm, and no false all-clear."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cnpg_unstick.cnpg import phases
from cnpg_unstick.cnpg.operator import operator_version
from cnpg_unstick.cnpg.releases import RELEASES, Version
from cnpg_unstick.model.snapshot import Subject
from tests.cases import Case, all_recordings, commands_of, gist, plan_of, recorded

NEWEST = Version(1, 30, 0)
BEST_FIRST = {"Healthy": 0, "Progressing": 1, "Waiting": 1, "Unknown": 2, "Stalled": 3}


def edit_pod(case, name, edit):
    """Both as the operator wrote it, and as it runs."""
    pod = case.pod(name)
    annotations = pod["metadata"]["annotations"]
    declared = json.loads(annotations["cnpg.io/podSpec"])
    for spec in (declared, pod["spec"]):
        edit(spec)
    annotations["cnpg.io/podSpec"] = json.dumps(declared)
    return case


def variable(name, **source):
    return lambda spec: spec["containers"][0]["env"].append({"name": name, **(source or {"value": "on"})})


def container(kind, name):
    return lambda spec: spec[kind].append({"name": name, "image": "helper:1"})


def volume(name, source):
    def edit(spec):
        spec["volumes"].append({"name": name, **source})
        spec["containers"][0]["volumeMounts"].append({"name": name, "mountPath": f"/{name}"})

    return edit


def flag(name):
    return lambda spec: spec["containers"][0]["command"].append(f"--{name}")


NAMES = st.from_regex("new-[a-z]{1,6}", fullmatch=True)
SOURCES = st.sampled_from(
    [{"emptyDir": {}}, {"projected": {"sources": [{"downwardAPI": {}}]}}, {"image": {"reference": "tools:1"}}]
)
IN_A_POD = st.one_of(
    st.builds(variable, st.sampled_from(["CNPG_NEW", "PGNEW", "GOMEMLIMIT"])),
    st.builds(variable, NAMES, valueFrom=st.just({"secretKeyRef": {"name": "pg-new", "key": "key"}})),
    st.builds(container, st.sampled_from(["containers", "initContainers"]), NAMES),
    st.builds(volume, NAMES, SOURCES),
    st.builds(flag, NAMES),
    st.just(lambda spec: spec["containers"][0]["ports"].append({"name": "new", "containerPort": 8010})),
    st.just(lambda spec: spec["containers"][0]["readinessProbe"].update(timeoutSeconds=7)),
    st.just(lambda spec: spec["securityContext"].update(fsGroupChangePolicy="OnRootMismatch")),
)


@settings(max_examples=30, deadline=None)
@given(
    edits=st.lists(st.tuples(IN_A_POD, st.sets(st.sampled_from(["pg-1", "pg-2"]), min_size=1)), max_size=4),
    phase=st.sampled_from([phases.HEALTHY, "Rebalancing the instances"]),
    conditions=st.dictionaries(NAMES, st.sampled_from(["True", "False", "Unknown"]), max_size=2),
    annotations=st.dictionaries(NAMES.map("cnpg.io/{}".format), NAMES, max_size=2),
    fields=st.dictionaries(NAMES, st.sampled_from([True, 3, {"enabled": True}]), max_size=2),
)
def test_nothing_that_a_new_release_adds_is_a_stall_by_itself(edits, phase, conditions, annotations, fields):
    case = recorded("next-healthy").annotate(annotations)
    for edit, pods in edits:
        for name in pods:
            edit_pod(case, name, edit).pod(name)["metadata"]["annotations"].update(annotations)
    case.status["phase"] = phase
    case.status["conditions"] += [{"type": t, "status": s, "reason": "New"} for t, s in conditions.items()]
    case.spec.update(fields)
    case.spec["postgresql"].update(fields)
    case.annotate({"cnpg-unstick.io/stall-after": "30s"}).steady_for = (
        case.now - case.snapshot().cluster.created_at
    )

    verdict = case.verdict()

    assert verdict.state == ("Healthy" if phase == phases.HEALTHY else "Unknown")
    assert commands_of(verdict) == []


def test_without_its_row_no_recording_of_a_release_gets_better_news_a_false_alarm_or_a_new_command(
    monkeypatch,
):
    cases = {name: recorded(name) for name in all_recordings()}
    cases = {name: case for name, case in cases.items() if operator_version(case.snapshot()) == NEWEST}
    known = {name: case.verdict() for name, case in cases.items()}
    assert len(known) > 80
    monkeypatch.delitem(RELEASES, NEWEST)

    for name, case in cases.items():
        verdict, with_the_row = case.verdict(), known[name]
        assert BEST_FIRST[verdict.state] >= BEST_FIRST[with_the_row.state], name
        assert verdict.state == "Healthy" or with_the_row.state != "Healthy", name
        assert set(commands_of(verdict)) <= set(commands_of(with_the_row)), name
        assert {o.guard for o in with_the_row.blocked_by} <= {o.guard for o in verdict.blocked_by}, name
        assert plan_of(verdict) == plan_of(with_the_row), name


def test_an_unknown_phase_hides_no_stall_and_holds_its_repair():
    case = Case.ready_to_repair("next-env-reverted")
    case.status["phase"] = "Rebalancing the instances"
    decision = case.decision()
    assert gist(decision.verdict) == "Stalled Degraded OutdatedPodBroken"
    assert [objection.guard for objection in decision.verdict.unchecked] == ["operator-would-recreate"]
    assert decision.step is None


@pytest.mark.parametrize(
    "addition", [variable("CNPG_NEW"), container("initContainers", "new"), lambda _: None]
)
def test_a_stranded_standby_is_still_repaired(addition):
    case = Case.ready_to_repair("next-env-reverted")
    for name in ("pg-1", "pg-2"):
        edit_pod(case, name, addition)
    assert str(case.decision().step) == "evict pg-1"


def test_a_lone_primary_that_is_stranded_is_still_repaired():
    case = Case.ready_to_repair("next-env-reverted", "outage")
    case.remove_pod("pg-2")
    case.objects[Subject.PVCS].remove(case.find(Subject.PVCS, "pg-2"))
    case.spec["instances"] = 1
    case.status.update(currentPrimary="pg-1", targetPrimary="pg-1", instanceNames=["pg-1"])
    assert plan_of(case.verdict()) == ["delete-primary pg-1"]
    assert case.decision().step


def made_by_1_30(case):
    edit_pod(
        case, "pg-2", lambda spec: spec["initContainers"][0].update(image="localhost/cloudnative-pg:1.30.0")
    )


def made_by_1_30_and_updated_in_place(case):
    made_by_1_30(case)
    case.status["onlineUpdateEnabled"] = True


def with_a_variable_that_the_spec_has_dropped(case):
    edit_pod(case, "pg-2", variable("TZ"))


@pytest.mark.parametrize(
    "outdate", [made_by_1_30, made_by_1_30_and_updated_in_place, with_a_variable_that_the_spec_has_dropped]
)
def test_a_supervised_switchover_is_still_made(outdate):
    case = Case.ready_to_repair("next-healthy", "supervised")
    case.spec["primaryUpdateStrategy"], case.status["phase"] = "supervised", phases.WAITING_FOR_USER
    assert case.decision().step is None  # the phase alone may be stale
    outdate(case)
    assert str(case.decision().step) == "switch over to pg-1"


def test_what_the_spec_asks_for_and_a_pod_lacks_still_makes_it_outdated():
    case = recorded("next-healthy")
    case.spec["env"] = [{"name": "TZ", "value": "UTC"}]
    assert [pod.template.stale_parts for pod in case.snapshot().instances] == [("environment",)] * 2
