"""The state that a step will leave, if it goes well. Later steps are judged against it."""

from dataclasses import replace

from cnpg_unstick.cnpg.hashes import fresh_hash
from cnpg_unstick.cnpg.operator import RESTARTED_AT, operator_version
from cnpg_unstick.cnpg.outdated import fresh_bootstrap_image
from cnpg_unstick.model.instance import Instance, PgStatus, Replication, Template
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.verdict import Step


def after(step: Step, snapshot: Snapshot) -> Snapshot:
    return _replaced(step.pod, snapshot) if step.removes_pod else _switched_over(step.pod, snapshot)


def _with(snapshot: Snapshot, *changed: Instance) -> Snapshot:
    by_name = {instance.name: instance for instance in (*snapshot.instances, *changed)}
    return replace(snapshot, instances=tuple(by_name.values()))


def _replaced(name: str, snapshot: Snapshot) -> Snapshot:
    cluster, old, primary = snapshot.cluster, snapshot.instance(name), snapshot.primary
    if old is None or primary is None or primary.status is None:
        return snapshot
    restarted = {RESTARTED_AT: cluster.restart_requested_at} if cluster.restart_requested_at else {}
    new = replace(
        old,
        ready=True,
        role="replica",
        trouble=None,
        annotations={**old.annotations, **restarted},
        image=None,
        bootstrap_image=None,
        template=Template(
            image=cluster.image,
            bootstrap_image=fresh_bootstrap_image(snapshot),
            has_sidecar=bool(cluster.plugins),
        ),
        status=PgStatus(
            manager_version=str(operator_version(snapshot)),
            executable=min(cluster.operator_executables, default=""),
            config_hash=fresh_hash(snapshot) or "",
            lsn=primary.status.lsn,
            receiving_wal=True,
        ),
    )
    link = snapshot.replication(old)
    caught_up = Replication(True, bool(link and link.synchronous), primary.status.lsn)
    standbys = {**primary.status.standbys, name: caught_up}
    return _with(snapshot, new, replace(primary, status=replace(primary.status, standbys=standbys)))


def _switched_over(name: str, snapshot: Snapshot) -> Snapshot:
    old, new = snapshot.primary, snapshot.instance(name)
    if not (old and old.status and new and new.status):
        return snapshot
    lsn = old.status.lsn
    standbys = {pod: link for pod, link in old.status.standbys.items() if pod != name}
    standbys[old.name] = Replication(streaming=True, synchronous=True, replay_lsn=lsn)
    promoted = replace(new.status, is_primary=True, receiving_wal=False, lsn=lsn, standbys=standbys)
    # A demotion restarts PostgreSQL, which applies whatever was waiting for that.
    demoted = replace(old.status, is_primary=False, receiving_wal=True, standbys={}, pending_restart=False)
    cluster = replace(snapshot.cluster, current_primary=name, target_primary=name, reported_primary={})
    return _with(
        replace(snapshot, cluster=cluster),
        replace(new, role="primary", status=promoted),
        replace(old, role="replica", status=demoted),
    )
