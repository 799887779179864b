"""Whether the operator keeps exiting, and why. Its Deployment and Lease show that only between two runs."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta

from cnpg_unstick.kube.api import Json
from cnpg_unstick.model.related import CrashLoop
from cnpg_unstick.model.text import excerpt
from cnpg_unstick.sources.fields import BadObjectError, Fields, fields_of
from cnpg_unstick.sources.log_entries import entries_in

LAST_WORDS = "lastWords"  # our own key in a pod: what `last_words` makes of its log
MANAGER = "manager"

_A_LOOP = 3  # restarts
_A_SOUND_RUN = timedelta(minutes=10)  # after which the kubelet forgets earlier exits
_LONGEST_ROUND = _A_SOUND_RUN + timedelta(minutes=5)
_LEEWAY = timedelta(minutes=1)
_MOST_RIGHTS = 5
_BACKOFF = re.compile(r"back-off (?:(\d{1,2})m)?(\d{1,2})s")
_FORBIDDEN = re.compile(r'cannot (\w{1,20}) resource "([\w/-]{1,80})" in API group "([\w.-]{0,80})"')


def is_pod_of(deployment: str, pod: str) -> bool:
    return re.fullmatch(rf"{re.escape(deployment)}-[a-z0-9]+-[a-z0-9]{{5}}", pod) is not None


def may_be_looping(deployment: Json, lease: Json | None, now: datetime) -> bool:
    """Whether its pods are worth a request."""
    fields, held = fields_of("Deployment", deployment), Fields(lease or {}, "Lease")["spec"]
    acquired_at = held.time("acquireTime")
    is_new_leader = acquired_at is not None and now - acquired_at < _A_SOUND_RUN
    lacks_a_pod = fields["status"].integer("replicas") > fields["status"].integer("availableReplicas")
    return lacks_a_pod or (is_new_leader and held.integer("leaseTransitions") >= _A_LOOP)


def last_words(log: str) -> Json:
    """The rights that it was refused as it started, and the error that it ended with."""
    rights: dict[str, None] = {}
    error = ""
    for entry in entries_in(log):
        with suppress(BadObjectError):
            is_fatal = entry.text("logger") == "setup" and entry.text("level") == "error"
            if is_fatal:
                error = excerpt(f"{entry.text('msg')}: {entry.text('error')}", 300)
            if is_fatal or entry.text("msg") == "Failed to watch":
                for verb, resource, group in _FORBIDDEN.findall(entry.text("error")):
                    rights[f"{verb} {resource}.{group}".rstrip(".")] = None
    return {"missingRights": list(rights)[:_MOST_RIGHTS], "error": error} if rights or error else {}


def crash_loop_of(deployment: Fields, bodies: Iterable[Json]) -> CrashLoop | None:
    """None while any of its pods is sound: that one leads, or will."""
    name, namespace = (deployment["metadata"].text(key) for key in ("name", "namespace"))
    loops = [
        read_crash_loop(pod)
        for pod in (fields_of("Pod", body) for body in bodies)
        if is_pod_of(name, pod["metadata"].text("name"))
        and pod["metadata"].text("namespace") == namespace
        and "deletionTimestamp" not in pod["metadata"]
        and pod["status"].text("phase") == "Running"
    ]
    return max(filter(None, loops), key=_outlasts, default=None) if all(loops) else None


def _outlasts(loop: CrashLoop) -> tuple[bool, float]:
    """The pod whose run is the first to prove sound sorts last."""
    return loop.disproved_at is not None, -loop.disproved_at.timestamp() if loop.disproved_at else 0


def read_crash_loop(pod: Fields) -> CrashLoop | None:
    statuses = pod["status"].each("containerStatuses")
    container = next((each for each in statuses if each.text("name") == MANAGER), Fields({}, ""))
    state, restarts = container["state"], container.integer("restartCount")
    run = state["terminated"] or container["lastState"]["terminated"]
    started, ended = run.time("startedAt"), run.time("finishedAt")
    if restarts < _A_LOOP or not (started and ended) or ended - started >= _A_SOUND_RUN:
        return None
    running_since, words = state["running"].time("startedAt"), pod[LAST_WORDS]
    return CrashLoop(
        pod=pod["metadata"].text("name"),
        began=_began(pod, container, started),
        disproved_at=running_since and running_since + min(2 * (ended - started) + _LEEWAY, _A_SOUND_RUN),
        missing_rights=tuple(excerpt(right, 200) for right in words.texts("missingRights")),
        error=excerpt(words.text("error"), 300),
    )


def _began(pod: Fields, container: Fields, last_start: datetime) -> datetime:
    """The count is for the pod's whole life. The kubelet's delay doubles, so the earlier ones add up to as much."""
    born = pod["metadata"].time("creationTimestamp")
    if born and (last_start - born) / _LONGEST_ROUND <= container.integer("restartCount"):
        return born
    delay = _BACKOFF.search(container["state"]["waiting"].text("message"))
    return last_start - timedelta(minutes=int(delay[1] or 0), seconds=int(delay[2])) if delay else last_start
