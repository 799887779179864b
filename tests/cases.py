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

from cnpg_unstick.diagnosis.progress import remember
from cnpg_unstick.diagnosis.table import DETECTORS, LAST_RESORTS
from cnpg_unstick.model.advice import instructions_in
from cnpg_unstick.model.related import Admission
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.model.units import format_time
from cnpg_unstick.model.verdict import Action, Reason, Step
from cnpg_unstick.repair.actor import ONLOOKER, Actor
from cnpg_unstick.repair.decide import decide
from cnpg_unstick.repair.guards.check import check
from cnpg_unstick.repair.plan import Plan
from cnpg_unstick.saved.load import load
from cnpg_unstick.sources.bundle import Bundle
from cnpg_unstick.sources.instance_logs import instance_lines

RECORDINGS = Path(__file__).parent / "data" / "recordings"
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


def folder_of(name):
    if name.startswith("campaign/"):
        return _unpacked("campaign.tar.xz") / name.removeprefix("campaign/")
    return RECORDINGS / name if (RECORDINGS / name).exists() else recordings_of_1_30() / name


@cache
def _recorded(name):
    [saved] = load([str(folder_of(name))])
    return saved


def _copy(value):
    return pickle.loads(pickle.dumps(value))  # several times as fast as deepcopy


def node(name, *, ready=True, labels=None, **spec):
    conditions = [{"type": "Ready", "status": str(ready)}]
    metadata = {"name": name, "labels": {"kubernetes.io/hostname": name, **(labels or {})}}
    return {"metadata": metadata, "spec": spec, "status": {"conditions": conditions}}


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
            "rehearsals": {},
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
        for pod in case.status.get("instanceNames", ()):
            case.extras["admission"][pod] = Admission(True)
            case.extras["rehearsals"] |= {Step(action, pod): Admission(True) for action in Action}
        for name in (body["metadata"]["name"] for body in case.objects.get(Subject.JOBS, ())):
            case.extras["rehearsals"][Step(Action.DELETE_JOB, name)] = Admission(True)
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
        all_along = {each.name: snapshot.cluster.created_at for each in (*DETECTORS, *LAST_RESORTS)}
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


def plan_of(verdict):
    return [f"{step.action} {step.pod}" for step in verdict.plan]


def words_of(verdict):
    return " ".join((verdict.message, *verdict.evidence, verdict.next_step))


def commands_of(verdict):
    """Those that change anything."""
    return [str(each.run) for each in instructions_in(verdict.next_step) if each.run.effect != "reads"]


def log_line(source, at, message, *, severity="LOG", **record):
    """Of PostgreSQL, as its manager writes it."""
    record = {"error_severity": severity, "message": message, **record}
    return json.dumps(
        {"ts": at, "logger": "postgres", "msg": "record", "logging_pod": source, "record": record}
    )


def manager_line(source, at, message, **fields):
    return json.dumps({"ts": at, "msg": message, "logging_pod": source, **fields})
