"""The advice to throw a standby's data away, and have it cloned afresh."""

from cnpg_unstick.cnpg.operator import operator_version
from cnpg_unstick.cnpg.releases import knows_unrecoverable
from cnpg_unstick.model.advice import Command, joined
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.verdict import Action, Step

_RETAIN = '{"spec":{"persistentVolumeReclaimPolicy":"Retain"}}'

NO_SOUND_PRIMARY = (
    "Discard nothing until the primary is seen to be sound: this may be the best copy there is."
)


def has_sound_primary(snapshot: Snapshot) -> bool:
    """PostgreSQL itself answers as the one primary, nobody means to change that, and no standby knows better."""
    primary, cluster = snapshot.primary, snapshot.cluster
    if not (primary and primary.up and primary.status and cluster.target_primary == primary.name):
        return False
    rivals = [i for i in snapshot.standbys if i.status and i.status.is_primary and i.status.lsn is not None]
    newer = [i for i in snapshot.standbys if i.status and i.status.timeline > primary.status.timeline]
    is_of_one_database = not cluster.condition_is("ConsistentSystemID", "False")
    answers = primary.status.is_primary and primary.status.lsn is not None
    return answers and is_of_one_database and not (rivals or newer)


def may_hold_unique_writes(snapshot: Snapshot, standby: Instance) -> bool:
    """Only a standby that is behind on the primary's own timeline certainly does not."""
    own, primarys = standby.status, snapshot.primary and snapshot.primary.status
    if not (own and primarys and own.timeline and own.lsn is not None and primarys.lsn is not None):
        return True
    return own.timeline != primarys.timeline or own.lsn > primarys.lsn


def rebuild(snapshot: Snapshot, standby: Instance, *, keep_volumes: bool, proven: bool) -> str:
    if not has_sound_primary(snapshot):
        return NO_SOUND_PRIMARY
    discard = _discard(snapshot, standby)
    if not proven:
        discard = discard.optional()
    doubt = "" if proven else "If its log bears that out, rebuild it. "
    clone = f"Discard {standby.name}, and the operator clones a standby from the primary: " + discard
    if not keep_volumes:
        return doubt + clone
    volumes = {claim.name: claim.volume for claim in snapshot.claims or ()}
    kept = [volume for name in standby.claims if (volume := volumes.get(name))]
    if not kept or len(kept) < len(standby.claims):
        return (
            "Its volumes must be kept before it is rebuilt, and cannot be seen from here: "
            + snapshot.command("kubectl", "get", "pvc", "-l", f"cnpg.io/instanceName={standby.name}")
        )
    # `destroy --keep-pvc` would not do: on 1.30 the next instance takes the same name, and the kept claim.
    keep = (snapshot.command("kubectl", "patch", "pv", volume, "-p", _RETAIN) for volume in kept)
    steps = (
        "Keep its volume, so that those writes can be recovered: " + (c if proven else c.optional())
        for c in keep
    )
    return doubt + joined([*steps, clone], " ")


def _discard(snapshot: Snapshot, standby: Instance) -> Command:
    """The annotation spares a primary, even if it is pasted late. But the operator reads it only past W26."""
    step = Step(Action.RESTART, standby.name)
    words: tuple[str, ...] = ("cnpg", "destroy", snapshot.cluster.name, standby.name)
    if knows_unrecoverable(operator_version(snapshot)) and all(i.active for i in snapshot.instances):
        words = ("annotate", "pod", standby.name, "alpha.cnpg.io/unrecoverable=true")
    return snapshot.command("kubectl", *words, performs=step).discarding()
