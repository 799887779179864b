"""What goes wrong with a running Cluster: bad edits, accidents, and the stalls that they add up to."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from e2e.harness.barman import object_store
from e2e.harness.cnpg import Operator
from e2e.harness.database import Database
from e2e.harness.kube import CommandError, Object, is_ready
from e2e.harness.network import Cut
from e2e.harness.settings import Settings
from e2e.harness.shapes import CLUSTER_NAME, OBJECT_STORE, Shape
from e2e.harness.waiting import eventually, unchanging

Remedy = Callable[[], object]
BROKEN_FOR = 15  # seconds for which a new pod is left to fail


@dataclass(frozen=True)
class Fault:
    """`cause` returns what only the owner can do about it, if there is such a thing.

    `clue` is a pattern that an explanation of it would match; a harmless one has none. One that is
    `fleet_wide` reaches every Cluster.
    """

    name: str
    cause: Callable[[Database], Remedy | None]
    clue: str | None = None
    fits: Callable[[Shape], bool] = lambda _: True
    fleet_wide: bool = False


def has_standby(shape: Shape) -> bool:
    return shape.spec["instances"] > 1


def edit(name: str, clue: str | None = None, **spec: object) -> Fault:
    """Its remedy is to take the change back."""

    def cause(database: Database) -> Remedy:
        undo = inverse(spec, database.cluster().obj["spec"])
        database.edit(**spec)
        return lambda: database.edit(**undo)

    return Fault(name, cause, clue)


def setting(name: str, clue: str | None = None, **parameters: str) -> Fault:
    return edit(name, clue, postgresql={"parameters": parameters})


def inverse(patch: Object, original: Object) -> Object:
    """The merge patch that undoes this one."""
    return {
        key: inverse(value, original[key])
        if isinstance(value, dict) and key in original
        else original.get(key)
        for key, value in patch.items()
    }


def reverted(fault: Fault) -> Fault:
    """The change is taken back, but only after it has broken a pod."""

    def cause(database: Database) -> None:
        before = _uids(database)
        take_back = fault.cause(database)
        eventually("a pod to be replaced", lambda: _uids(database) - before)
        unchanging("the broken pod", lambda: sum(map(is_ready, database.pods().values())), BROKEN_FOR)
        take_back()

    return replace(fault, name=f"{fault.name}-reverted", cause=cause)


def _uids(database: Database) -> set[str]:
    return {pod.metadata["uid"] for pod in database.pods().values()}


def _a_standby(database: Database) -> str:
    for standby in database.standbys():
        return standby
    raise CommandError("no standby has a pod")


def _replace_pod(database: Database, pod: str) -> None:
    before = _uids(database)
    database.delete_pod(pod)
    eventually(f"{pod} to come back", lambda: _uids(database) - before and database.is_healthy())


def _bad_image(database: Database) -> Remedy:
    major = re.match(r"\d+", database.image.rpartition(":")[2])[0]
    database.edit(imageName=f"localhost/no-such-image:{major}.99")
    return lambda: database.edit(imageName=database.image)


def _grow_claims(database: Database) -> Remedy:
    database.edit(storage={"size": "2Gi"})
    return lambda: database.edit(storage={"resizeInUseVolumes": False})


def _delete_standby(database: Database) -> None:
    database.delete_pod(_a_standby(database))


def _delete_primary(database: Database) -> None:
    database.delete_pod(database.primary())


def _delete(kind: str, name: str) -> Callable[[Database], None]:
    def cause(database: Database) -> None:
        database.kubectl("delete", kind, name)

    return cause


def _delete_object_store(database: Database) -> Remedy:
    database.kubectl("delete", "objectstore", OBJECT_STORE)
    return lambda: database.kube.apply(object_store(database.namespace))


def _forbid_pods(database: Database) -> Remedy:
    database.kubectl("create", "quota", "no-pods", "--hard=pods=0")
    return lambda: database.kubectl("delete", "quota", "no-pods")


def _cut_standby_off(database: Database) -> Remedy:
    return Cut(database, _a_standby(database)).mend


def _pause_replay(database: Database) -> Remedy:
    standby = _a_standby(database)
    database.sql("SELECT pg_wal_replay_pause()", on=standby)

    def resume() -> None:
        with suppress(CommandError):  # it may have been replaced, or promoted
            database.sql("SELECT pg_wal_replay_resume()", on=standby)

    return resume


def _archive_to_nowhere(database: Database) -> Remedy:
    def archiving_fails() -> bool:
        database.sql("SELECT pg_logical_emit_message(true, 'e2e', ''), pg_switch_wal()")
        return database.conditions()["ContinuousArchiving"]["status"] == "False"

    database.edit(backup={"barmanObjectStore": object_store(database.namespace)["spec"]["configuration"]})
    eventually("archiving to fail", archiving_fails, interval=5)
    return lambda: database.edit(backup=None)


def _stop_operator(database: Database) -> Remedy:
    operator = Operator(database.kube, Settings.from_environment())
    operator.stop()
    return operator.resume


def _grow_claims_and_lose_a_pod(database: Database) -> None:
    _grow_claims(database)
    _delete_standby(database)


def _recycle_wal_that_a_standby_needs(database: Database) -> None:
    little_wal = {"wal_keep_size": "0", "max_slot_wal_keep_size": "1MB"}
    database.edit(postgresql={"parameters": little_wal})
    eventually("the settings to load", lambda: database.sql("SHOW wal_keep_size") == ["0"])
    standby = _a_standby(database)
    cut = Cut(database, standby)
    (needed,) = database.sql("SELECT pg_walfile_name(pg_current_wal_lsn())")

    def is_recycled() -> bool:
        database.sql("SELECT pg_logical_emit_message(false, 'filler', ''), pg_switch_wal()")
        eventually("the other standbys to follow", lambda: database.sql(_ALL_CAUGHT_UP) == ["t"])
        database.sql("CHECKPOINT")
        return database.sql(f"SELECT min(name) > '{needed}' FROM pg_ls_waldir() WHERE length(name) = 24") == [
            "t"
        ]

    eventually("its WAL to be recycled", is_recycled)
    cut.mend()


_ALL_CAUGHT_UP = "SELECT count(*) = 0 FROM pg_stat_replication WHERE pg_current_wal_lsn() - flush_lsn > 1e6"


def _promote_a_lagging_standby(database: Database) -> None:
    lagging = _a_standby(database)
    cut = Cut(database, lagging)
    database.sql("CREATE TABLE ahead AS SELECT generate_series(1, 100000)")
    database.promote(lagging)
    eventually("the promotion", lambda: database.primary() == lagging)
    cut.mend()
    eventually("the former primary to rejoin", database.is_healthy)


def _revoke_the_primarys_token(database: Database) -> None:
    database.kubectl("delete", "serviceaccount", CLUSTER_NAME)
    database.cluster().patch(
        {"metadata": {"labels": {"touched": "true"}}}
    )  # the operator does not watch accounts
    eventually(
        "a new ServiceAccount",
        lambda: database.kubectl("get", "serviceaccount", CLUSTER_NAME, "--ignore-not-found"),
    )
    for standby in database.standbys():
        _replace_pod(database, standby)
    # Its manager exits too, and starts again with the token of the account that is gone.
    database.kubectl(
        "exec", database.primary(), "-c", "postgres", "--", "pg_ctl", "stop", "--mode=fast", "--no-wait"
    )


def _joining_pods(database: Database) -> list[str]:
    return [pod for pod, container in database.fillers().items() if "running" in container["state"]]


def _hang_a_join(database: Database) -> Remedy:
    database.sql("SET synchronous_commit = local; ALTER ROLE streaming_replica NOLOGIN")
    database.edit(instances=database.cluster().obj["spec"]["instances"] + 1)
    eventually(
        "the join to run",
        lambda: _joining_pods(database) or any(job.obj["status"].get("ready") for job in database.jobs()),
    )
    return lambda: database.sql("SET synchronous_commit = local; ALTER ROLE streaming_replica LOGIN")


def _hang_a_join_and_lose_the_primary(database: Database) -> Remedy:
    let_it_log_in = _hang_a_join(database)
    _delete_primary(database)
    return let_it_log_in


def _strand_the_standby_and_lose_the_primary(database: Database) -> None:
    reverted(BAD_ENV).cause(database)
    _delete_primary(database)


def _delete_a_join_job(database: Database) -> None:
    let_it_log_in = _hang_a_join(database)
    database.kubectl("delete", "jobs", "--all", "--cascade=foreground")
    for pod in _joining_pods(database):
        database.delete_pod(pod)
    let_it_log_in()


MISSING_SECRET = {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "no-such-secret", "key": "token"}}}

BAD_IMAGE = Fault("bad-image", _bad_image, "no-such-image")
BAD_ENV = edit("bad-env", "no-such-secret", env=[MISSING_SECRET])
TOO_LITTLE_MEMORY = edit("too-little-memory", "memory|OOM", resources={"limits": {"memory": "6Mi"}})
BAD_LIBRARY = edit("bad-library", "absent", postgresql={"shared_preload_libraries": ["absent"]})
RESIZE_REFUSED = Fault("resize-refused", _grow_claims, "resiz|expan|grow")
LIMIT_LOWERED = setting("limit-lowered", max_connections="60")
ENV_ADDED = edit("env-added", env=[{"name": "TZ", "value": "UTC"}])

STANDBY_DELETED = Fault("standby-deleted", _delete_standby, fits=has_standby)
PRIMARY_DELETED = Fault("primary-deleted", _delete_primary)
SERVER_SECRET_DELETED = Fault("server-secret-deleted", _delete("secret", f"{CLUSTER_NAME}-server"))
REPLICATION_SECRET_DELETED = Fault(
    "replication-secret-deleted", _delete("secret", f"{CLUSTER_NAME}-replication")
)
ACCOUNT_DELETED = Fault(
    "account-deleted", _delete("serviceaccount", CLUSTER_NAME), "Unauthorized|token|ServiceAccount"
)
STORE_DELETED = Fault("store-deleted", _delete_object_store, "ObjectStore", lambda shape: shape.barman)
QUOTA_FULL = Fault("quota-full", _forbid_pods, "quota")
STANDBY_CUT_OFF = Fault("standby-cut-off", _cut_standby_off, "stream|connect", has_standby)
REPLAY_PAUSED = Fault("replay-paused", _pause_replay, "paused", has_standby)
ARCHIVING_FAILS = Fault("archiving-fails", _archive_to_nowhere, "archiv")
OPERATOR_STOPPED = Fault("operator-stopped", _stop_operator, "operator", fleet_wide=True)

RESIZE_REFUSED_POD_GONE = Fault(
    "resize-pod-gone", _grow_claims_and_lose_a_pod, RESIZE_REFUSED.clue, has_standby
)
WAL_GONE = Fault("wal-gone", _recycle_wal_that_a_standby_needs, "WAL", has_standby)
DIVERGED = Fault(
    "diverged", _promote_a_lagging_standby, "timeline|diverged", lambda shape: shape.spec["instances"] == 3
)
PRIMARY_UNAUTHORIZED = Fault(
    "primary-unauthorized", _revoke_the_primarys_token, ACCOUNT_DELETED.clue, has_standby
)
JOIN_HANGS = Fault("join-hangs", _hang_a_join, "join")
JOIN_BLOCKS_PRIMARY = Fault(
    "join-blocks-primary", _hang_a_join_and_lose_the_primary, "join", lambda shape: not has_standby(shape)
)
CLAIM_WITHOUT_JOB = Fault("claim-without-job", _delete_a_join_job, "Job")
POD_BLOCKS_PRIMARY = Fault(
    "pod-blocks-primary",
    _strand_the_standby_and_lose_the_primary,
    BAD_ENV.clue,
    lambda shape: shape.spec["instances"] == 2,
)
