"""ConfigurationSplit and ConfigurationDrift: the operator waits for equal hashes that never come."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator

from cnpg_unstick.cnpg import phases
from cnpg_unstick.cnpg.diff import differences
from cnpg_unstick.cnpg.hashes import Rebuilt, hashes_differ, rebuild_all, reporting
from cnpg_unstick.cnpg.operator import manager_version, operator_version
from cnpg_unstick.cnpg.releases import FIRST_BYPASS, Gate, gate_of
from cnpg_unstick.diagnosis.detector import detector
from cnpg_unstick.diagnosis.evidence import log_of, proven_by
from cnpg_unstick.model.advice import advise
from cnpg_unstick.model.commands import ask_us, logs
from cnpg_unstick.model.finding import AtOnce, Finding, FirstSeen, SinceLastProgress, pod_ref
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.log import Sign
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.text import excerpt, listed
from cnpg_unstick.model.verdict import Confidence, Difference, Reason

UPGRADE_INSTEAD = advise(f"Upgrade CloudNativePG to {FIRST_BYPASS} or later, which gets past this by itself.")


def _confirms_with(snapshot: Snapshot) -> list[Subject]:
    is_split = len({_version(instance) for instance in reporting(snapshot)}) != 1
    return [Subject.SETTINGS] if is_split else [Subject.SETTINGS, Subject.INSTANCE_LOGS]


@detector(confirms_with=_confirms_with, when_quiet=True)
def differ(snapshot: Snapshot) -> Iterator[Finding]:
    if finding := disagreement(snapshot):
        yield finding


def disagreement(snapshot: Snapshot) -> Finding | None:
    gate = gate_of(operator_version(snapshot))
    if gate is Gate.NONE:
        return None
    if not any(instance.status for instance in snapshot.instances):
        return _split_from_images(snapshot) if gate is Gate.STRICT else None
    if not hashes_differ(snapshot) or any(_never_reports_a_hash(i) for i in snapshot.instances):
        return None
    groups = _grouped(reporting(snapshot), _bypass_group if gate is Gate.BYPASS else _version)
    for group in groups.values():
        if len({instance.config_hash for instance in group}) > 1:
            return _drift(snapshot, group)
    return None if gate is Gate.BYPASS else _split(snapshot, gate)


def _never_reports_a_hash(instance: Instance) -> bool:
    """One such pod holds the gate open."""
    status = instance.status
    return status is not None and not status.config_hash and bool(status.executable) and not status.restarting


def _version(instance: Instance) -> str:
    return excerpt(instance.status.manager_version, 40) if instance.status else str(manager_version(instance))


def _bypass_group(instance: Instance) -> Hashable:
    return instance.bootstrap_image, instance.status and instance.status.executable


def _grouped(
    instances: Iterable[Instance], key: Callable[[Instance], Hashable]
) -> dict[Hashable, list[Instance]]:
    groups = defaultdict(list)
    for instance in instances:
        groups[key(instance)].append(instance)
    return groups


def _hash_lines(instances: Iterable[Instance]) -> list[str]:
    return [
        f"Manager {_version(group[0])} reports hash {group[0].config_hash[:8]} on {listed(i.name for i in group)}."
        for group in _grouped(instances, lambda i: (_version(i), i.config_hash)).values()
    ]


def has_settled(snapshot: Snapshot) -> bool:
    """The status that the pods derive their settings from has caught up with the pods."""
    cluster = snapshot.cluster
    return (
        snapshot.all_up
        and set(cluster.healthy_names) == {instance.name for instance in snapshot.instances}
        and cluster.current_primary == cluster.target_primary
    )


def _split(snapshot: Snapshot, gate: Gate | None) -> Finding:
    rebuilt = rebuild_all(snapshot)
    proven = gate is Gate.STRICT and has_settled(snapshot) and not rebuilt.unconfirmed
    diff, about_diff = _diff(snapshot, rebuilt)
    evidence = _hash_lines(reporting(snapshot))
    if proven:
        evidence.append("Each hash equals the one rebuilt from the spec, so the pods will never agree.")
    elif rebuilt.unconfirmed:
        evidence.append(f"The hash of {listed(rebuilt.unconfirmed)} could not be rebuilt from the spec.")
    if gate is None:
        evidence.append("The operator's version is unknown.")
    return Finding(
        reason=Reason.CONFIGURATION_SPLIT,
        subject=snapshot.ref,
        confidence=proven_by(proven),
        message=_split_message(snapshot),
        evidence=(*evidence, *about_diff),
        advice=UPGRADE_INSTEAD,
        diff=diff,
        # An in-place update passes through a true split, and out of it within seconds.
        onset=AtOnce() if proven and snapshot.cluster.phase != phases.ONLINE_UPGRADE else SinceLastProgress(),
    )


def _split_message(snapshot: Snapshot) -> str:
    versions = listed(sorted({_version(i) for i in reporting(snapshot) or snapshot.instances}))
    return (
        f"The operator ({operator_version(snapshot) or 'version unknown'}) waits for all pods to report one "
        f"configuration hash, but instance managers {versions} compute different ones."
    )


def _split_from_images(snapshot: Snapshot) -> Finding | None:
    """Without /pg/status: the hashes that the pods' bootstrap images would lead to."""
    rebuilt = rebuild_all(snapshot).by_pod
    if (
        not has_settled(snapshot)
        or snapshot.cluster.updates_in_place
        or len(rebuilt) < len(snapshot.instances)
    ):
        return None
    if len({file.hash for file in rebuilt.values()}) < 2:
        return None
    diff = differences({pod: file.settings for pod, file in rebuilt.items()})
    groups = _grouped(snapshot.instances, _version)
    return Finding(
        reason=Reason.CONFIGURATION_SPLIT,
        subject=snapshot.ref,
        confidence=Confidence.LIKELY,
        onset=SinceLastProgress(),
        message=_split_message(snapshot),
        evidence=(
            *(
                f"Operator {version} made {listed(i.name for i in group)}."
                for version, group in groups.items()
            ),
            "No pod's /pg/status is at hand, so the hashes are rebuilt ones, not reported ones.",
            *_if_equal(diff),
        ),
        advice=UPGRADE_INSTEAD
        + advise("To prove and repair it, we have to reach the pods. Check that.", ask_us("doctor")),
        diff=diff,
    )


def _drift(snapshot: Snapshot, group: list[Instance]) -> Finding:
    rebuilt = rebuild_all(snapshot)
    diff, about_diff = _diff(snapshot, rebuilt)
    astray = [instance.name for instance in group if instance.name in rebuilt.unconfirmed]
    evidence = _hash_lines(reporting(snapshot))
    if 0 < len(astray) < len(group):
        evidence.append(f"The current spec has not been applied by {listed(astray)}.")
    suspect = (astray or [group[0].name])[0]
    log = log_of(snapshot, suspect)
    if line := log.after(Sign.RELOADING).last(Sign.UNAUTHORIZED, Sign.MANAGER_FAILS):
        evidence += log.quote(line)
    return Finding(
        reason=Reason.CONFIGURATION_DRIFT,
        subject=pod_ref(suspect),
        confidence=Confidence.LIKELY,
        onset=FirstSeen(),
        message=(
            f"Pods on the same instance manager ({_version(group[0])}) report different configuration hashes, "
            "and the operator waits for them to agree. One manager is probably failing before it writes its file."
        ),
        evidence=(*evidence, *about_diff),
        advice=advise(
            f"Look for the error of {suspect}: an unreadable Secret, a failing plugin or no access to the API.",
            logs(suspect),
        ),
        diff=diff,
    )


def _diff(snapshot: Snapshot, rebuilt: Rebuilt) -> tuple[tuple[Difference, ...], tuple[str, ...]]:
    """From the rebuilt file where the pod's hash vouches for it, else from the pod's own."""
    files = {
        i.name: i.settings if i.name in rebuilt.unconfirmed else rebuilt.by_pod[i.name].settings
        for i in reporting(snapshot)
    }
    known = {pod: settings for pod, settings in files.items() if settings is not None}
    if len(known) < len(files):
        return (), (f"There is no diff. {snapshot.why_unknown(Subject.SETTINGS)}",)
    diff = differences(known)
    return diff, _if_equal(diff)


def _if_equal(diff: tuple[Difference, ...]) -> tuple[str, ...]:
    return () if diff else ("The settings are equal; only the hash differs.",)
