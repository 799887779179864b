"""Each guard allows a sound Cluster, refuses a case that no other refuses, and stops on unknown input."""

import json
from dataclasses import replace
from datetime import timedelta

import pytest

from cnpg_unstick.model.record import Record, Stage
from cnpg_unstick.model.related import Admission
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.model.step import Action, Step
from cnpg_unstick.model.verdict import Reason
from cnpg_unstick.repair.guards import table
from cnpg_unstick.sources.record import as_lease
from tests.cases import Case, job, node
from tests.edits import annotate, answer, both, claim, forbid, objects, role, silence, spec, status
from tests.repair.test_no_harm import OF_DATA
from tests.repair.test_rebuild import OF_A_REBUILD

FIRST_EVICTION, SWITCHOVER, LAST_EVICTION = (
    "split-1-stalled",
    "split-2-standbys-replaced",
    "split-3-switched-over",
)


SUPERVISED, BAD_IMAGE, HUNG, BLOCKING_JOB = (
    "supervised-env-change",
    "single-bad-image-reverted",
    "single-bad-library",
    "join-job-blocks-primary",
)


def namespace(**annotations):
    return {
        "metadata": {
            "name": "shop",
            "annotations": {f"cnpg-unstick.io/{k}": v for k, v in annotations.items()},
        }
    }


def holders(*names):
    return objects(
        Subject.FLEET, *({"metadata": {"namespace": "x", "name": f"cnpg-unstick-{n}"}} for n in names)
    )


def backup(pod, phase="running"):
    body = {"spec": {"cluster": {"name": "pg"}}, "status": {"phase": phase, "instanceID": {"podName": pod}}}
    return objects(Subject.BACKUPS, {"metadata": {"name": "nightly", "namespace": "shop"}, **body})


def pinned_to(host):
    def edit(case):
        term = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [host]}]}
        affinity = {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}
        names = (body["spec"]["volumeName"] for body in case.objects[Subject.PVCS])
        case.objects[Subject.VOLUMES] = [{"metadata": {"name": name}, "spec": affinity} for name in names]

    return edit


def a_node_each(case):
    for pod in case.objects[Subject.PODS]:
        pod["spec"]["nodeName"] = pod["metadata"]["name"]
    objects(Subject.NODES, *map(node, case.answers))(case)


def tolerating_its_node(*, added_by):
    """The Cluster's spec has no such toleration, or has it no longer."""

    def edit(case):
        objects(Subject.NODES, node("lab", taints=[{"key": "db", "effect": "NoSchedule"}]))(case)
        for pod in case.objects[Subject.PODS]:
            tolerations, annotations = (
                {"tolerations": [{"key": "db", "operator": "Exists"}]},
                pod["metadata"]["annotations"],
            )
            pod["spec"] |= tolerations
            if added_by == "the operator":
                annotations["cnpg.io/podSpec"] = json.dumps(
                    json.loads(annotations["cnpg.io/podSpec"]) | tolerations
                )

    return edit


def failed_before(case):
    cluster = case.bundle().cluster
    record = Record(
        cluster_uid=cluster.uid,
        operator_hash=cluster.operator_hash,
        reason=Reason.CONFIGURATION_SPLIT,
        began_at=case.now,
        stage=Stage.FAILED,
        failure="It went wrong.",
    )
    case.objects[Subject.RECORD] = [as_lease(record, cluster)]


def steady_for(seconds):
    return lambda case: setattr(case, "steady_for", timedelta(seconds=seconds))


def spec_changed(case):
    case.cluster["metadata"]["managedFields"] = [{"time": case.ago(3), "fieldsV1": {"f:spec": {}}}]


def lease_renewed(ago):
    return lambda case: case.find(Subject.OPERATOR, "db9c8771.cnpg.io")["spec"].update(
        renewTime=case.ago(ago)
    )


def newer_image_deployed(case):
    case.deployment["spec"]["template"]["spec"]["containers"][0]["image"] = "cloudnative-pg:1.27.1"


def a_sidecar_on_the_standbys_alone(case):
    case.spec["plugins"] = [{"name": "barman-cloud.cloudnative-pg.io", "isWALArchiver": True}]
    for name in ("pg-2", "pg-3"):
        case.pod(name)["spec"]["initContainers"].append(
            {"name": "plugin-barman-cloud", "restartPolicy": "Always"}
        )


def a_standby(*, ready=True, **says):
    def edit(case):
        healthy = Case("healthy-1.30")
        pod, claim = healthy.pod("pg-2"), healthy.find(Subject.PVCS, "pg-2")
        for body in (pod, claim):
            body["metadata"]["ownerReferences"][0]["uid"] = case.cluster["metadata"]["uid"]
            body["metadata"]["namespace"] = case.cluster["metadata"]["namespace"]
        case.objects[Subject.PODS].append(pod)
        case.objects[Subject.PVCS].append(claim)
        case.spec.update(instances=2, storage=healthy.spec["storage"] | {"resizeInUseVolumes": False})
        case.answers["pg-2"] = healthy.answers["pg-2"] | says
        if not ready:
            case.make_unready("pg-2")
            silence("pg-2")(case)

    return edit


def data_on_scratch_space(case):
    case.pod("pg-1")["spec"]["volumes"][0] = {"name": "pgdata", "emptyDir": {}}


def says(text):
    return lambda case: case.answers.update(
        {"pg-1": f"failed to connect to /controller/run/.s.PGSQL.5432: {text}"}
    )


def container(**state):
    return lambda case: case.pod("pg-1")["status"]["containerStatuses"][0].update(state=state)


def just_started(case):
    container(running={"startedAt": case.ago(59)})(case)


def job_label(key, value):
    def edit(case):
        [body] = case.objects[Subject.JOBS]
        for metadata in (body["metadata"], body["spec"]["template"]["metadata"]):
            metadata["labels"][key] = value

    return edit


def pod_is_ready(case):
    next(c for c in case.pod("pg-1")["status"]["conditions"] if c["type"] == "Ready")["status"] = "True"


def on_its_own_node(pod, **spec):
    def edit(case):
        case.pod(pod)["spec"]["nodeName"] = "own"
        objects(Subject.NODES, node("lab"), node("own", **spec))(case)

    return edit


def pg_1_is_not_admitted(case):
    case.extras["admission"]["pg-1"] = Admission(False, "no")


RECOVERING = says("FATAL: the database system is not yet accepting connections (SQLSTATE 57P03)")
CORDONED = objects(Subject.NODES, node("lab", unschedulable=True), node("spare"))
BEHIND = answer("pg-1", currentLsn="0/8000111")  # one byte over 16Mi
EVICT_PG_2 = Step(Action.EVICT, "pg-2")

REFUSED = [
    ("opted-in", FIRST_EVICTION, annotate("repair", "none")),
    ("opted-in", FIRST_EVICTION, annotate("max-lag", "lots")),
    ("opted-in", SWITCHOVER, annotate("repair", "replicas")),
    ("not-paused", FIRST_EVICTION, annotate("pause", "true")),
    ("not-paused", FIRST_EVICTION, annotate("pause", "2026-12-25T13:00:00Z")),
    ("not-paused", FIRST_EVICTION, objects(Subject.NAMESPACE, namespace(pause="true"))),
    (
        "not-paused",
        FIRST_EVICTION,
        both(annotate("pause", "false"), objects(Subject.OWN_NAMESPACE, namespace(pause="true"))),
    ),
    ("not-paused", FIRST_EVICTION, objects(Subject.OWN_NAMESPACE, namespace(pasue="true"))),
    ("in-window", FIRST_EVICTION, annotate("window", "Sat,Sun 22:00-04:00 Europe/Berlin")),
    ("fleet-budget", FIRST_EVICTION, holders("a", "b", "c")),
    ("not-failed", FIRST_EVICTION, failed_before),
    (
        "not-failed",
        FIRST_EVICTION,
        objects(Subject.RECORD, {"metadata": {"name": "cnpg-unstick-pg", "namespace": "shop"}}),
    ),
    ("unsupervised", SWITCHOVER, spec(primaryUpdateStrategy="supervised")),
    ("gate-shut", FIRST_EVICTION, steady_for(9)),
    ("gate-shut", FIRST_EVICTION, spec_changed),
    ("gate-shut", FIRST_EVICTION, answer("pg-3", mightBeUnavailable=True)),
    ("gate-shut", FIRST_EVICTION, answer("pg-2", isInstanceManagerUpgrading=True)),
    ("gate-shut", FIRST_EVICTION, answer("pg-1", pendingRestartForDecrease=True)),
    ("gate-shut", FIRST_EVICTION, status(phase="Primary instance is being restarted in-place")),
    ("operator-running", FIRST_EVICTION, lease_renewed(ago=40)),
    ("operator-running", FIRST_EVICTION, lambda case: case.deployment["status"].update(replicas=2)),
    ("operator-running", FIRST_EVICTION, newer_image_deployed),
    ("operator-would-recreate", FIRST_EVICTION, annotate("cnpg.io/hibernation", "on")),
    ("operator-would-recreate", FIRST_EVICTION, annotate("cnpg.io/reconciliationLoop", "disabled")),
    ("operator-would-recreate", FIRST_EVICTION, objects(Subject.JOBS, job("pg-4-join", active=1))),
    ("operator-would-recreate", FIRST_EVICTION, status(phase="Invalid cluster definition")),
    (
        "operator-would-recreate",
        FIRST_EVICTION,
        lambda c: c.cluster["metadata"].update(deletionTimestamp=c.ago(0)),
    ),
    ("others-ready", FIRST_EVICTION, lambda case: case.link("pg-3").update(state="catchup")),
    ("others-ready", FIRST_EVICTION, answer("pg-3", isWalReceiverActive=False)),
    ("others-ready", FIRST_EVICTION, lambda case: case.make_unready("pg-3")),
    ("others-ready", FIRST_EVICTION, annotate("cnpg.io/fencedInstances", '["pg-3"]')),
    ("others-ready", FIRST_EVICTION, spec(instances=4)),
    ("primary-stable", LAST_EVICTION, status(targetPrimary="pg-3")),
    ("primary-stable", LAST_EVICTION, role("pg-2", "replica")),
    ("primary-stable", LAST_EVICTION, answer("pg-3", isPrimary=True, currentLsn="F/0")),
    ("standbys-caught-up", FIRST_EVICTION, BEHIND),
    ("standbys-caught-up", SWITCHOVER, answer("pg-1", currentLsn="1/0")),
    ("no-backup-running", FIRST_EVICTION, backup("pg-2")),
    ("no-backup-running", FIRST_EVICTION, backup(None, phase="pending")),
    ("no-backup-running", FIRST_EVICTION, answer("pg-1", pgStatBasebackupsInfo=[{}])),
    ("old-pods-unwanted", FIRST_EVICTION, annotate("cnpg.io/reconcilePodSpec", "disabled")),
    (
        "handback-safe",
        LAST_EVICTION,
        both(spec(primaryUpdateMethod="restart"), annotate("kubectl.kubernetes.io/restartedAt", "today")),
    ),
    ("spec-understood", FIRST_EVICTION, spec(quorumRollout={"enabled": True})),
    ("spec-understood", FIRST_EVICTION, spec(primaryUpdateMethod="bluegreen")),
    (
        "step-accepted",
        FIRST_EVICTION,
        lambda c: c.extras["dry_runs"].update({EVICT_PG_2: Admission(False, "budget")}),
    ),
    ("not-primary", LAST_EVICTION, role("pg-1", "primary")),
    ("not-primary", LAST_EVICTION, role("pg-1", "unhealthy")),
    ("not-primary", LAST_EVICTION, answer("pg-1", isPrimary=True)),
    (
        "replacement-admitted",
        FIRST_EVICTION,
        lambda c: c.extras["admission"].update({"pg-1": Admission(False, "no")}),
    ),
    ("replacement-can-start", FIRST_EVICTION, objects(Subject.NODES, node("lab", ready=False))),
    (
        "replacement-can-start",
        FIRST_EVICTION,
        objects(Subject.NODES, node("lab", taints=[{"key": "x", "effect": "NoSchedule"}])),
    ),
    ("replacement-can-start", FIRST_EVICTION, both(CORDONED, pinned_to("lab"))),
    ("replacement-can-start", FIRST_EVICTION, spec(affinity={"nodeSelector": {"disk": "fast"}})),
    ("replacement-can-start", FIRST_EVICTION, spec(affinity={"podAntiAffinityType": "required"})),
    ("replacement-can-start", FIRST_EVICTION, tolerating_its_node(added_by="the operator")),
    ("replacement-can-start", FIRST_EVICTION, status(image="postgresql:15.99")),
    ("commits-continue", "split-two-instances", both()),
    ("volumes-safe", FIRST_EVICTION, spec(nodeMaintenanceWindow={"inProgress": True, "reusePVC": False})),
    ("volumes-safe", FIRST_EVICTION, claim("status", conditions=[{"type": "FileSystemResizePending"}])),
    ("volumes-safe", FIRST_EVICTION, claim("metadata", deletionTimestamp="2026-12-25T11:00:00Z")),
    ("settings-compatible", SWITCHOVER, answer("pg-3", pendingRestart=True)),
    ("settings-compatible", SWITCHOVER, answer("pg-3", replayPaused=True)),
    (
        "archiving-works",
        FIRST_EVICTION,
        lambda case: case.set_condition("ContinuousArchiving", status="False"),
    ),
    ("archiving-works", FIRST_EVICTION, answer("pg-1", readyWalFiles=11)),
    (
        "no-logical-slots",
        FIRST_EVICTION,
        answer("pg-1", replicationSlotsInfo=[{"slotName": "cdc", "slotType": "logical"}]),
    ),
    ("opted-in", SUPERVISED, annotate("repair", "switchover,outage")),
    ("opted-in", BAD_IMAGE, annotate("repair", "switchover,supervised")),
    ("opted-in", BLOCKING_JOB, annotate("repair", "switchover,supervised")),
    (
        "opted-in",
        BAD_IMAGE,
        lambda case: setattr(case, "actor", replace(case.actor, lacks_right_to={"outage"})),
    ),
    ("opted-in", FIRST_EVICTION, annotate("repair", "outage,supervised")),
    ("in-window", SUPERVISED, annotate("window", "Mon 03:00-04:00")),
    ("in-window", BAD_IMAGE, annotate("window", "Mon 03:00-04:00")),
    ("gate-shut", SUPERVISED, answer("pg-1", pendingRestartForDecrease=True)),
    ("gate-shut", SUPERVISED, annotate("kubectl.kubernetes.io/restartedAt", "2026-12-26T00:00:00Z")),
    ("gate-shut", BAD_IMAGE, steady_for(9)),
    ("gate-shut", BAD_IMAGE, spec(imageName="localhost/postgresql:15.1")),
    ("operator-would-recreate", BAD_IMAGE, objects(Subject.JOBS, job("pg-2-join"))),
    ("operator-would-recreate", BLOCKING_JOB, lambda c: c.objects[Subject.JOBS].append(job("pg-3-join"))),
    ("replacement-admitted", SUPERVISED, pg_1_is_not_admitted),
    ("replacement-admitted", BAD_IMAGE, pg_1_is_not_admitted),
    ("replacement-admitted", BLOCKING_JOB, pg_1_is_not_admitted),
    ("replacement-can-start", BAD_IMAGE, objects(Subject.NODES, node("lab", unschedulable=True))),
    ("replacement-can-start", FIRST_EVICTION, on_its_own_node("pg-2", ready=False)),
    ("primary-can-rejoin", SWITCHOVER, a_sidecar_on_the_standbys_alone),
    ("no-drain", SUPERVISED, on_its_own_node("pg-1", unschedulable=True)),
    (
        "no-drain",
        SUPERVISED,
        on_its_own_node("pg-2", taints=[{"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}]),
    ),
    ("no-failover", BAD_IMAGE, status(targetPrimary="pending")),
    ("no-failover", BAD_IMAGE, annotate("cnpg.io/fencedInstances", '["*"]')),
    ("no-failover", BAD_IMAGE, both(a_standby(), status(phase="Upgrading cluster"))),
    ("no-failover", BAD_IMAGE, a_standby(ready=False)),
    ("no-failover", BAD_IMAGE, a_standby(isPrimary=True)),
    ("no-failover", HUNG, a_standby()),
    ("data-outlives-pod", BAD_IMAGE, data_on_scratch_space),
    ("data-outlives-pod", BLOCKING_JOB, claim("metadata", "pg-1", deletionTimestamp="2026-12-26T11:00:00Z")),
    (
        "postgres-stopped",
        BAD_IMAGE,
        both(on_its_own_node("pg-1", ready=False), annotate("waive", "replacement-can-start")),
    ),
    ("postgres-stopped", HUNG, pod_is_ready),
    ("postgres-stopped", HUNG, RECOVERING),
    (
        "postgres-stopped",
        HUNG,
        answer("pg-1", mightBeUnavailableMaskedError="the database system is starting up"),
    ),
    ("postgres-stopped", HUNG, answer("pg-1", mightBeUnavailable=False, mightBeUnavailableMaskedError="")),
    ("postgres-stopped", HUNG, just_started),
    ("postgres-stopped", BAD_IMAGE, RECOVERING),
    ("job-only-joins", BLOCKING_JOB, job_label("cnpg.io/jobRole", "major-upgrade")),
    ("job-only-joins", BLOCKING_JOB, job_label("cnpg.io/instanceName", "pg-1")),
    ("job-only-joins", BLOCKING_JOB, lambda c: c.objects[Subject.JOBS][0]["status"].update(succeeded=1)),
]

UNKNOWN = {
    "opted-in": both(
        lambda c: c.cluster["metadata"]["annotations"].pop("cnpg-unstick.io/repair"),
        forbid(Subject.NAMESPACE),
    ),
    "not-paused": forbid(Subject.OWN_NAMESPACE),
    "in-window": forbid(Subject.NAMESPACE),
    "fleet-budget": forbid(Subject.FLEET),
    "not-failed": objects(
        Subject.RECORD, {"metadata": {"annotations": {"cnpg-unstick.io/record": '{"version":2}'}}}
    ),
    "unsupervised": spec(primaryUpdateStrategy="ask-the-dba"),
    "gate-shut": status(cloudNativePGOperatorHash=""),
    "operator-running": forbid(Subject.OPERATOR),
    "operator-would-recreate": forbid(Subject.JOBS),
    "others-ready": silence("pg-2"),
    "primary-stable": silence("pg-2"),
    "standbys-caught-up": answer("pg-1", currentLsn=""),
    "no-backup-running": forbid(Subject.BACKUPS),
    "old-pods-unwanted": annotate("cnpg.io/reconcilePodSpec", "Disabled"),
    "handback-safe": both(
        silence("pg-3"), spec(primaryUpdateMethod="restart"), status(currentPrimary="pg-3")
    ),
    "spec-understood": status(image=""),
    "step-accepted": lambda case: case.extras["dry_runs"].clear(),
    "not-primary": silence("pg-1"),
    "replacement-admitted": lambda case: case.extras["admission"].update(
        {"pg-1": Admission(None, "forbidden")}
    ),
    "replacement-can-start": forbid(Subject.NODES),
    "commits-continue": both(
        silence("pg-1"), lambda c: c.spec["postgresql"].update(synchronous={"number": 1})
    ),
    "volumes-safe": forbid(Subject.PVCS),
    "settings-compatible": silence("pg-2"),
    "archiving-works": silence("pg-1"),
    "no-logical-slots": silence("pg-1"),
    "primary-can-rejoin": both(a_sidecar_on_the_standbys_alone, lambda case: case.remove_pod("pg-1")),
    "no-drain": forbid(Subject.NODES),
    "no-failover": both(a_standby(), silence("pg-2")),
    "data-outlives-pod": forbid(Subject.PVCS),
    "postgres-stopped": says("connect: connection refused"),
    "job-only-joins": forbid(Subject.JOBS),
}
UNKNOWN_IN = {
    "no-drain": SUPERVISED,
    "no-failover": BAD_IMAGE,
    "data-outlives-pod": BAD_IMAGE,
    "postgres-stopped": HUNG,
    "job-only-joins": BLOCKING_JOB,
}

ALLOWED = [
    annotate("pause", "2026-12-25T11:00:00Z"),
    both(annotate("pause", "false"), objects(Subject.NAMESPACE, namespace(pause="true"))),
    annotate("window", "Fri 12:00-14:00 Europe/Berlin"),
    holders("a", "b"),
    both(failed_before, annotate("retry", "1")),
    objects(Subject.JOBS, job("pg-3-join", succeeded=1)),
    answer("pg-1", currentLsn="0/8000110"),
    both(BEHIND, annotate("max-lag", "17Mi")),
    backup("pg-3"),
    backup("pg-2", phase="completed"),
    both(CORDONED, pinned_to("spare")),
    tolerating_its_node(added_by="admission"),
    spec(affinity={"podAntiAffinityType": "required", "topologyKey": "a-label-that-no-node-has"}),
    both(spec(affinity={"podAntiAffinityType": "required"}), a_node_each),
    spec(nodeMaintenanceWindow={"inProgress": True}),
    spec(primaryUpdateMethod="restart"),
    answer("pg-1", readyWalFiles=10),
    status(aFieldFromANewerRelease={"x": 1}),
    answer("pg-2", aFieldFromANewerRelease=[1]),
]

# The plan for each recording as it stands. It is kept whatever the edit, since the planner avoids some of these
# cases by itself, and a guard must hold even if the planner does not.
PLANS = {name: Case.ready_to_repair(name).decision().plan for name in {name for _, name, _ in REFUSED}}
PLANS |= {
    BAD_IMAGE: (Step(Action.DELETE_PRIMARY, "pg-1"),),
    HUNG: (Step(Action.DELETE_PRIMARY, "pg-1"),),
    BLOCKING_JOB: (Step(Action.DELETE_JOB, "pg-2-join"),),
}
CAUSES = dict.fromkeys((BAD_IMAGE, HUNG, BLOCKING_JOB), Reason.OUTDATED_POD_BROKEN)
CAUSES[SUPERVISED] = Reason.SUPERVISED_SWITCHOVER
IDS = [f"{guard}-{index}" for index, (guard, _, _) in enumerate(REFUSED)]


def edited(recording, edit):
    case = Case.ready_to_repair(recording, "switchover,outage,supervised")
    edit(case)
    return case


def objections_of(case, recording):
    cause = CAUSES.get(recording, Reason.CONFIGURATION_SPLIT)
    return case.objections_to(*map(str, PLANS[recording]), reason=cause)


def objections_to(recording, edit):
    return objections_of(edited(recording, edit), recording)


@pytest.mark.parametrize(
    ("recording", "edit"),
    [
        *((recording, both()) for recording in CAUSES),
        (BAD_IMAGE, a_standby()),
        (BAD_IMAGE, backup(None, "pending")),
        (BAD_IMAGE, both(spec(imageName="postgresql:15.8"), status(image="postgresql:15.8"))),
        (HUNG, says("connect: no such file or directory")),
        (HUNG, both(container(waiting={"reason": "CrashLoopBackOff"}), silence("pg-1"))),
    ],
)
def test_every_guard_allows_an_awaited_switchover_and_the_end_of_a_proven_outage(recording, edit):
    assert objections_to(recording, edit).in_the_way == []


def test_every_guard_has_its_cases():
    names = {guard.name for guard in table.GUARDS}
    assert {guard for guard, _, _ in REFUSED} == set(UNKNOWN) == names - {*OF_DATA, *OF_A_REBUILD}


@pytest.mark.parametrize("edit", [both(), *ALLOWED])
def test_every_guard_allows_a_sound_cluster(edit):
    decision = edited(FIRST_EVICTION, edit).decision()
    assert (decision.in_the_way, decision.step) == ((), EVICT_PG_2)


@pytest.mark.parametrize(("guard", "recording", "edit"), REFUSED, ids=IDS)
def test_a_guard_refuses_what_no_other_does(guard, recording, edit):
    objections = objections_to(recording, edit)
    assert ([o.guard for o in objections.in_the_way], guard in objections.refused) == ([guard], True)
    assert edited(recording, edit).decision().step != PLANS[recording][0]


@pytest.mark.parametrize(("guard", "recording", "edit"), REFUSED, ids=IDS)
def test_with_that_guard_switched_off_nothing_is_in_the_way(guard, recording, edit, monkeypatch):
    for group in ("PERMISSION", "SAFETY"):
        monkeypatch.setattr(table, group, [g for g in getattr(table, group) if g.name != guard])
    assert objections_to(recording, edit).in_the_way == []


@pytest.mark.parametrize("guard", UNKNOWN)
def test_unknown_input_stops_the_step(guard):
    of_removal = {g.name for g in table.GUARDS if not g.applies_to(PLANS[SWITCHOVER][0])}
    recording = UNKNOWN_IN.get(guard, FIRST_EVICTION if guard in of_removal else SWITCHOVER)
    assert guard in objections_to(recording, UNKNOWN[guard]).unchecked
    assert edited(recording, UNKNOWN[guard]).decision().step is None


@pytest.mark.parametrize(("guard", "recording", "edit"), REFUSED, ids=IDS)
def test_only_a_waivable_guard_can_be_waived(guard, recording, edit):
    """Past the annotation's parser, which would reject the name and so stop the step by `opted-in`."""
    case = edited(recording, edit)
    snapshot = case.snapshot()
    case.snapshot = lambda: replace(
        snapshot, policy=replace(snapshot.policy, waive=snapshot.policy.waive | {guard})
    )
    objections = objections_of(case, recording)
    assert [o.guard for o in objections.in_the_way] == ([] if guard in table.WAIVABLE else [guard])


@pytest.mark.parametrize("guard", UNKNOWN)
def test_the_annotation_waives_a_waivable_guard_and_is_a_mistake_for_any_other(guard):
    case = edited(FIRST_EVICTION, annotate("waive", guard))
    expected = ({guard}, []) if guard in table.WAIVABLE else (set(), ["opted-in"])
    assert (case.snapshot().policy.waive, [o.guard for o in case.decision().in_the_way]) == expected


def test_every_refusal_is_reported_with_the_first_step_it_refuses():
    edit = both(annotate("repair", "replicas"), backup("pg-2"), answer("pg-1", readyWalFiles=50))
    refusals = {o.guard: o.step for o in edited(FIRST_EVICTION, edit).verdict().blocked_by}
    assert refusals == {"no-backup-running": 0, "opted-in": 1, "archiving-works": 1}


def test_the_fleet_budget_names_who_holds_the_places():
    assert "x/a, x/b and x/c" in edited(FIRST_EVICTION, holders("a", "b", "c")).verdict().repair_message


def test_a_refusal_that_waiting_may_never_lift_gives_the_command_that_does():
    lowered = edited(FIRST_EVICTION, answer("pg-1", pendingRestartForDecrease=True))
    assert "kubectl cnpg restart pg pg-1 -n shop" in lowered.verdict().next_step
    paused = objections_to(FIRST_EVICTION, both(BEHIND, answer("pg-3", replayPaused=True)))
    [way_out] = paused.refused["standbys-caught-up"].way_out
    assert (way_out.commands[0].argv, way_out.needs_owner) == (
        ("kubectl", "cnpg", "restart", "pg", "pg-3"),
        True,
    )


def test_of_two_standbys_whose_replay_is_paused_one_may_go_first():
    edit = both(BEHIND, answer("pg-2", replayPaused=True), answer("pg-3", replayPaused=True))
    assert edited(FIRST_EVICTION, edit).paused_by_a_limit("pg-2", "pg-3").decision().step == EVICT_PG_2


def test_a_cluster_that_is_not_opted_in_is_told_the_same_before_and_after_it_rests():
    resting, rested = (
        edited(FIRST_EVICTION, both(annotate("repair", "none"), e)) for e in (spec_changed, both())
    )
    assert resting.verdict().repair_message == rested.verdict().repair_message
    assert resting.verdict().next_step == rested.verdict().next_step
