"""How a scenario's Cluster gets stuck, other than by an upgrade of the operator. Each starts from a healthy one."""

from collections.abc import Callable
from functools import partial

from cnpg_unstick.sandbox.model import Cluster, World, phases
from cnpg_unstick.sandbox.model.instance import Instance
from tests.mistakes import BAD_IMAGE, NEWER_IMAGE, make_mistake

SPLIT, NO_TROUBLE = "split", "none"

_ROLLOUT = 400  # seconds, with a primary's smart shutdown


def _last(cluster: Cluster) -> Instance:
    """A standby, if there is one."""
    return list(cluster.instances.values())[-1]


def mistake_is_reverted(which: str, world: World, cluster: Cluster) -> None:
    revert = make_mistake(cluster, which)
    world.run(_ROLLOUT)
    cluster.edit_spec(revert)


def tag_is_corrected_forward(world: World, cluster: Cluster) -> None:
    make_mistake(cluster, "image")
    world.run(_ROLLOUT)
    cluster.edit_spec({"imageName": NEWER_IMAGE})


def image_is_withdrawn_before_the_primary_gets_it(world: World, cluster: Cluster) -> None:
    good = cluster.spec["imageName"]
    cluster.edit_spec(
        {"imageName": BAD_IMAGE, "primaryUpdateMethod": "restart", "primaryUpdateStrategy": "unsupervised"}
    )
    world.run_until(lambda: cluster.phase == phases.RECREATING_PRIMARY)
    world.break_image(BAD_IMAGE)
    world.run(_ROLLOUT)
    cluster.edit_spec({"imageName": good})


def container_is_not_restarted(world: World, cluster: Cluster) -> None:
    cluster.abandon(_last(cluster).name)


def join_hangs_and_the_primary_is_lost(world: World, cluster: Cluster) -> None:
    cluster.faults.job_running = True
    cluster.delete_pod(cluster.primary.name, force=True)


def raise_size(cluster: Cluster, by: int = 1) -> None:
    gigabytes = int(cluster.spec["storage"]["size"].removesuffix("Gi"))
    cluster.edit_spec({"storage": {"size": f"{gigabytes + by}Gi"}})


def disks_fill(which: slice, world: World, cluster: Cluster) -> None:
    """The owner raises the size only once the operator has stopped."""
    for name in list(cluster.instances)[which]:
        cluster.fill_disk(name)
    world.run(60)
    raise_size(cluster)


def standby_loses_its_wal(world: World, cluster: Cluster) -> None:
    if _last(cluster) is not cluster.primary:
        cluster.lose_wal(_last(cluster).name)


def switchover_is_awaited(edit: dict, world: World, cluster: Cluster) -> None:
    cluster.edit_spec({"primaryUpdateStrategy": "supervised", **edit})


TROUBLES: dict[str, Callable[[World, Cluster], None]] = {
    **{
        f"{which} reverted": partial(mistake_is_reverted, which)
        for which in ("image", "secret", "memory", "library")
    },
    "tag corrected forward": tag_is_corrected_forward,
    "primary's image withdrawn": image_is_withdrawn_before_the_primary_gets_it,
    "container not restarted": container_is_not_restarted,
    "join hangs": join_hangs_and_the_primary_is_lost,
    "primary's disk full": partial(disks_fill, slice(1)),
    "standby's disk full": partial(disks_fill, slice(-1, None)),
    "every disk full": partial(disks_fill, slice(None)),
    "WAL gone": standby_loses_its_wal,
    "minor upgrade awaited": partial(switchover_is_awaited, {"imageName": NEWER_IMAGE}),
    "restart awaited": partial(
        switchover_is_awaited, {"postgresql": {"parameters": {"shared_buffers": "3GB"}}}
    ),
}
