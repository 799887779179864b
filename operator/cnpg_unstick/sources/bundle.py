"""Makes a Snapshot of one Cluster's objects. Live reads and saved files both fill a Bundle."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from fractions import Fraction

from cnpg_unstick.cnpg.operator import operator_outage
from cnpg_unstick.kube.api import Json
from cnpg_unstick.model.policy import PREFIX, Policy, parse_policy
from cnpg_unstick.model.record import Record
from cnpg_unstick.model.related import Admission, Operator
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.step import Step
from cnpg_unstick.model.text import listed
from cnpg_unstick.repair.guards.table import WAIVABLE
from cnpg_unstick.sources.backups import stored_backups
from cnpg_unstick.sources.fields import BadObjectError, Fields, fields_of
from cnpg_unstick.sources.objects import Objects
from cnpg_unstick.sources.record import LaterRecordError, read_record
from cnpg_unstick.sources.related import detached_pvcs, read_volume_handles
from cnpg_unstick.sources.table import SOURCES


@dataclass(kw_only=True)
class Bundle(Objects):
    admission: dict[str, Admission] = field(default_factory=dict)
    node_loads: dict[str, dict[str, Fraction] | str] = field(default_factory=dict)
    dry_runs: dict[Step, Admission] = field(default_factory=dict)
    progress_at: datetime | None = None  # what a second reading showed
    seen_replaying: tuple[str, ...] = ()
    now_is_inferred: bool = False  # from the newest time in some files, which may have been saved much later
    operator_seen_at: datetime | None = None  # if its Lease was saved apart from the Cluster
    namespace_budgets: list[Json] | None = None  # not only its own: any may cover its pods

    def snapshot(self, now: datetime) -> Snapshot:
        cluster, gaps = self.cluster, dict(self.gaps)
        namespace = self._metadata(Subject.NAMESPACE)
        record, is_corrupt = self._record(gaps)
        parsed: Json = {
            source.field: source.parse(bodies, self)
            for subject, bodies in self.objects.items()
            if (source := SOURCES[subject]).field
        }
        return Snapshot(
            now=now,
            cluster=cluster,
            instances=self.instances,
            policy=parse_policy(cluster.annotations, namespace.mapping("annotations"), waivable=WAIVABLE),
            gaps=gaps,
            failed_reads=dict(self.failures),
            now_is_inferred=self.now_is_inferred,
            kept_pvcs=tuple(detached_pvcs(self.objects.get(Subject.PVCS, ()))),
            volume_handles=read_volume_handles(self.objects.get(Subject.VOLUMES, ())),
            stored_backups=stored_backups(self.objects.get(Subject.OBJECT_STORES, ()), cluster.backup),
            node_loads=dict(self.node_loads),
            operator=self._operator(gaps, now),
            record=record,
            record_is_corrupt=is_corrupt,
            fleet_policy=self._fleet_policy(),
            namespace_labels=namespace.mapping("labels") if self.objects.get(Subject.NAMESPACE) else None,
            namespace_deleting="deletionTimestamp" in namespace,
            admission=dict(self.admission),
            dry_runs=dict(self.dry_runs),
            kubernetes=self.kubernetes,
            progress_at=self.progress_at,
            seen_replaying=self.seen_replaying,
            **parsed,
        )

    def _metadata(self, subject: Subject) -> Fields:
        """Of a Namespace. Empty if it was not read."""
        return fields_of("Namespace", next(iter(self.objects.get(subject, ())), {}))["metadata"]

    def _fleet_policy(self) -> Policy | None:
        annotations = self._metadata(Subject.OWN_NAMESPACE).mapping("annotations")
        has_ours = any(key.lower().startswith(PREFIX) for key in annotations)
        return parse_policy({}, annotations, waivable=WAIVABLE) if has_ours else None

    def _record(self, gaps: dict[Subject, str]) -> tuple[Record | None, bool]:
        """And whether one is there that is corrupt."""
        try:
            return next(map(read_record, self.objects.get(Subject.RECORD, ())), None), False
        except BadObjectError as error:
            gaps[Subject.RECORD] = str(error)
            return None, not isinstance(error, LaterRecordError)

    def _operator(self, gaps: dict[Subject, str], now: datetime) -> Operator | None:
        if Subject.OPERATOR not in self.objects:
            return None
        in_charge = self.operators
        if len(in_charge) == 1:
            return _by_its_own_time(in_charge[0], self.operator_seen_at, now)
        candidates = listed(f"{operator.namespace}/{operator.name}" for operator in in_charge)
        problem = (
            f"more than one operator watches this namespace ({candidates})"
            if in_charge
            else "no operator Deployment watches this namespace"
        )
        gaps[Subject.OPERATOR] = f"{problem}; give the operator's namespace with --operator-namespace"
        return None


def _by_its_own_time(operator: Operator, seen_at: datetime | None, now: datetime) -> Operator:
    """A Lease that was held when it was saved has not lapsed just because other files are newer."""
    if seen_at and operator.lease_expires_at and not operator_outage(operator, seen_at):
        return replace(operator, lease_expires_at=max(operator.lease_expires_at, now))
    return operator
