"""What the watches have shown. It decides only which Clusters are reconciled; every verdict comes from a live read."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from cnpg_unstick.diagnosis.reported import Risk
from cnpg_unstick.model.related import Operator
from cnpg_unstick.sources.summary import ClusterSummary, Member, PodSummary, operator_for


@dataclass(slots=True)
class Entry:
    cluster: ClusterSummary | None = None
    changed_at: float = 0.0  # it, one of its pods, or what the health poller lists
    pods: dict[str, PodSummary] = field(default_factory=dict)


class Cache:
    def __init__(
        self, on_change: Callable[[str], None], on_new_settings: Callable[[str], None] = lambda _: None
    ) -> None:
        self._on_change, self._on_new_settings = on_change, on_new_settings
        self._entries: dict[str, Entry] = {}
        self._namespaces: dict[str, Mapping[str, str]] = {}
        self._pods_listed_in: set[str | None] = set()  # None: everywhere
        self.operators: list[Operator] = []

    def clusters(self, namespace: str | None = None) -> list[str]:
        prefix = f"{namespace}/" if namespace else ""
        return [key for key, entry in self._entries.items() if entry.cluster and key.startswith(prefix)]

    def seen(self, key: str) -> Member | None:
        """With those of its pods that have come in so far."""
        entry = self._entries.get(key)
        return Member(entry.cluster, dict(entry.pods)) if entry and entry.cluster else None

    def member(self, key: str) -> Member | None:
        """None until its pods have been listed."""
        return self.seen(key) if self._knows_pods_of(key) else None

    def stalled_for(self, key: str) -> str:
        return seen.summary.stalled_for if (seen := self.seen(key)) else ""

    def risks(self, key: str) -> tuple[Risk, ...]:
        return seen.summary.risks if (seen := self.seen(key)) else ()

    def changed_at(self, key: str) -> float | None:
        entry = self._entries.get(key)
        return entry.changed_at if entry else None

    def note_change(self, key: str) -> None:
        """Of something that no watch shows, so that its next reading uses no list from before now."""
        if entry := self._entries.get(key):
            entry.changed_at = time.monotonic()

    def looks_down(self, key: str) -> bool:
        """Its primary is not up, or too few standbys are for a commit to return."""
        if (seen := self.seen(key)) is None:
            return False
        cluster, up = seen.cluster, {name for name, pod in seen.pods.items() if pod.up}
        if not self._knows_pods_of(key):  # the operator's word stands in for the pods still to come
            up.update(name for name in cluster.healthy_names if name not in seen.pods)
        should_take_writes = bool(cluster.current_primary) and not (
            cluster.is_hibernating or cluster.deleting
        )
        return should_take_writes and (
            cluster.current_primary not in up or len(up) <= cluster.standbys_for_a_commit
        )

    def members(self) -> dict[str, Member]:
        return {key: member for key in self._entries if (member := self.member(key))}

    def _knows_pods_of(self, key: str) -> bool:
        return not self._pods_listed_in.isdisjoint((None, key.partition("/")[0]))

    def _lacks_pods(self, key: str) -> bool:
        member = self.member(key)
        return member is not None and len(member.pods) < member.cluster.instances

    def needs_reconcile(self, key: str) -> bool:
        """That the operator is down is said once, and not on each Cluster."""
        if (seen := self.seen(key)) is None:
            return False
        operator = operator_for(seen.cluster.namespace, self.operators)
        return seen.summary.still_reported or self._lacks_pods(key) or not seen.is_at_rest(operator)

    def see_cluster(self, key: str, summary: ClusterSummary | None) -> None:
        entry = self._entries.setdefault(key, Entry())
        before, entry.cluster = entry.cluster, summary
        if before and summary and before.settings != summary.settings:
            self._on_new_settings(key)
        self._settle(key, (before and before.fingerprint) != (summary and summary.fingerprint))

    def see_pod(self, key: str, name: str, summary: PodSummary | None) -> None:
        pods = self._entries.setdefault(key, Entry()).pods
        before = pods.pop(name, None)
        if summary:
            pods[name] = summary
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
            if plural == "clusters" and entry.cluster and entry.cluster.seen_at < listed_at:
                self.see_cluster(key, None)
            if plural == "pods":
                for name in [name for name, pod in entry.pods.items() if pod.seen_at < listed_at]:
                    self.see_pod(key, name, None)
                if self._lacks_pods(key):
                    self._on_change(key)

    def _settle(self, key: str, changed: bool) -> None:
        entry = self._entries[key]
        if entry.cluster is None and not entry.pods:
            del self._entries[key]
        if changed:
            entry.changed_at = time.monotonic()
            self._on_change(key)
