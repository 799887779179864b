"""Reads an instance's pod."""

import json
from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime, timedelta
from fractions import Fraction
from typing import Any

from cnpg_unstick.cnpg.pod_parts import BARMAN_SIDECAR
from cnpg_unstick.cnpg.pod_spec import BOOTSTRAP, POSTGRES
from cnpg_unstick.cnpg.waits import NO_SPACE_EXIT_CODE
from cnpg_unstick.model.instance import Filler, Instance, Template, Trouble
from cnpg_unstick.model.text import excerpt
from cnpg_unstick.sources.fields import Fields, fields_of
from cnpg_unstick.sources.scheduling import read_amounts, read_resources, read_tolerations

_IMAGE_TROUBLE = (
    "ErrImagePull",
    "ImagePullBackOff",
    "InvalidImageName",
    "ErrImageNeverPull",
    "ImageInspectError",
)
_NO_TROUBLE = ("", "ContainerCreating", "PodInitializing")
_INACTIVE = ("Pending", "Failed", "Succeeded")
_MANAGER_TASK = ["/controller/manager", "instance"]
_ONE_POD = {"pods": Fraction(1), "count/pods": Fraction(1)}
_LONGEST_GRACE = 365 * 24 * 3600


def read_pod(body: Mapping[str, Any]) -> Instance:
    fields = fields_of("Pod", body)
    metadata, spec, status = fields["metadata"], fields["spec"], fields["status"]
    labels, annotations = metadata.mapping("labels"), metadata.mapping("annotations")
    postgres = _named(spec, "containers", "postgres")
    running = _named(status, "containerStatuses", "postgres")
    ready = status.condition("Ready")
    pending = status.text("phase") == "Pending"
    stopped = ("waiting" in running["state"] or "terminated" in running["state"]) if running else pending
    has_run = running.integer("restartCount") or running["lastState"] or "terminated" in running["state"]
    spec_json = annotations.get("cnpg.io/podSpec")
    declared = _declared(spec_json, spec)
    deadline = metadata.time("deletionTimestamp")
    grace = timedelta(seconds=min(max(metadata.integer("deletionGracePeriodSeconds"), 0), _LONGEST_GRACE))
    return Instance(
        name=metadata.text("name"),
        uid=metadata.text("uid"),
        resource_version=metadata.text("resourceVersion"),
        labels=labels,
        annotations=annotations,
        role=labels.get("cnpg.io/instanceRole") or labels.get("role"),
        created_at=metadata.time("creationTimestamp"),
        deletion_began=deadline - grace if deadline else None,
        deletion_deadline=deadline,
        ready=ready.text("status") == "True",
        ready_changed_at=ready.time("lastTransitionTime"),
        running_since=running["state"]["running"].time("startedAt"),
        restarts=running.integer("restartCount"),
        container_stopped=stopped,
        never_started=stopped and not has_run,
        inactive=status.text("phase") in _INACTIVE,
        trouble=None if ready.text("status") == "True" else read_trouble(fields),
        filler=read_filler(spec, status),
        exited_at=running["state"]["terminated"].time("finishedAt"),
        last_run=_span(running["lastState"]["terminated"]),
        node=spec.text("nodeName") or None,
        address=status.text("podIP") or None,
        tolerations=tuple(each for each in read_tolerations(spec) if each not in read_tolerations(declared)),
        pvcs=tuple(
            filter(None, (v["persistentVolumeClaim"].text("claimName") for v in spec.each("volumes")))
        ),
        quota_share=quota_share(spec),
        image=postgres.text("image") or None,
        bootstrap_image=bootstrap_image(spec),
        template=_template(spec_json, declared, spec),
        status_scheme=status_scheme(postgres),
        metrics_scheme=metrics_scheme(postgres),
    )


def filling_command(container: Fields) -> list[str]:
    """Of an init container that fills the volumes, whatever its name. Later words can hold the owner's SQL."""
    words = list(container.texts("command"))[:3]
    return words if words[:-1] == _MANAGER_TASK and container.text("restartPolicy") != "Always" else []


def read_filler(spec: Fields, status: Fields) -> Filler | None:
    container = next((each for each in spec.each("initContainers") if filling_command(each)), None)
    if container is None:
        return None
    reported = _named(status, "initContainerStatuses", container.text("name"))
    ended = reported["state"]["terminated"]
    done = bool(ended) and not ended.integer("exitCode")
    initialized = status.condition("Initialized")
    return Filler(
        container=container.text("name"),
        task=excerpt(filling_command(container)[-1], 40),
        running_since=reported["state"]["running"].time("startedAt"),
        restarts=reported.integer("restartCount"),
        done=done,
        done_at=ended.time("finishedAt") if done else None,
        first_done_at=initialized.time("lastTransitionTime")
        if initialized.text("status") == "True"
        else None,
    )


def _span(run: Fields) -> tuple[datetime, datetime] | None:
    started, finished = run.time("startedAt"), run.time("finishedAt")
    return (started, finished) if started and finished else None


def _named(parent: Fields, key: str, name: str) -> Fields:
    return next((item for item in parent.each(key) if item.data.get("name") == name), Fields({}, parent.path))


def bootstrap_image(spec: Fields) -> str | None:
    return _named(spec, "initContainers", "bootstrap-controller").text("image") or None


def status_scheme(postgres: Fields) -> str:
    return "https" if "--status-port-tls" in postgres.texts("command") else "http"


def metrics_scheme(postgres: Fields) -> str:
    return "https" if "--metrics-port-tls" in postgres.texts("command") else "http"


def _declared(spec_json: str | None, actual: Fields) -> Fields:
    """The spec as the operator wrote it, before admission."""
    try:
        declared = json.loads(spec_json or "")
    except (ValueError, RecursionError):
        declared = None
    return Fields(declared if isinstance(declared, dict) else {}, f"{actual.path} (cnpg.io/podSpec)")


def _template(spec_json: str | None, spec: Fields, actual: Fields) -> Template:
    """From the `cnpg.io/podSpec` annotation. Without that, only the images can be told."""
    postgres = _named(spec, "containers", "postgres")
    if not postgres:
        image = _named(actual, "containers", "postgres").text("image") or None
        return Template(
            image=image, bootstrap_image=bootstrap_image(actual), has_sidecar=_has_sidecar(actual)
        )
    return Template(
        image=postgres.text("image") or None,
        bootstrap_image=bootstrap_image(spec),
        resources=read_resources(postgres["resources"]),
        node_selector=spec.mapping("nodeSelector"),
        has_sidecar=_has_sidecar(spec) or _has_sidecar(actual),
        spec_json=spec_json,
        sidecars=_sidecars(spec, actual),
    )


def _sidecars(spec: Fields, actual: Fields) -> dict[str, object]:
    """Operators before 1.26 leave a plugin's out of the annotation."""
    added = (c for c in actual.each("initContainers") if c.text("name") == BARMAN_SIDECAR)
    return {
        container.text("name"): {key: container.data.get(key) for key in ("image", "resources")}
        for container in (*added, *spec.each("initContainers"), *spec.each("containers"))
        if container.text("name") not in (POSTGRES, BOOTSTRAP)
    }


def _has_sidecar(spec: Fields) -> bool:
    return any(container.text("restartPolicy") == "Always" for container in spec.each("initContainers"))


def read_trouble(pod: Fields) -> Trouble | None:
    status = pod["status"]
    scheduled = status.condition("PodScheduled")
    if scheduled.text("status") == "False":
        return Trouble(
            "scheduling", "", f"it cannot be scheduled ({excerpt(scheduled.text('message'), 200)})"
        )
    containers = (*status.each("initContainerStatuses"), *status.each("containerStatuses"))
    return next(filter(None, map(_container_trouble, containers)), None)


def _container_trouble(container: Fields) -> Trouble | None:
    name, state = container.text("name"), container["state"]
    waiting = state["waiting"].text("reason")
    if waiting in _IMAGE_TROUBLE:
        return Trouble("image", name, f"image {excerpt(container.text('image'), 200)} cannot be pulled")
    # A crash loop passes through running, terminated and waiting; it is the same trouble in each.
    # The operator stops at the first exit for want of room, and until the container is ready again.
    was_full = (
        name == POSTGRES and container["lastState"]["terminated"].integer("exitCode") == NO_SPACE_EXIT_CODE
    )
    looping = waiting == "CrashLoopBackOff" or (
        (was_full or container.integer("restartCount") > 2) and not container.flag("ready")
    )
    ended = state["terminated"] or (container["lastState"]["terminated"] if looping else None)
    if looping or (ended and ended.integer("exitCode")):
        code = ended.integer("exitCode") if ended else None
        # The manager exits with 0 whatever became of PostgreSQL, so that says nothing.
        why = f" ({excerpt(ended.text('reason', 'Error'), 40)}, exit code {code})" if ended and code else ""
        return Trouble("crash", name, f"container {name} keeps exiting{why}", code)
    if waiting not in _NO_TROUBLE:
        detail = excerpt(state["waiting"].text("message") or waiting, 200)
        return Trouble("start", name, f"container {name} cannot start ({detail})")
    return None


def quota_share(spec: Fields) -> dict[str, Fraction]:
    """What the pod counts against a quota, at the least: a large init container can only add to it."""
    share: dict[str, Fraction] = defaultdict(Fraction, _ONE_POD)
    sidecars = (
        container for container in spec.each("initContainers") if container.text("restartPolicy") == "Always"
    )
    for container in (*spec.each("containers"), *sidecars):
        for name, amount in read_amounts(container["resources"], "requests").items():
            share[name] += amount
            share[f"requests.{name}"] += amount
        for name, amount in read_amounts(container["resources"], "limits").items():
            share[f"limits.{name}"] += amount
    return dict(share)
