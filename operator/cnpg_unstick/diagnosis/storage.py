"""DiskFull and VolumeResizePending: a volume has to grow."""

import json
from datetime import timedelta

from cnpg_unstick.cnpg import phases
from cnpg_unstick.cnpg.waits import NO_SPACE_EXIT_CODE
from cnpg_unstick.diagnosis.archiving import archiving_fails, what_it_says
from cnpg_unstick.diagnosis.evidence import (
    last_event,
    log_of,
    quote_event,
)
from cnpg_unstick.model.advice import joined
from cnpg_unstick.model.finding import AtOnce, Finding, SinceLastProgress
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.log import Sign
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.units import is_less
from cnpg_unstick.model.verdict import Confidence, Reason

_GIVES_UP_WITHIN = timedelta(seconds=30)  # the manager looks at the disk before it starts PostgreSQL


def is_out_of_space(snapshot: Snapshot, pod: Instance) -> bool:
    trouble = pod.trouble
    if not (trouble and trouble.container == "postgres" and trouble.exit_code == NO_SPACE_EXIT_CODE):
        return False
    return pod.running_since is None or snapshot.now - pod.running_since < _GIVES_UP_WITHIN


def disk_full(snapshot: Snapshot) -> Finding | None:
    cluster = snapshot.cluster
    full = [pod for pod in snapshot.instances if is_out_of_space(snapshot, pod)]
    if not full and not (cluster.phase == phases.DISK_FULL and Subject.PODS in snapshot.gaps):
        return None
    line = log_of(snapshot, full[0].name).last(Sign.NO_SPACE) if full else None
    return Finding(
        reason=Reason.DISK_FULL,
        confidence=Confidence.PROVEN,
        message=f"PostgreSQL has no room for WAL on {listed([pod.name for pod in full] or ['an instance'])}. The "
        "operator waits, and neither fails over nor resizes a claim.",
        evidence=(
            *(log_of(snapshot, line.source).quote(line) if line else ()),
            *([f"Probably why: {what_it_says(snapshot)}"] if archiving_fails(snapshot) else ()),
        ),
        next_step="Remove no pod, promote nothing, and never delete WAL files by hand. "
        + _grow(snapshot, full),
        onset=AtOnce(min(filter(None, (pod.ready_changed_at for pod in full)), default=None)),
    )


def _grow(snapshot: Snapshot, full: list[Instance]) -> str:
    cluster = snapshot.cluster
    look = snapshot.command("kubectl", "get", "pvc", "-l", f"cnpg.io/cluster={cluster.name}")
    wal = next((s for s in cluster.storage if s.role == "PG_WAL"), cluster.storage[0])
    names = [pod.name + wal.suffix for pod in full]
    claims = [claim for claim in snapshot.claims or () if claim.name in names]
    if short := [claim for claim in claims if is_less(claim.request, wal.size)]:
        patch = json.dumps(
            {"spec": {"resources": {"requests": {"storage": wal.size}}}}, separators=(",", ":")
        )
        return joined(
            [
                f"The spec already asks for {wal.size}. Grow claim {claim.name} itself: "
                + snapshot.command("kubectl", "patch", "pvc", claim.name, "-p", patch)
                for claim in short
            ],
            " ",
        )
    if growing := next((claim for claim in claims if is_less(claim.capacity, claim.request)), None):
        return f"Claim {growing.name} is being grown. See what the storage driver says: " + snapshot.describe(
            "pvc", growing.name
        )
    field = "walStorage" if wal.role == "PG_WAL" else "storage"
    return (
        f"Choose a larger size. Set it in spec.{field}.size, and in spec.resources.requests.storage of claim "
        f"{listed(names or ['of that instance'])} itself. The present sizes: " + look
    )


def resize_pending(snapshot: Snapshot) -> Finding | None:
    claims = [claim for claim in snapshot.claims or () if claim.resizing]
    names = sorted({*snapshot.cluster.resizing_claims, *(claim.name for claim in claims)})
    if not names:
        return None
    event = last_event(snapshot, names[0], "VolumeResizeFailed", "FileSystemResizeRequired")
    offline = [
        c.name
        for c in claims
        if c.awaits_remount or last_event(snapshot, c.name, "VolumeResizeFailed", saying="ffline")
    ]
    return Finding(
        reason=Reason.VOLUME_RESIZE_PENDING,
        confidence=Confidence.PROVEN,
        message=f"The resize of {listed(names)} has not finished."
        + " Its storage finishes that only once the pod has let go of the volume." * bool(offline),
        evidence=quote_event(event),
        next_step=_remount(snapshot, offline)
        or "See what the storage driver says. One that resizes only offline needs each pod restarted, standbys first: "
        + snapshot.describe("pvc", names[0]),
        onset=SinceLastProgress(max(filter(None, (claim.resizing_since for claim in claims)), default=None)),
    )


def _remount(snapshot: Snapshot, claims: list[str]) -> str:
    pods = [pod for pod in snapshot.instances if not set(pod.claims).isdisjoint(claims)]
    if standby := next((pod for pod in pods if pod is not snapshot.primary), None):
        return "Restart one pod at a time, standbys first, and explain again: " + snapshot.restart(
            standby.name
        )
    if pods and snapshot.standbys:
        target = min(snapshot.standbys, key=snapshot.switchover_rank)
        return "Only the primary is left. Switch over, and explain again: " + snapshot.promote(target.name)
    return "Its only instance has to be restarted, which is downtime. Choose the time." if pods else ""
