"""Whether a drain would finish, what clients would see, and whether each pod would run again."""

import re
import time
from fractions import Fraction

import pytest

from cnpg_unstick.model.related import Admission
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.preflight.drain.facts import Room
from cnpg_unstick.sources.drain import read_requests
from cnpg_unstick.sources.fields import Fields
from tests.cases import job, node
from tests.drains import HOSTNAME, OWN, PLENTY, ZONE, Site, budget, only_on

WINDOW = {"nodeMaintenanceWindow": {"inProgress": True}}
NO_REUSE = {"nodeMaintenanceWindow": {"inProgress": True, "reusePVC": False}}
APART = {"affinity": {"podAntiAffinityType": "required"}}
NO_BUDGET = {"enablePDB": False}
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def gist(forecast):
    fates = " ".join(f"{each.name}:{each.fate}" for each in forecast.instances)
    return forecast.prediction.outlook, forecast.finishes, forecast.prediction.disruption, fates


def words(forecast):
    prediction = forecast.prediction
    said = " ".join((prediction.message, *prediction.ways_round, *prediction.notes))
    assert not prediction.advice
    assert not re.search("kubectl|cnpg-unstick ", said)
    return said


def synchronous(site, **fields):
    site.spec["postgresql"]["synchronous"] = {"method": "any", "number": 1, **fields}
    return site


def spread(key, selector=OWN, **fields):
    rule = {"topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector}
    return {"topologySpreadConstraints": [rule | fields]}


# fmt: off
SHAPES = {
    "no instance there": ({}, "d", ("Safe", True, "none", ""), "no instance"),
    "a standby moves": ({}, "b", ("Safe", True, "none", "pg-2:moves"), "pg-2 would run on another node"),
    "the primary moves": ({}, "a", ("Safe", True, "switchover", "pg-1:moves"), "reconnect once"),
    "supervised": ({"primaryUpdateStrategy": "supervised"}, "a", ("Safe", True, "switchover", "pg-1:moves"), "even"),
    "all three move": ({}, "abc", ("Safe", True, "switchover", "pg-1:moves pg-2:moves pg-3:moves"), ""),
    "all on one node": ({"on": "aa"}, "a", ("Safe", True, "switchover", "pg-1:moves pg-2:moves"), ""),
    "a pinned standby": ({"pinned": True}, "b", ("WillStall", True, "none", "pg-2:waits"), "used only on b"),
    "a pinned primary": ({"pinned": True}, "a", ("WillStall", True, "switchover", "pg-1:waits"), "used only on a"),
    "two pinned standbys": (
        {"pinned": True}, "bc", ("WillStall", False, "none", "pg-2:None pg-3:None"), "one node at a time"),
    "a pinned primary and standby": (
        {"pinned": True}, "ab", ("WillStall", None, "switchover", "pg-1:None pg-2:None"), "At worst: The drain of"),
    "both of a pinned pair": (
        {"on": "ab", "pinned": True}, "ab", ("WillStall", False, "none", "pg-1:stays pg-2:waits"), "no ready standby"),
    "one instance": ({"on": "a"}, "a", ("WillStall", False, "none", "pg-1:stays"), "instances: 2"),
    "one without a budget": (
        {"on": "a", **NO_BUDGET}, "a", ("Safe", True, "restart", "pg-1:moves"), "until its pod runs again"),
    "one pinned without a budget": (
        {"on": "a", "pinned": True, **NO_BUDGET}, "a", ("WillStall", True, "restart", "pg-1:waits"), "stay down"),
    "one pinned in maintenance": (
        {"on": "a", "pinned": True, **WINDOW}, "a", ("WillStall", True, "restart", "pg-1:waits"), "stay down"),
    "three without a budget": (NO_BUDGET, "a", ("Safe", True, "restart", "pg-1:moves"), "a standby is promoted"),
    "a pair without a budget": (
        {"on": "ab", **NO_BUDGET}, "ab", ("Unknown", True, "restart", "pg-1:moves pg-2:moves"), "could be lost"),
    "pinned standbys in maintenance": (
        {"pinned": True, **WINDOW}, "bc", ("Safe", True, "none", "pg-2:waits pg-3:waits"), "window accepts"),
    "no reuse": ({"pinned": True, **NO_REUSE}, "b", ("Safe", True, "none", "pg-2:cloned"), "deletes the PVCs of pg-2"),
    "no reuse, the primary": ({"pinned": True, **NO_REUSE}, "a", ("Safe", True, "switchover", "pg-1:cloned"), ""),
    "no reuse of a volume that moves": (NO_REUSE, "b", ("Safe", True, "none", "pg-2:moves"), ""),
    "no reuse and no node": (
        {"pinned": True, "nodes": "abc", **NO_REUSE, **APART}, "b",
        ("WillStall", True, "none", "pg-2:discarded"), "its clone would stay Pending"),
    "no reuse, one instance": (
        {"on": "a", "pinned": True, **NO_REUSE}, "a", ("WillStall", False, "none", "pg-1:stays"), "reusePVC: true"),
    "no reuse and no budget": (
        {"on": "a", "pinned": True, **NO_REUSE, **NO_BUDGET}, "a",
        ("WillStall", True, "restart", "pg-1:discarded"), "the only copy of the data"),
    "apart, with a spare node": (APART, "b", ("Safe", True, "none", "pg-2:moves"), ""),
    "apart, with none": (
        {"nodes": "abc", **APART}, "b", ("WillStall", True, "none", "pg-2:waits"), "anti-affinity rules out a and c"),
    "apart, with one spare for two": (APART, "bc", ("WillStall", True, "none", "pg-2:None pg-3:None"), "anti-affinity"),
    "apart, with two spares for two": (
        {"nodes": "abcde", **APART}, "bc", ("Safe", True, "none", "pg-2:moves pg-3:moves"), ""),
    "a node selector": (
        {"affinity": {"nodeSelector": {ZONE: "zone-b"}}}, "b", ("WillStall", True, "none", "pg-2:waits"), "selector"),
    "spread, with a spare zone": (spread(ZONE), "b", ("Safe", True, "none", "pg-2:moves"), ""),
    "spread over the cordoned zone too": (
        {"nodes": "abc", **spread(ZONE)}, "b", ("WillStall", True, "none", "pg-2:waits"), "spread constraint"),
    "spread loosely": ({"nodes": "abc", **spread(ZONE, maxSkew=2)}, "b", ("Safe", True, "none", "pg-2:moves"), ""),
    "spread if possible": (
        {"nodes": "abc", **spread(ZONE, whenUnsatisfiable="ScheduleAnyway")}, "b",
        ("Safe", True, "none", "pg-2:moves"), ""),
    "spread among strangers": (
        spread(ZONE, {"matchLabels": {"tier": "db"}}), "b", ("Unknown", True, "none", "pg-2:None"), "not checked"),
    "another scheduler": ({"schedulerName": "stork"}, "b", ("Unknown", True, "none", "pg-2:None"), "scheduler"),
    "affinity to other pods": (
        {"affinity": {"additionalPodAffinity": {REQUIRED: [{"topologyKey": ZONE}]}}}, "b",
        ("Unknown", True, "none", "pg-2:None"), "pod affinity"),
    "it tolerates a cordon": (
        {"affinity": {"tolerations": [{"operator": "Exists"}]}}, "b",
        ("Unknown", None, "none", "pg-2:None"), "put back"),
}
# fmt: on


@pytest.mark.parametrize(("shape", "nodes", "expected", "saying"), SHAPES.values(), ids=SHAPES)
def test_each_shape_gets_its_forecast(shape, nodes, expected, saying):
    forecast = Site(**shape).drain(nodes)
    assert gist(forecast) == expected, words(forecast)
    assert saying in words(forecast)


def test_two_nodes_that_are_each_safe_can_be_unsafe_together():
    site = Site(**APART)
    assert [site.drain(nodes).prediction.outlook for nodes in ("b", "d", "bd")] == [
        "Safe",
        "Safe",
        "WillStall",
    ]


def test_a_standby_on_a_cordoned_node_is_no_target():
    site = Site("ab")
    site.node("b")["spec"]["taints"] = [{"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}]
    assert gist(site.drain("a")) == ("WillStall", False, "none", "pg-1:stays")
    assert "Uncordon b" in words(site.drain("a"))


@pytest.mark.parametrize(
    ("spare", "verdict"),
    [
        (node("d", labels={ZONE: "zone-b"}), "Safe"),
        (node("d", labels={ZONE: "zone-d"}), "WillStall"),
        (node("d", labels={ZONE: "zone-b"}, unschedulable=True), "WillStall"),
        (node("d", labels={ZONE: "zone-b"}, ready=False), "WillStall"),
        (node("d", labels={ZONE: "zone-b"}, taints=[{"key": "gpu", "effect": "NoSchedule"}]), "WillStall"),
        (node("d", labels={ZONE: "zone-b"}, taints=[{"key": "gpu", "effect": "PreferNoSchedule"}]), "Safe"),
    ],
)
@pytest.mark.parametrize("by_label", [False, True])
def test_a_zonal_volume_needs_a_usable_node_in_its_zone(spare, verdict, by_label):
    site = Site(nodes="abc")
    site.objects[Subject.NODES].append(spare)
    site.room = Room(dict.fromkeys("abcd", PLENTY), {})
    if by_label:
        site.objects[Subject.VOLUMES][1]["metadata"]["labels"] = {ZONE: "zone-b"}
    else:
        site.volume("pg-2")["nodeAffinity"] = {"required": only_on(ZONE, "zone-b")}
    assert site.drain("b").prediction.outlook == verdict


def test_a_node_selector_that_admission_added_counts():
    site = Site()
    site.pod("pg-2")["spec"]["nodeSelector"] = {HOSTNAME: "b"}
    assert gist(site.drain("b")) == ("WillStall", True, "none", "pg-2:waits")


@pytest.mark.parametrize(("operator", "verdict"), [("Gt", "Safe"), ("Lt", "WillStall")])
def test_a_node_affinity_may_compare_numbers(operator, verdict):
    term = {"matchExpressions": [{"key": "cores", "operator": operator, "values": ["8"]}]}
    site = Site(affinity={"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}})
    site.node("d")["metadata"]["labels"]["cores"] = "16"
    assert site.drain("b").prediction.outlook == verdict


def test_a_pod_that_could_move_still_waits_behind_one_that_is_pending():
    site = Site(**WINDOW)
    site.volume("pg-2")["nodeAffinity"] = {"required": only_on(HOSTNAME, "b")}
    assert gist(site.drain("bc"))[3] == "pg-2:waits pg-3:None"


def test_required_synchronous_replication_pauses_commits_or_blocks_them():
    moving, pinned = (synchronous(Site("ab", pinned=pinned, **WINDOW)).drain("b") for pinned in (False, True))
    assert (moving.prediction.outlook, "Commits pause" in words(moving)) == ("Safe", True)
    assert (pinned.prediction.outlook, "Commits would stay blocked" in words(pinned)) == ("WillStall", True)
    for site in (synchronous(Site()), synchronous(Site("ab"), dataDurability="preferred")):
        assert "Commits" not in words(site.drain("b"))


def test_a_failover_that_needs_a_quorum_is_not_counted_on():
    assert synchronous(Site(**NO_BUDGET), failoverQuorum=True).drain("a").prediction.outlook == "Unknown"


def test_a_logical_slot_is_named_only_if_the_primary_changes():
    site = Site()
    site.answers["pg-1"]["replicationSlotsInfo"].append({"slotName": "orders", "slotType": "logical"})
    assert ["orders" in words(site.drain(name)) for name in "ab"] == [True, False]


def test_a_second_budget_over_a_pod_blocks_its_eviction_whatever_it_allows():
    site = Site()
    site.budgets.append(budget("everything", {}, minAvailable=0))
    assert gist(site.drain("b")) == ("WillStall", False, "none", "pg-2:stays")
    assert "pg and everything" in words(site.drain("b"))


@pytest.mark.parametrize("on", ["ab", "abc"])
def test_a_primary_with_two_budgets_may_slip_out_in_the_switchover_or_end_the_drain(on):
    site = Site(on)
    site.budgets.append(budget("everything", {}, minAvailable=0))
    assert gist(site.drain("a"))[:2] == ("Unknown", None)
    assert "pg-primary and everything" in words(site.drain("a"))


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        ({"expectedPods": 3, "currentHealthy": 3, "desiredHealthy": 2}, ("Safe", True)),
        ({"expectedPods": 3, "currentHealthy": 3, "desiredHealthy": 3}, ("WillStall", False)),
        ({"expectedPods": 5, "currentHealthy": 5, "desiredHealthy": 4}, ("Safe", True)),
        ({}, ("Unknown", None)),
    ],
)
def test_the_owners_own_budget_counts_as_kubernetes_has_worked_it_out(status, expected):
    site = Site(**NO_BUDGET)
    site.budgets.append(budget("mine", OWN, status, maxUnavailable="20%"))
    assert gist(site.drain("b"))[:2] == expected


@pytest.mark.parametrize(
    ("free", "displaced", "priority", "verdict"),
    [
        ({"d": 2}, 2, 0, "Safe"),
        ({"d": 1.5}, 2, 0, "WillStall"),
        ({"d": 1.5}, 2, 1000, "Unknown"),  # it may preempt
        ({"d": 3}, 4, 0, "Unknown"),
        ({"d": 4}, 4, 0, "Safe"),
        ({"a": 3.5, "c": 3.5, "d": 3.5}, 5, 0, "Safe"),  # the others cannot fill all three
        ({"a": 2.5, "c": 2.5, "d": 2.5}, 5, 0, "Unknown"),
    ],
)
def test_a_pod_is_sure_to_run_only_where_the_other_evicted_pods_cannot_take_its_room(
    free, displaced, priority, verdict
):
    site = Site()
    spec = site.pod("pg-2")["spec"]
    spec["containers"][0]["resources"], spec["priority"] = {"requests": {"cpu": "2"}}, priority
    site.room = Room(
        {n: {**PLENTY, "cpu": Fraction(cpu)} for n, cpu in free.items()}, {"cpu": Fraction(displaced)}
    )
    assert site.drain("b").prediction.outlook == verdict


def test_a_pod_requests_the_most_that_its_containers_need_at_one_time():
    def container(cpu, **fields):
        return {"resources": {"requests": {"cpu": cpu}}, **fields}

    spec = {
        "initContainers": [container(1, restartPolicy="Always"), container(4)],
        "containers": [container(2)],
    }
    assert read_requests(Fields(spec, "")) == {"pods": 1, "cpu": 5}
    spec |= {"containers": [container(2)] * 3, "overhead": {"cpu": 1}}
    assert read_requests(Fields(spec, ""))["cpu"] == 8


@pytest.mark.parametrize(
    "subject", [Subject.PODS, Subject.PVCS, Subject.VOLUMES, Subject.BUDGETS, Subject.OPERATOR]
)
def test_a_read_that_is_forbidden_never_gives_safe(subject):
    site = Site()
    site.forbid(subject)
    assert (site.drain("b").prediction.outlook, "forbidden" in words(site.drain("b"))) == ("Unknown", True)


def test_unknown_room_is_a_doubt_when_live_and_is_listed_for_files():
    site = Site()
    site.room = "Cannot list pods."
    live, saved = (site.drain("b", live=live).prediction for live in (True, False))
    assert (live.outlook, saved.outlook) == ("Unknown", "Safe")
    assert "node-has-room" in live.unchecked
    assert "node-has-room" in saved.unchecked


def test_a_hang_is_certain_without_the_volumes():
    site = Site("a")
    site.forbid(Subject.VOLUMES)
    assert gist(site.drain("a"))[:2] == ("WillStall", False)


def test_files_without_budgets_are_judged_by_the_spec_if_they_have_all_of_that():
    site = Site("a")
    site.budgets.clear()
    assert site.drain("a", live=False).finishes is False
    del site.spec["enablePDB"]
    assert gist(site.drain("a", live=False))[:2] == ("Unknown", None)


def test_files_that_may_hold_only_its_own_nodes_do_not_prove_that_none_is_left():
    site = Site(nodes="abc", **APART)
    del site.objects[Subject.VOLUMES]
    assert site.drain("b", live=False).prediction.outlook == "Unknown"


def test_a_host_path_that_names_no_node_is_not_taken_to_move():
    site = Site()
    site.volume("pg-2")["hostPath"] = {"path": "/data"}
    assert site.drain("b").prediction.outlook == "Unknown"


TROUBLES = {
    "the operator is down": lambda site: site.deployment["status"].update(availableReplicas=0),
    "its loop is disabled": lambda site: site.annotate({"cnpg.io/reconciliationLoop": "disabled"}),
    "the primary is fenced": lambda site: site.annotate({"cnpg.io/fencedInstances": '["pg-1"]'}),
    "a standby is not ready": lambda site: site.make_unready("pg-3", since=900),
    "a standby has just gone": lambda site: site.remove_pod("pg-3"),
    "a Job runs": lambda site: site.objects[Subject.JOBS].append(job("pg-4-join", active=1)),
    "a switchover is under way": lambda site: site.status.update(targetPrimary="pg-2"),
    "a new pod is refused": lambda site: site.extras["admission"].update(
        dict.fromkeys(site.answers, Admission(False, "denied"))
    ),
    "the image is untried": lambda site: site.status.update(image="postgresql:15.99"),
    "its PVC is being deleted": lambda site: site.find(Subject.PVCS, "pg-1")["metadata"].update(
        deletionTimestamp=site.ago(5)
    ),
    "a limit was lowered": lambda site: site.answers["pg-1"].update(pendingRestartForDecrease=True),
    "WAL piles up": lambda site: site.answers["pg-1"].update(readyWalFiles=500),
}


@pytest.mark.parametrize("cause", TROUBLES.values(), ids=TROUBLES)
def test_trouble_today_closes_the_gate_only_for_the_nodes_that_it_runs_on(cause):
    site = Site()
    cause(site)
    forecast = site.drain("a")
    assert (forecast.prediction.outlook != "Safe", forecast.finishes) == (True, None), words(forecast)
    assert site.drain("d").is_untouched


def test_an_instance_without_a_pod_counts_where_its_volume_is_or_may_be():
    site = Site(pinned=True)
    site.remove_pod("pg-3")
    assert [site.drain(name).prediction.outlook == "Safe" for name in "cd"] == [False, True]
    site.forbid(Subject.VOLUMES)
    assert site.drain("c").prediction.outlook != "Safe"


def test_a_node_that_does_not_answer_is_never_emptied():
    site = Site()
    site.node("b")["status"]["conditions"][0]["status"] = "Unknown"
    assert gist(site.drain("b"))[:2] == ("WillStall", False)


def test_a_hibernated_cluster_is_told_which_node_it_needs():
    site = Site("a", pinned=True).annotate({"cnpg.io/hibernation": "on"})
    site.status["conditions"].append(
        {"type": "cnpg.io/hibernation", "status": "True", "reason": "Hibernated"}
    )
    site.remove_pod("pg-1")
    assert gist(site.drain("a")) == ("Safe", True, "none", "pg-1:None")
    assert site.drain("b").is_untouched


def test_a_thousand_nodes_take_no_time_to_speak_of():
    site = Site(nodes=["a", "b", "c", *(f"n{number}" for number in range(1000))], **APART)
    began = time.process_time()
    assert site.drain("abc").prediction.outlook == "Safe"
    assert time.process_time() - began < 2
