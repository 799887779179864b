"""Everything that a decision is made from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from fractions import Fraction
from typing import Any, NamedTuple

from cnpg_unstick.model.backups import BaseBackups, Schedule
from cnpg_unstick.model.cluster import Cluster
from cnpg_unstick.model.instance import Instance, Replication
from cnpg_unstick.model.log import InstanceLine, LogLine
from cnpg_unstick.model.policy import Policy, Scope
from cnpg_unstick.model.record import Record
from cnpg_unstick.model.related import (
    PVC,
    Admission,
    Backup,
    Budget,
    Event,
    Job,
    Operator,
    Pooler,
    Quota,
    Webhook,
)
from cnpg_unstick.model.scheduling import Node, Selector
from cnpg_unstick.model.step import Step
from cnpg_unstick.model.timings import TIMINGS, Timings
from cnpg_unstick.model.usage import Usage
from cnpg_unstick.model.verdict import Ref


class Subject(StrEnum):
    """Something that a source may have been unable to read."""

    PODS = "pods"
    NAMESPACE = "the Namespace"
    OWN_NAMESPACE = "the controller's Namespace"
    OPERATOR = "the operator"
    RECORD = "the repair record"
    FLEET = "the other repairs"
    JOBS = "Jobs"
    PVCS = "PVCs"
    BACKUPS = "Backups"
    SCHEDULES = "ScheduledBackups"
    POOLERS = "Poolers"
    EVENTS = "Events"
    NODES = "Nodes"
    VOLUMES = "volumes"
    WEBHOOKS = "webhooks"
    QUOTAS = "quotas"
    SETTINGS = "custom.conf"
    OBJECT_STORES = "ObjectStores"
    OPERATOR_LOG = "the operator's log"
    INSTANCE_LOGS = "the instances' logs"
    BUDGETS = "disruption budgets"
    METRICS = "the instances' metrics"


class Replay(NamedTuple):
    lsn: int
    moved_at: datetime | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class History:
    """What earlier readings add. It lives in memory, and losing it only costs a wait."""

    fingerprint: int
    steady_since: datetime
    pods: frozenset[str]
    replayed: Mapping[str, int]
    progress_at: datetime | None = None
    replay_advanced_at: datetime | None = None
    lagging: Mapping[str, Replay] = field(default_factory=dict)  # by standby
    first_seen: Mapping[str, datetime] = field(default_factory=dict)  # of each trouble that is still there


@dataclass(frozen=True, slots=True, kw_only=True)
class Snapshot:
    """A field that is None was not read; `gaps` says why, where reading it was tried."""

    now: datetime
    cluster: Cluster
    instances: tuple[Instance, ...] = ()  # by name
    policy: Policy = field(default_factory=Policy)
    history: History | None = None
    progress_at: datetime | None = None  # seen between two readings, by a command that keeps no history
    seen_replaying: tuple[str, ...] = ()  # likewise: the standbys that lag, but advance
    gaps: Mapping[Subject, str] = field(default_factory=dict)
    # By pod or Subject, and not for want of a right.
    failed_reads: Mapping[str, str] = field(default_factory=dict)
    now_is_inferred: bool = False  # from the newest time in some files, which may have been saved much later

    operator: Operator | None = None
    record: Record | None = None
    slot_holders: tuple[str, ...] | None = None  # the Clusters that are under repair, or whose repair failed
    fleet_policy: Policy | None = None  # from the controller's own Namespace
    jobs: tuple[Job, ...] | None = None
    pvcs: tuple[PVC, ...] | None = None
    kept_pvcs: tuple[str, ...] = ()  # of destroyed instances. The Cluster no longer owns them
    backups: tuple[Backup, ...] | None = None
    schedules: tuple[Schedule, ...] | None = None
    stored_backups: BaseBackups | None = None  # as its ObjectStore lists them
    poolers: tuple[Pooler, ...] | None = None
    events: tuple[Event, ...] | None = None
    nodes: tuple[Node, ...] | None = None
    # What the pods on a node request. Text says why they could not be read.
    node_loads: Mapping[str, Mapping[str, Fraction] | str] = field(default_factory=dict)
    volume_affinity: Mapping[str, tuple[Selector, ...]] = field(default_factory=dict)
    volume_handles: Mapping[str, str] = field(default_factory=dict)  # of those that a CSI driver serves
    namespace_labels: Mapping[str, str] | None = None
    webhooks: tuple[Webhook, ...] | None = None
    quotas: tuple[Quota, ...] | None = None
    admission: Mapping[str, Admission] = field(default_factory=dict)  # by pod
    dry_runs: Mapping[Step, Admission] = field(default_factory=dict)  # dry runs of a step itself
    kubernetes: tuple[int, int] | None = None
    object_stores: tuple[str, ...] | None = None
    operator_log: tuple[LogLine, ...] | None = None  # its last lines about this Cluster
    instance_logs: tuple[InstanceLine, ...] | None = None
    budgets: tuple[Budget, ...] | None = None
    usage: tuple[Usage, ...] | None = None
    namespace_deleting: bool = False
    record_is_corrupt: bool = False
    timings: Timings = TIMINGS

    def instance(self, name: str) -> Instance | None:
        for instance in self.instances:
            if instance.name == name:
                return instance
        return None

    def with_instances(self, *changed: Instance) -> "Snapshot":
        by_name = {instance.name: instance for instance in (*self.instances, *changed)}
        return replace(self, instances=tuple(by_name.values()))

    def with_cluster(self, **changes: Any) -> "Snapshot":
        return replace(self, cluster=replace(self.cluster, **changes))

    def node_of(self, pod: Instance | None) -> Node | None:
        return next((node for node in self.nodes or () if pod and node.name == pod.node), None)

    def pvcs_of(self, instance: str) -> list[PVC]:
        names = [instance + storage.suffix for storage in self.cluster.storage]
        return [pvc for pvc in self.pvcs or () if pvc.name in names]

    @property
    def ref(self) -> Ref:
        return Ref("Cluster", self.cluster.name)

    @property
    def primary_is_up(self) -> bool:
        """And nobody means to change it."""
        primary = self.primary
        return primary is not None and primary.up and self.cluster.target_primary == primary.name

    @property
    def primary(self) -> Instance | None:
        return self.instance(self.cluster.current_primary)

    @property
    def standbys(self) -> tuple[Instance, ...]:
        return tuple(i for i in self.instances if i.name != self.cluster.current_primary)

    @property
    def instance_names(self) -> list[str]:
        """With or without a pod."""
        return list(dict.fromkeys((*(pod.name for pod in self.instances), *self.cluster.instance_names)))

    @property
    def missing(self) -> tuple[str, ...]:
        """Instances that have no pod."""
        return tuple(name for name in self.cluster.instance_names if not self.instance(name))

    @property
    def silent(self) -> list[Instance]:
        """Ready pods that were asked for their status, and gave none."""
        return [instance for instance in self.instances if instance.up and instance.status_error]

    @property
    def acting_primaries(self) -> list[str]:
        """By their own word, or else the operator's. A stopped server's manager goes by the files, and has no LSN."""
        running = {i.name for i in self.instances if i.running_since}
        reported = {name: says for name, says in self.cluster.reported_primary.items() if name in running}
        answers = {
            i.name: i.status.is_primary and i.status.lsn is not None for i in self.instances if i.status
        }
        return sorted(name for name, says in (reported | answers).items() if says)

    @property
    def unfinished_jobs(self) -> list[Job]:
        return [job for job in self.jobs or () if not job.complete]

    @property
    def unfinished_backups(self) -> list[Backup]:
        return [backup for backup in self.backups or () if not backup.finished]

    @property
    def is_being_deleted(self) -> bool:
        return self.cluster.deleting or self.namespace_deleting

    @property
    def all_up(self) -> bool:
        complete = len(self.instances) == self.cluster.instances and not self.missing
        return complete and all(instance.up for instance in self.instances)

    def replication(self, standby: Instance) -> Replication | None:
        primary = self.primary
        return primary.status.standbys.get(standby.name) if primary and primary.status else None

    def streams(self, standby: Instance) -> bool:
        """Both ends say so."""
        link = self.replication(standby)
        return bool(link and link.streaming and standby.status and standby.status.receiving_wal)

    def is_connected(self, standby: Instance) -> bool | None:
        """Streaming or catching up, by whichever ends answer. In a replica cluster only the standby tells."""
        primary, says = self.primary, [standby.status.receiving_wal] if standby.status else []
        if primary and primary.status and primary.status.is_primary and not primary.status.restarting:
            link = self.replication(standby)
            says.append(link is not None and link.sends_wal)
        return all(says) if says else None

    def lag(self, standby: Instance) -> int | None:
        """Bytes of WAL left to replay. Two pods answer at different moments, so the later reading counts."""
        primary, link = self.primary, self.replication(standby)
        written = primary.status.lsn if primary and primary.status else None
        readings = (link.replay_lsn if link else None, standby.status.lsn if standby.status else None)
        replayed = [lsn for lsn in readings if lsn is not None]
        return max(0, written - max(replayed)) if written is not None and replayed else None

    def switchover_rank(self, standby: Instance) -> tuple[bool, float, str]:
        """The best target sorts first: synchronous, then least behind, then by name."""
        link, lag = self.replication(standby), self.lag(standby)
        if lag is not None and (self.cluster.supervised or self.policy.repair is Scope.REPLICAS):
            lag = max(lag, self.policy.max_lag)  # advice to the owner should not change with every write
        return not (link and link.synchronous), float("inf") if lag is None else lag, standby.name

    def why_unknown(self, subject: Subject) -> str:
        return f"Cannot see {subject}: {self.gaps.get(subject, 'not read')}."
