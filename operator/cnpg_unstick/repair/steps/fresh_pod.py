"""The pod that the operator makes in another's place, once it is up."""

from dataclasses import replace

from cnpg_unstick.cnpg.hashes import fresh_hash
from cnpg_unstick.cnpg.operator import RESTARTED_AT, operator_version
from cnpg_unstick.cnpg.outdated import fresh_bootstrap_image
from cnpg_unstick.model.instance import Instance, PgStatus, Template
from cnpg_unstick.model.snapshot import Snapshot


def fresh_pod(snapshot: Snapshot, name: str, lsn: int | None = None) -> Instance:
    cluster, old = snapshot.cluster, snapshot.instance(name) or Instance(name=name)
    is_primary = name == cluster.current_primary
    restarted = {RESTARTED_AT: cluster.restart_requested_at} if cluster.restart_requested_at else {}
    return replace(
        old,
        ready=True,
        role="primary" if is_primary else "replica",
        trouble=None,
        status_error=None,
        container_stopped=False,
        never_started=False,
        inactive=False,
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
            is_primary=is_primary,
            lsn=lsn,
            receiving_wal=not is_primary,
        ),
    )
