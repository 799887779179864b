"""What the watches have shown. It decides only which Clusters are reconciled; every verdict comes from a live read."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from cnpg_unstick.diagnosis.reported import Risk
from cnpg_unstick.model.related import Operator
from cnpg_unstick.sources.health_poll import Member
from cnpg_unstick.sources.summary import ClusterSummary, PodSummary, is_at_rest, operator_for


@dataclass(slots=True)
class Entry:
    cluster: ClusterSummary | None = None
    seen_at: float = 0.0
    changed_at: float = 0.0  # it, one of its pods, or what the health poller lists
    pods: dict[str, tuple[PodSummary, float]] = field(default_factory=dict)


class Cache:
    def __init__(
        self, on_change: Callable[[str], None], on_new_settings: Callable[[str], None] = lambda _: None
    ) -> None:
        self._on_change, self._on_new_settings = on_change, on_new_settings
        self._entries: dict[str, Entry] = {}
        self._namespaces: dict[str, Mapping[str, str]] = {}
        self._pods_listed_in: set[str | None] = set()  # None: everywhere
        self.operators: list[Operator] = []

    def clusters(self, namespace: str | None = None) -> dict[str, Entry]:
        prefix = f"{namespace}/" if namespace else ""
        return {
            key: entry for key, entry in self._entries.items() if entry.cluster and key.startswith(prefix)
        }

    def member(self, key: str) -> Member | None:
        """None until its pods have been listed."""
        entry = self._entries.get(key)
        if entry is None or entry.cluster is None or not self._knows_pods_of(key):
            return None
        return Member(entry.cluster, {name: pod for name, (pod, _) in entry.pods.items()})

    def stalled_for(self, key: str) -> str:
        entry = self._entries.get(key)
        return entry.cluster.stalled_for if entry and entry.cluster else ""

    def risks(self, key: str) -> tuple[Risk, ...]:
        entry = self._entries.get(key)
        return entry.cluster.risks if entry and entry.cluster else ()

    def changed_at(self, key: str) -> float | None:
        entry = self._entries.get(key)
        return entry.changed_at if entry else None

    def note_change(self, key: str) -> None:
        """Of something that no watch shows, so that its next reading uses no list from before now."""
        if entry := self._entries.get(key):
            entry.changed_at = time.monotonic()

    def looks_down(self, key: str) -> bool:
        """Its primary is not up, or too few standbys are for a commit to return."""
        entry = self._entries.get(key)
        if entry is None or entry.cluster is None or not entry.cluster.should_take_writes:
            return False
        up = {name for name, (pod, _) in entry.pods.items() if pod.up}
        if not self._knows_pods_of(key):  # the operator's word stands in for the pods still to come
            up.update(name for name in entry.cluster.healthy_names if name not in entry.pods)
        return entry.cluster.primary not in up or len(up) <= entry.cluster.standbys_for_a_commit

    def members(self) -> dict[str, Member]:
        return {key: member for key in self._entries if (member := self.member(key))}

    def _knows_pods_of(self, key: str) -> bool:
        return not self._pods_listed_in.isdisjoint((None, key.partition("/")[0]))

    def lacks_pods(self, key: str) -> bool:
        entry = self._entries.get(key)
        return bool(
            entry and entry.cluster and len(entry.pods) < entry.cluster.instances and self._knows_pods_of(key)
        )

    def needs_reconcile(self, key: str) -> bool:
        """That the operator is down is said once, and not on each Cluster."""
        entry = self._entries.get(key)
        if entry is None or entry.cluster is None:
            return False
        operator = operator_for(key.partition("/")[0], self.operators)
        pods = (pod for pod, _ in entry.pods.values())
        return (
            entry.cluster.still_reported
            or self.lacks_pods(key)
            or not is_at_rest(entry.cluster, pods, operator)
        )

    def see_cluster(self, key: str, summary: ClusterSummary | None) -> None:
        entry = self._entries.setdefault(key, Entry())
        before, entry.cluster, entry.seen_at = entry.cluster, summary, time.monotonic()
        if before and summary and before.settings != summary.settings:
            self._on_new_settings(key)
        self._settle(key, (before and before.fingerprint) != (summary and summary.fingerprint))

    def see_pod(self, key: str, name: str, summary: PodSummary | None) -> None:
        pods = self._entries.setdefault(key, Entry()).pods
        before = pods.pop(name, (None,))[0]
        if summary:
            pods[name] = summary, time.monotonic()
        self._settle(key, before != summary)

    def see_namespace(self, name: str, our_annotations: Mapping[str, str]) -> bool:
        """Whether they have changed."""
        before = self._namespaces.pop(name, {})
        if our_annotations:
            self._namespaces[name] = our_annotations
        return before != our_annotations

    def namespace_annotations(self, name: str) -> Mapping[str, str]:
        return self._namespaces.get(name, {})

    def drop_unlisted(self, plural: str, namespace: str | None, listed_at: float) -> None:
        """After a gap Kopf lists again, but says nothing of what was deleted meanwhile."""
        if plural == "pods":
            self._pods_listed_in.add(namespace)
        for key, entry in list(self._entries.items()):
            if namespace and not key.startswith(f"{namespace}/"):
                continue
            if plural == "clusters" and entry.cluster and entry.seen_at < listed_at:
                self.see_cluster(key, None)
            if plural == "pods":
                for name in [name for name, (_, seen_at) in entry.pods.items() if seen_at < listed_at]:
                    self.see_pod(key, name, None)
                if self.lacks_pods(key):
                    self._on_change(key)

    def _settle(self, key: str, changed: bool) -> None:
        entry = self._entries[key]
        if entry.cluster is None and not entry.pods:
            del self._entries[key]
        if changed:
            entry.changed_at = time.monotonic()
            self._on_change(key)
