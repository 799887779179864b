"""DiskFull and VolumeResizePending."""

from cnpg_unstick.cnpg import phases
from cnpg_unstick.cnpg.waits import NO_SPACE_EXIT_CODE
from cnpg_unstick.model.finding import AtOnce, Finding, SinceLastProgress
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.verdict import Confidence, Reason


def disk_full(snapshot: Snapshot) -> Finding | None:
    full = [
        i.name
        for i in snapshot.instances
        if i.trouble and i.trouble.container == "postgres" and i.trouble.exit_code == NO_SPACE_EXIT_CODE
    ]
    if not full and (snapshot.cluster.phase != phases.DISK_FULL or snapshot.all_up):
        return None
    return Finding(
        reason=Reason.DISK_FULL,
        confidence=Confidence.PROVEN,
        message=f"PostgreSQL has no room for WAL on {listed(full or ['an instance'])}, and the operator waits.",
        next_step="Grow the claim, then spec.storage or spec.walStorage to match. Never delete WAL files by hand: "
        + snapshot.command("kubectl", "get", "pvc", "-l", f"cnpg.io/cluster={snapshot.cluster.name}"),
        onset=AtOnce(),
    )


def resize_pending(snapshot: Snapshot) -> Finding | None:
    claims = [claim for claim in snapshot.claims or () if claim.resizing]
    names = sorted({*snapshot.cluster.resizing_claims, *(claim.name for claim in claims)})
    if not names:
        return None
    return Finding(
        reason=Reason.VOLUME_RESIZE_PENDING,
        confidence=Confidence.PROVEN,
        message=f"The resize of {listed(names)} has not finished.",
        evidence=("The operator may not recreate a pod whose volume is being resized.",),
        next_step="Delete no pod. See what the storage driver says: "
        + snapshot.command("kubectl", "describe", "pvc", names[0]),
        onset=SinceLastProgress(max(filter(None, (claim.resizing_since for claim in claims)), default=None)),
    )
