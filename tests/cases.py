"""A recorded moment of a real Cluster, open to edits before the core sees it."""

import atexit
import json
import pickle
import shutil
import tempfile
from dataclasses import replace
from datetime import timedelta
from functools import cache
from pathlib import Path

from cnpg_unstick.diagnosis.diagnose import diagnose
from cnpg_unstick.diagnosis.progress import remember
from cnpg_unstick.model.related import Admission
from cnpg_unstick.model.shell import PLAIN_SHELL
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.model.step import REPAIR_ACTIONS, Action, Step
from cnpg_unstick.model.units import format_time
from cnpg_unstick.model.verdict import Reason
from cnpg_unstick.repair.actor import ONLOOKER, Actor
from cnpg_unstick.repair.decide import decide
from cnpg_unstick.repair.guards.check import check
from cnpg_unstick.repair.plan import Plan
from cnpg_unstick.saved.load import load
from cnpg_unstick.sources.bundle import Bundle
from cnpg_unstick.sources.instance_logs import instance_lines

RECORDINGS = Path(__file__).parent / "data" / "recordings"
ROOM = {"cpu": "4", "memory": "8Gi"}
CONTROLLER = Actor(identity="controller")


@cache
def _unpacked(archive):
    folder = Path(tempfile.mkdtemp(prefix="recordings-"))
    atexit.register(shutil.rmtree, folder)
    shutil.unpack_archive(RECORDINGS.with_name(archive), folder, filter="data")
    return folder


def recordings_of_1_30():
    """Those with logs are kept compressed."""
    return _unpacked("cnpg-1.30.tar.xz")


def every_recording():
    return sorted(path.name for folder in (RECORDINGS, recordings_of_1_30()) for path in folder.iterdir())


def all_recordings():
    """With those of several nodes, an archive and the next release, and the cases after upstream's source."""
    return sorted((*every_recording(), *(path.name for path in _unpacked("production.tar.xz").iterdir())))


# Their verdicts are for the default `stall-after`.
_PATIENT = """
    backup-stuck-blocks-schedule certificates-expired cold-snapshot-fence delete-job-no-reuse drain-single-no-reuse
    drain-standby-also-cordoned failover-waits-on-wal-receivers join-held-by-mesh-sidecar major-upgrade-missing-library
    multi-attach-single-instance operator-upgrade-lacks-rbac outage-podless-standby pause-by-hand-no-log
    pg18-slot-invalidated primary-held-by-pending recovery-german recovery-past-start-delay rejected-switchover-no-log
    restore-corrected-job-deleted restore-right-under-way rewind-archive-blip rewind-unseen snapshot-job-blocks-primary
"""


def recorded(name):
    return Case(name, "5m" if name in _PATIENT.split() else "30s")


def folder_of(name):
    if name.startswith("campaign/"):
        return _unpacked("campaign.tar.xz") / name.removeprefix("campaign/")
    if (RECORDINGS / name).exists():
        return RECORDINGS / name
    return (recordings_of_1_30() if name in every_recording() else _unpacked("production.tar.xz")) / name


@cache
def _recorded(name):
    [saved] = load([str(folder_of(name))])
    return saved


def _copy(value):
    return pickle.loads(pickle.dumps(value))  # several times as fast as deepcopy


def node(name, *, ready=True, labels=None, **spec):
    conditions = [{"type": "Ready", "status": str(ready)}]
    metadata = {"name": name, "labels": {"kubernetes.io/hostname": name, **(labels or {})}}
    return {"metadata": metadata, "spec": spec, "status": {"conditions": conditions, "allocatable": ROOM}}


def job(name, role="join", **status):
    template = {"metadata": {"labels": {"cnpg.io/jobRole": role}}}
    metadata = {"name": name, "namespace": "shop", "labels": {"cnpg.io/cluster": "pg"}}
    return {"metadata": metadata, "spec": {"template": template}, "status": status}


class Case:
    def __init__(self, recording, stall_after="30s"):
        saved = _recorded(recording)
        bundle = saved.bundle
        self.now = saved.now
        self.cluster = _copy(bundle.body)
        self.objects = {subject: _copy(bodies) for subject, bodies in bundle.objects.items()}
        self.answers, self.files, self.gaps = _copy(bundle.answers), dict(bundle.files), dict(bundle.gaps)
        self.extras = {
            "admission": dict(bundle.admission),
            "dry_runs": {},
        }
        self.extras["stale_parts"] = dict(bundle.stale_parts)
        self.steady_for = None
        self.actor = ONLOOKER
        self.annotate({"cnpg-unstick.io/stall-after": stall_after})

    @classmethod
    def ready_to_repair(cls, recording, repair="switchover"):
        """Opted in, and with all that a controller would have read just before a step."""
        case = cls(recording).annotate({"cnpg-unstick.io/repair": repair})
        case.gaps, case.steady_for, case.actor = {}, timedelta(seconds=10), CONTROLLER
        case.objects |= {Subject.FLEET: [], Subject.NODES: [node("lab")]}
        case.extras["node_loads"] = {pod.node: {} for pod in case.bundle().pods} | {"lab": {}}
        for pod in case.status.get("instanceNames", ()):
            case.extras["admission"][pod] = Admission(True)
            case.extras["dry_runs"] |= {Step(action, pod): Admission(True) for action in REPAIR_ACTIONS}
        for name in (body["metadata"]["name"] for body in case.objects.get(Subject.JOBS, ())):
            case.extras["dry_runs"][Step(Action.DELETE_JOB, name)] = Admission(True)
        return case

    @property
    def spec(self):
        return self.cluster["spec"]

    @property
    def status(self):
        return self.cluster["status"]

    def ago(self, seconds):
        return format_time(self.now - timedelta(seconds=seconds))

    def find(self, subject, name):
        return next(body for body in self.objects[subject] if body["metadata"]["name"] == name)

    def pod(self, name):
        return self.find(Subject.PODS, name)

    @property
    def deployment(self):
        return self.find(Subject.OPERATOR, "cnpg-controller-manager")

    def link(self, standby):
        links = self.answers[self.status["currentPrimary"]]["replicationInfo"]
        return next(link for link in links if link["applicationName"] == standby)

    def annotate(self, annotations):
        self.cluster["metadata"].setdefault("annotations", {}).update(annotations)
        return self

    def set_condition(self, kind, **fields):
        next(c for c in self.status["conditions"] if c["type"] == kind).update(fields)

    def make_unready(self, name, since=120, **container):
        status = self.pod(name)["status"]
        ready = next(c for c in status["conditions"] if c["type"] == "Ready")
        ready.update(status="False", lastTransitionTime=self.ago(since))
        status["containerStatuses"][0].update(ready=False, **container)

    def logs(self, *lines):
        """In place of the recording's."""
        self.gaps.pop(Subject.INSTANCE_LOGS, None)
        self.objects[Subject.INSTANCE_LOGS] = [
            x for each in instance_lines("\n".join(lines)).values() for x in each
        ]
        return self

    def paused_by_a_limit(self, *pods):
        message = "hot standby is not possible because of insufficient parameter settings"
        return self.logs(*(log_line(pod, self.ago(0), message, severity="WARNING") for pod in pods))

    def operator_logs(self, message, detail="", ago=1):
        self.objects[Subject.OPERATOR_LOG] = [{"message": message, "detail": detail, "at": self.ago(ago)}]
        return self

    def without_logs(self):
        self.forbid(Subject.INSTANCE_LOGS)
        self.forbid(Subject.OPERATOR_LOG)
        return self

    def edited_spec(self, ago):
        self.cluster["metadata"]["managedFields"] = [{"time": self.ago(ago), "fieldsV1": {"f:spec": {}}}]
        return self

    def reported(self, reason, ago):
        stalled = {"type": "cnpg-unstick.io/Stalled", "status": "True", "reason": reason}
        self.status["conditions"].append({**stalled, "lastTransitionTime": self.ago(ago)})
        return self

    def remove_pod(self, name):
        self.objects[Subject.PODS].remove(self.pod(name))

    def forbid(self, subject):
        self.objects.pop(subject, None)
        self.gaps[subject] = "forbidden"

    def bundle(self):
        for each in self.objects.get(Subject.JOBS, ()):
            each["metadata"]["namespace"] = self.cluster["metadata"]["namespace"]
        return Bundle(
            body=self.cluster,
            objects=self.objects,
            gaps=self.gaps,
            answers=self.answers,
            files=self.files,
            **self.extras,
        )

    def snapshot(self):
        snapshot = self.bundle().snapshot(self.now)
        if self.steady_for is None:
            return snapshot
        history = remember(None, replace(snapshot, now=self.now - self.steady_for))
        all_along = dict.fromkeys(diagnose(snapshot).first_seen, snapshot.cluster.created_at)
        return replace(snapshot, history=replace(history, first_seen=all_along))

    def decision(self):
        return decide(self.snapshot(), self.actor)

    def objections_to(self, *steps, reason=Reason.OUTDATED_POD_BROKEN):
        """Of the guards, to a plan that the planner might never make."""
        snapshot = self.snapshot()
        plan = Plan(reason, (), (snapshot,))
        for action, pod in (step.replace("switch over to", "switchover").split() for step in steps):
            plan = plan.then(Step(Action(action), pod))
        return check(plan, self.actor, snapshot.record, settled=False)

    def verdict(self):
        return self.decision().verdict


def gist(verdict):
    return f"{verdict.state} {verdict.impact} {verdict.reason}"


def plan_of(verdict):
    return [f"{step.action} {step.pod}" for step in verdict.plan]


def words_of(verdict):
    others = (f"Also {each.reason}: {each.message}" for each in verdict.other_troubles)
    return " ".join((verdict.message, *verdict.evidence, *others, verdict.next_step))


def commands_of(verdict):
    """Those that change anything."""
    return [line.run for line in PLAIN_SHELL.commands(verdict.advice) if line.effect != "reads"]


def log_line(source, at, message, *, severity="LOG", **record):
    """Of PostgreSQL, as its manager writes it."""
    record = {"error_severity": severity, "message": message, **record}
    return json.dumps(
        {"ts": at, "logger": "postgres", "msg": "record", "logging_pod": source, "record": record}
    )


def manager_line(source, at, message, **fields):
    return json.dumps({"ts": at, "msg": message, "logging_pod": source, **fields})
