"""The instance manager in each pod: it configures, starts, demotes and promotes PostgreSQL."""

from cnpg_unstick.sandbox.model import phases
from cnpg_unstick.sandbox.model.cluster import Cluster
from cnpg_unstick.sandbox.model.documents import micro_timestamp
from cnpg_unstick.sandbox.model.history import Promotion
from cnpg_unstick.sandbox.model.instance import Instance, Pod, Stage
from cnpg_unstick.sandbox.model.kubelet import is_starved

_REPLAY_BYTES_PER_SECOND = 32 * 2**20


def step(cluster: Cluster, instance: Instance, pod: Pod) -> None:
    if pod.deleted_at is not None:
        return
    fenced = instance.name in cluster.fenced
    match pod.stage:
        case Stage.STARTING | Stage.RUNNING | Stage.RESTARTING if fenced:
            pod.enter(Stage.FENCED, cluster.now)
        case Stage.RUNNING:
            _run(cluster, instance, pod)
        case Stage.STARTING:
            _start(cluster, instance, pod)
        case Stage.RECOVERING if not is_starved(cluster, pod) and cluster.waited(
            pod, instance.faults.recovery_seconds
        ):
            start_postgres(cluster, instance, pod)
        case Stage.FENCED if not fenced:
            pod.enter(Stage.STARTING, cluster.now)
        case Stage.RESTARTING if cluster.waited(pod, cluster.durations.postgres_start):
            _restart(cluster, instance, pod)
        case Stage.DEMOTING if cluster.waited(pod, cluster.durations.fast_shutdown):
            pod.exit_container(cluster.now, down_for=cluster.durations.reaction)


def start_postgres(cluster: Cluster, instance: Instance, pod: Pod) -> None:
    wanted = pod.configuration = cluster.configuration_for(pod.manager)
    pod.configuration_revision, pod.reload_at = cluster.configuration_revision, None
    if instance.leads or not instance.primary_limits:
        instance.primary_limits = wanted.limits
    pod.limits = tuple(map(max, wanted.limits, instance.primary_limits))
    pod.read_at_start = wanted.read_at_start
    pod.ever_ran = True
    instance.replay_paused = False
    pod.enter(Stage.RUNNING, cluster.now)


def _restart(cluster: Cluster, instance: Instance, pod: Pod) -> None:
    if _lacks_a_library(cluster):
        pod.enter(Stage.HUNG, cluster.now)
        return
    start_postgres(cluster, instance, pod)
    if cluster.phase == phases.RESTARTING_IN_PLACE:
        cluster.set_phase(phases.HEALTHY, "Primary instance restarted in-place")


def _lacks_a_library(cluster: Cluster) -> bool:
    libraries = cluster.spec["postgresql"].get("shared_preload_libraries", ())
    return not cluster.environment.missing_libraries.isdisjoint(libraries)


def _start(cluster: Cluster, instance: Instance, pod: Pod) -> None:
    current = instance is cluster.primary
    if _lacks_a_library(cluster):
        pod.stage_ends = None  # it stands for a crash loop, which reads the spec afresh at each attempt
    elif not instance.leads or (current and cluster.target == instance.name):
        if instance.faults.recovery_seconds or is_starved(cluster, pod):
            pod.enter(Stage.RECOVERING, cluster.now)
        elif cluster.waited(pod, cluster.durations.postgres_start):
            start_postgres(cluster, instance, pod)
    elif current or cluster.faults.archiving_fails:
        pod.stage_ends = None  # it needs a successor, and must archive its last WAL before it rewinds
    elif cluster.waited(pod, cluster.durations.rejoining):
        instance.leads = False
        instance.received = instance.replayed = min(instance.received, cluster.primary.received)
        start_postgres(cluster, instance, pod)


def _run(cluster: Cluster, instance: Instance, pod: Pod) -> None:
    if pod.configuration_revision != cluster.configuration_revision and not instance.faults.ignores_changes:
        _reload(cluster, instance, pod)

    chosen = cluster.target == instance.name
    if not instance.leads:
        # Promotion waits for the last of the old primary's WAL, and is impossible with replay paused.
        if chosen and not instance.streaming and not instance.replay_paused:
            _promote(cluster, instance, pod)
        else:
            pod.stage_ends = None
    elif not chosen or instance is not cluster.primary:
        pod.enter(Stage.DEMOTING, cluster.now)
    elif cluster.phase == phases.RESTARTING_IN_PLACE:
        pod.enter(Stage.RESTARTING, cluster.now)
    else:
        report_archiving(cluster)


def _reload(cluster: Cluster, instance: Instance, pod: Pod) -> None:
    if pod.reload_at is None:
        pod.reload_at = cluster.now + cluster.durations.reload * (1 + (instance.serial - 1) % 3)
    if not cluster.reached(pod.reload_at):
        return
    before, pod.configuration = pod.configuration, cluster.configuration_for(pod.manager)
    pod.configuration_revision, pod.reload_at = cluster.configuration_revision, None
    if pod.configuration == before or not instance.awaits_restart:
        return
    if not (instance.leads and instance.awaits_decrease):
        if not instance.leads or len(cluster.instances) == 1:
            cluster.set_phase(phases.APPLYING_CONFIGURATION, "PostgreSQL configuration changed")
    elif cluster.spec.get("primaryUpdateStrategy") == "supervised":
        cluster.set_phase(phases.WAITING_FOR_USER, "User must issue a supervised switchover")
    else:
        pod.enter(Stage.RESTARTING, cluster.now)
        cluster.set_phase(phases.APPLYING_CONFIGURATION, "Decrease of hot standby sensitive parameters")


def _promote(cluster: Cluster, instance: Instance, pod: Pod) -> None:
    catching_up = (instance.received - instance.replayed) / _REPLAY_BYTES_PER_SECOND
    if not cluster.waited(pod, cluster.durations.promotion + catching_up):
        return
    former = cluster.primary
    slots = cluster.spec.get("replicationSlots", {}).get("highAvailability", {})
    if slots.get("synchronizeLogicalDecoding"):
        instance.logical_slots = former.logical_slots
    lost_slots = tuple(slot for slot in former.logical_slots if slot not in instance.logical_slots)
    lost_bytes = max(0, int(cluster.acknowledged - instance.received))
    cluster.history.promotions.append(Promotion(cluster.now, instance.name, lost_bytes, lost_slots))

    instance.lost_wal_since = None
    instance.leads, instance.timeline, instance.primary_limits = True, former.timeline + 1, pod.limits
    for other in cluster.instances.values():
        other.unread_limits = () if other is instance else pod.limits
    cluster.acknowledged = instance.replayed = instance.received
    cluster.promoted_at, pod.stage_ends = cluster.now, None
    cluster.write_status(currentPrimary=instance.name, currentPrimaryTimestamp=micro_timestamp(cluster.now))


def report_archiving(cluster: Cluster) -> None:
    if not cluster.faults.archiving_fails:
        cluster.archiving_failing_since = None
        message = "Continuous archiving is working"
        cluster.set_condition("ContinuousArchiving", True, "ContinuousArchivingSuccess", message)
    elif cluster.archiving_failing_since is None:
        cluster.archiving_failing_since = cluster.now
        message = "unexpected failure invoking barman-cloud-wal-archive: exit status 4"
        cluster.set_condition("ContinuousArchiving", False, "ContinuousArchivingFailing", message)
