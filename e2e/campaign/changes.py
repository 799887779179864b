"""What a trial draws from by name: good and bad values for the fields of a Cluster, accidents, and known stalls."""

from e2e.harness import faults
from e2e.harness.database import Database
from e2e.harness.faults import Fault, edit, setting

UNSCHEDULABLE = "schedul"


def _scale_up(database: Database) -> None:
    database.edit(instances=database.cluster().obj["spec"]["instances"] + 1)


def _projected(config_map: str) -> dict[str, object]:
    return {"sources": [{"configMap": {"name": config_map}}]}


GOOD_VALUES = [
    faults.ENV_ADDED,
    faults.LIMIT_LOWERED,
    setting("limit-raised", max_connections="150"),
    setting("setting-reloaded", work_mem="8MB"),
    setting("setting-needs-restart", shared_buffers="64MB"),
    edit("hba-line", postgresql={"pg_hba": ["host app reports 192.0.2.0/24 scram-sha-256"]}),
    edit("library", postgresql={"shared_preload_libraries": ["pg_prewarm"]}),
    edit("memory", resources={"limits": {"memory": "1Gi"}}),
    edit("env-from", envFrom=[{"configMapRef": {"name": "optional", "optional": True}}]),
    edit("node-selector", affinity={"nodeSelector": {"kubernetes.io/os": "linux"}}),
    edit("toleration", affinity={"tolerations": [{"key": "database", "operator": "Exists"}]}),
    edit("projected-volume", projectedVolumeTemplate=_projected("kube-root-ca.crt")),
    edit("log-level", logLevel="debug"),
    edit("probe", probes={"readiness": {"periodSeconds": 5}}),
    edit("superuser", enableSuperuserAccess=True),
    edit("no-budget", enablePDB=False),
    Fault("scaled-up", _scale_up),
]
BAD_VALUES = [
    faults.BAD_IMAGE,
    faults.BAD_ENV,
    faults.TOO_LITTLE_MEMORY,
    faults.RESIZE_REFUSED,
    setting("bad-setting", "work_mem", work_mem="lots"),
    setting("unknown-setting", "no_such_setting", no_such_setting="on"),
    edit("bad-hba-line", "hba|no-such-method", postgresql={"pg_hba": ["host all all all no-such-method"]}),
    edit("bad-library", "no_such_library", postgresql={"shared_preload_libraries": ["no_such_library"]}),
    edit("too-much-cpu", f"cpu|{UNSCHEDULABLE}", resources={"requests": {"cpu": "4000"}}),
    edit("bad-env-from", "no-such-map", envFrom=[{"configMapRef": {"name": "no-such-map"}}]),
    edit("bad-node-selector", UNSCHEDULABLE, affinity={"nodeSelector": {"no-such-label": "true"}}),
    edit("bad-projected-volume", "no-such-map", projectedVolumeTemplate=_projected("no-such-map")),
    edit("bad-scheduler", UNSCHEDULABLE, schedulerName="no-such-scheduler"),
    edit("bad-server-ca", "no-such-ca", certificates={"serverCASecret": "no-such-ca"}),
    edit("unknown-plugin", "plugin", plugins=[{"name": "no-such-plugin.example.com"}]),
    edit("bad-priority-class", "no-such-class", priorityClassName="no-such-class"),
]
ACCIDENTS = [
    faults.STANDBY_DELETED,
    faults.PRIMARY_DELETED,
    faults.SERVER_SECRET_DELETED,
    faults.REPLICATION_SECRET_DELETED,
    faults.ACCOUNT_DELETED,
    faults.QUOTA_FULL,
    faults.STANDBY_CUT_OFF,
    faults.REPLAY_PAUSED,
    faults.OPERATOR_STOPPED,
]
# Each takes several steps, and needs a Cluster that works to begin with.
STALLS = [
    faults.RESIZE_REFUSED_POD_GONE,
    faults.WAL_GONE,
    faults.DIVERGED,
    faults.PRIMARY_UNAUTHORIZED,
    faults.JOIN_HANGS,
    faults.JOIN_BLOCKS_PRIMARY,
    faults.CLAIM_WITHOUT_JOB,
    faults.POD_BLOCKS_PRIMARY,
]
