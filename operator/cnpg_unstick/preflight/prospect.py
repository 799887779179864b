"""A Cluster reduced to what decides whether its pods will agree: its spec, and each pod's manager."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from cnpg_unstick.cnpg.hashes import rebuild_all
from cnpg_unstick.cnpg.operator import manager_version
from cnpg_unstick.cnpg.outdated import spec_changes
from cnpg_unstick.cnpg.recipe import Configuration, rebuild
from cnpg_unstick.cnpg.releases import RELEASES, Gate, Release, Version, judged_as
from cnpg_unstick.model.cluster import Cluster
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.text import listed

_DEFAULT_MAJOR = 17  # for a manifest that leaves the image to the operator
_LEAVE_SETTINGS_ALONE = ("barman-cloud.cloudnative-pg.io",)
_MOST_INSTANCES = 100


@dataclass(frozen=True, slots=True)
class Prospect:
    cluster: Cluster  # with every instance ready, as it is whenever the operator looks at the hashes
    managers: Mapping[str, Release]
    has_other_rollout: bool
    unforeseeable: str | None  # why the rebuilt files may not be the real ones

    @property
    def versions(self) -> tuple[Version, ...]:
        return tuple(sorted({release.version for release in self.managers.values()}))

    @property
    def safe_versions(self) -> frozenset[Version]:
        return frozenset(version for version, each in RELEASES.items() if not self.may_split_under(each))

    def may_split_under(self, operator: Release) -> bool:
        return self.splits_under(operator) or self.is_uncertain_under(operator)

    def configuration(self, manager: Release, operator: Release) -> Configuration | None:
        # The operator's defaulting takes the settings that it fixes out of the spec, for old pods as well.
        postgres, fixed = self.cluster.postgres, operator.format.fixed_settings
        kept = {name: value for name, value in postgres.parameters.items() if name not in fixed}
        return rebuild(replace(self.cluster, postgres=replace(postgres, parameters=kept)), manager)

    def _hashes(self, managers: set[Release], operator: Release) -> set[str]:
        return {file.hash for manager in managers if (file := self.configuration(manager, operator))}

    def runs(self, operator: Release) -> bool:
        return set(self.managers.values()) == {operator}

    def keeps_pod_spec(self, operator: Release) -> bool:
        """The operator finds these pods as it would make them, but for the manager."""
        layouts = {release.has_startup_endpoint for release in (*self.managers.values(), operator)}
        return len(layouts) == 1 or self.cluster.pod_spec_frozen

    def can_update_in_place(self, operator: Release) -> bool:
        """That step comes after the gate and after any other rollout."""
        agree = len(self._hashes(set(self.managers.values()), operator)) < 2
        return agree and self.keeps_pod_spec(operator) and not self.has_other_rollout

    def meets_the_gate(self, operator: Release) -> bool:
        if operator.gate is not Gate.STRICT or len(self.managers) < 2:
            return False
        # A pod that reports no hash holds the gate open, and the primary is the last to be replaced.
        if not self.managers[self.cluster.current_primary].format.reports_hash:
            return False
        return not (self.cluster.updates_in_place and self.can_update_in_place(operator))

    def splits_under(self, operator: Release) -> bool:
        return (
            self.meets_the_gate(operator)
            and len(self._hashes({*self.managers.values(), operator}, operator)) > 1
        )

    def is_uncertain_under(self, operator: Release) -> bool:
        families = {release.family for release in (*self.managers.values(), operator)}
        return self.unforeseeable is not None and self.meets_the_gate(operator) and len(families) > 1


def instance_names(snapshot: Snapshot) -> list[str]:
    """Of its pods; failing that, as the status has them, or as a new Cluster would."""
    cluster = snapshot.cluster
    serials = range(1, min(max(cluster.instances, 1), _MOST_INSTANCES) + 1)
    seen = [] if Subject.PODS in snapshot.gaps else [pod.name for pod in snapshot.instances]
    return seen or list(cluster.instance_names) or [f"{cluster.name}-{serial}" for serial in serials]


def prospect_of(snapshot: Snapshot, running: Version | None) -> Prospect | str:
    """Or why there is none. `running` stands in for the pods that cannot tell their manager."""
    cluster = snapshot.cluster
    pods = () if Subject.PODS in snapshot.gaps else snapshot.instances
    names = instance_names(snapshot)
    versions = dict.fromkeys(names, running) | {pod.name: manager_version(pod) or running for pod in pods}
    managers = {name: release for name, version in versions.items() if (release := judged_as(version))}
    if unknown := [name for name in names if name not in managers]:
        version = versions[unknown[0]]
        if version:
            return f"{unknown[0]} runs manager {version}, which this release does not know."
        return f"Nothing shows which manager runs on {listed(unknown)}. Name it with --from VERSION."

    at_rest = replace(
        cluster,
        postgres=replace(cluster.postgres, major=cluster.postgres.major or _DEFAULT_MAJOR),
        current_primary=cluster.current_primary if cluster.current_primary in names else names[0],
        instance_names=tuple(names),
        healthy_names=tuple(names),
        reported_names=tuple(names),
    )
    at_rest = replace(at_rest, target_primary=at_rest.current_primary)
    pending = any(spec_changes(snapshot, pod) or (pod.status and pod.status.pending_restart) for pod in pods)
    return Prospect(at_rest, managers, pending, _unforeseeable(snapshot))


def _unforeseeable(snapshot: Snapshot) -> str | None:
    unconfirmed = rebuild_all(snapshot).unconfirmed
    if astray := [pod.name for pod in snapshot.instances if pod.config_hash and pod.name in unconfirmed]:
        return f"the hash that {astray[0]} reports is not the one rebuilt from the spec"
    # Older managers do not ask plugins, so matching hashes say nothing about them.
    if plugins := [name for name in snapshot.cluster.plugins if name not in _LEAVE_SETTINGS_ALONE]:
        return f"plugin {plugins[0]} may edit PostgreSQL's settings, which managers since 1.27.0 let it do"
    return None
