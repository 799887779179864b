"""Whether a fresh pod would share a broken one's fault. The operator never replaces a pod that is unready."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

from cnpg_unstick.cnpg.outdated import changes, has_old_manager
from cnpg_unstick.cnpg.parameters import MANAGED_LIBRARIES, MANDATORY
from cnpg_unstick.cnpg.pod_spec import BOOTSTRAP, POSTGRES
from cnpg_unstick.diagnosis.evidence import failure_to_set_up, log_of
from cnpg_unstick.model.cluster import Postgres
from cnpg_unstick.model.instance import Instance, Part
from cnpg_unstick.model.log import InstanceLine, Sign
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.units import is_less

_SECURITY = (Part.SECURITY_CONTEXT, Part.POD_SECURITY_CONTEXT)
_MOUNTS = (Part.STORAGE, Part.VOLUMES)
# The kubelet's or the scheduler's words, and the parts of a pod that they blame.
_BLAMES = (
    ("Insufficient ", (Part.RESOURCES,)),
    ("node affinity/selector", (Part.NODE_SELECTOR, Part.AFFINITY)),
    ("affinity rules", (Part.AFFINITY,)),
    ("untolerated taint", (Part.TOLERATIONS,)),
    ("topology spread", (Part.TOPOLOGY_SPREAD,)),
    ("runAsNonRoot", _SECURITY),
    ("non-root", _SECURITY),
    ("seccomp", _SECURITY),
    ("OOM", (Part.RESOURCES,)),
    ("memory limit", (Part.RESOURCES,)),
    ("ephemeral", (Part.VOLUMES,)),
)
_MISSING = re.compile(r'(?:secret|configmap) "(?P<name>[^"]+)" not found', re.IGNORECASE)
_MISSING_KEY = re.compile(r"couldn't find key (?P<key>\S+) in \w+ [^/ ]+/(?P<name>[\w.-]+)")
_REJECTED_VALUE = re.compile(r'": "[^"]*"$')
_FROM_BIRTH = timedelta(seconds=5)
# The kubelet restarts a container at once the first time, and later backs off for five minutes at most.
_FIRST_RESTART, _LONGEST_BACKOFF = timedelta(minutes=1), timedelta(minutes=6)


@dataclass(frozen=True, slots=True)
class Cure:
    how: str  # a fresh pod differs
    proven: bool
    line: InstanceLine | None = None


def setup_failure(snapshot: Snapshot, pod: Instance) -> str:
    event = failure_to_set_up(snapshot, pod.name)
    return event.message if event and not pod.active and not pod.trouble else ""


def by_the_spec(snapshot: Snapshot, pod: Instance) -> list[Cure]:
    """The changes to the spec that bear on this pod's fault. An unrelated one proves nothing."""
    differs = changes(snapshot, pod)
    blamed = set(_blamed(snapshot, pod))
    cures = [Cure(how, proven=True) for part, how in differs.items() if part in blamed]
    if pod.trouble and pod.trouble.container == BOOTSTRAP and has_old_manager(snapshot, pod):
        cures.append(
            Cure(
                f"{pod.name} has a bootstrap image that the operator no longer uses",
                proven=pod.trouble.kind == "image",
            )
        )
    if cures or _names_its_own_cause(snapshot, pod):
        return cures
    return [Cure(differs[part], proven=False) for part in differs if _sets_it_apart(snapshot, pod, part)]


def _blamed(snapshot: Snapshot, pod: Instance) -> Iterator[Part]:
    trouble, mount = pod.trouble, setup_failure(snapshot, pod)
    words = f"{trouble.detail if trouble else ''} {mount}"
    if trouble and trouble.kind == "image":
        container = (
            POSTGRES if pod.filler and trouble.container == pod.filler.container else trouble.container
        )
        yield from {POSTGRES: (Part.IMAGE,), BOOTSTRAP: ()}.get(container, (Part.SIDECARS,))
    if pod.node is None and trouble is None:
        yield Part.SCHEDULER  # none has so much as looked at it
    if (missing := _MISSING.search(words) or _MISSING_KEY.search(words)) and not _still_asks_for(
        snapshot, missing
    ):
        yield from _MOUNTS if mount else (Part.ENVIRONMENT,)
    for sign, parts in _BLAMES:
        if sign in words and (sign not in ("OOM", "memory limit") or _gets_more_memory(snapshot, pod)):
            yield from parts


def _still_asks_for(snapshot: Snapshot, missing: re.Match[str]) -> bool:
    spec = json.dumps(snapshot.cluster.pod_fields)
    return all(json.dumps(word) in spec for word in missing.groupdict().values())


def _gets_more_memory(snapshot: Snapshot, pod: Instance) -> bool:
    had = (pod.template.resources or {}).get("limits", {}).get("memory")
    gets = snapshot.cluster.resources.get("limits", {}).get("memory")
    return had is not None and (gets is None or is_less(had, gets))


def _names_its_own_cause(snapshot: Snapshot, pod: Instance) -> bool:
    """And no change of the spec has touched that."""
    trouble = pod.trouble
    if trouble and (trouble.kind == "image" or "OOM" in trouble.detail):
        return True
    words = f"{trouble.detail if trouble else ''} {setup_failure(snapshot, pod)}"
    is_of_its_data = log_of(snapshot, pod.name).last(
        Sign.FORKED, Sign.WAL_REMOVED, Sign.REWIND_FAILED, Sign.NO_SPACE
    )
    return bool(_MISSING.search(words) or _MISSING_KEY.search(words) or is_of_its_data)


def was_never_ready(pod: Instance) -> bool:
    born, unready_since = pod.created_at, pod.ready_changed_at
    return born is not None and (unready_since is None or unready_since - born <= _FROM_BIRTH)


def _sets_it_apart(snapshot: Snapshot, pod: Instance, part: Part) -> bool:
    """It visibly fails or has never been ready, and a pod that is as the spec now says is ready."""
    is_sound_elsewhere = any(i.ready and part not in changes(snapshot, i) for i in snapshot.instances)
    return (was_never_ready(pod) or pod.trouble is not None) and is_sound_elsewhere


def by_its_state(snapshot: Snapshot, pod: Instance) -> Cure | None:
    """What is wrong dies with the pod."""
    node = snapshot.node_of(pod)
    if pod.exited_at and snapshot.now - pod.exited_at > (
        _LONGEST_BACKOFF if pod.restarts else _FIRST_RESTART
    ):
        return Cure(
            "its postgres container has exited, and the kubelet has not restarted it", proven=bool(node)
        )
    log = log_of(snapshot, pod.name).after(Sign.STARTING, Sign.ACCEPTING)
    if log.faults and log.faults[-1].sign is Sign.UNAUTHORIZED:
        how = "the API server refuses its token, as after its ServiceAccount was recreated, and only a new pod gets one"
        return Cure(how, proven=True, line=log.faults[-1])
    return _stale_configuration(snapshot, pod)


def manager_hangs(snapshot: Snapshot, pod: Instance) -> bool:
    """PostgreSQL has failed to start, and the container runs on with nothing in it that would try again."""
    if pod.running_since is None or pod.status is None or pod.status.lsn is not None or pod.status.rewinding:
        return False
    log = log_of(snapshot, pod.name)
    if not log:
        return pod.status.restarting and pod.has_no_socket
    exited = log.after(Sign.STARTING, Sign.ACCEPTING).last(Sign.EXITED)
    return exited is not None and exited.at >= pod.running_since


def _stale_configuration(snapshot: Snapshot, pod: Instance) -> Cure | None:
    if not manager_hangs(snapshot, pod):
        return None
    line = log_of(snapshot, pod.name).after(Sign.ACCEPTING).last(Sign.MISSING_LIBRARY, Sign.BAD_PARAMETER)
    corrected = is_corrected(snapshot.cluster.postgres, line) if line else None
    if corrected is False or not (corrected or _was_edited(snapshot.cluster.postgres, pod, line)):
        return None
    change = "corrected" if corrected else "edited"
    how = f"the spec has been {change}, but its manager hangs, and never writes the new configuration"
    return Cure(how, proven=bool(corrected), line=line)


def is_corrected(wanted: Postgres, line: InstanceLine) -> bool | None:
    """Whether the spec has dropped what PostgreSQL stumbled over. None: it cannot be told."""
    is_gone = None if wanted.alter_system else True  # or it was never in the spec
    if line.sign is Sign.MISSING_LIBRARY:
        library = line.subject.rpartition("/")[2].removesuffix(".so")
        # A parameter of pgaudit, say, is enough for the manager to preload it.
        asked_for = " ".join((*wanted.libraries, *wanted.parameters, *wanted.parameters.values()))
        return False if re.search(rf"\b{re.escape(library)}\b", asked_for) else is_gone
    if line.subject in wanted.parameters:
        return False if line.text.endswith(f'"{wanted.parameters[line.subject]}"') else None
    return None if "/" in line.subject else is_gone


def _was_edited(wanted: Postgres, pod: Instance, line: InstanceLine | None) -> bool:
    """By what PostgreSQL was given. The time of the last edit shows nothing: a new annotation moves it too."""
    if line and line.subject in wanted.parameters and _REJECTED_VALUE.search(line.text):
        return True
    if pod.settings is None:
        return False
    loaded = set(pod.settings.get("shared_preload_libraries", "").replace(",", " ").split())
    return bool(loaded - {*wanted.libraries, *MANAGED_LIBRARIES}) or any(
        pod.settings.get(name, value) != value
        for name, value in wanted.parameters.items()
        if name not in MANDATORY
    )
