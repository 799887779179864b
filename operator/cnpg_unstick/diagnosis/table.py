"""Every detector, in the order of the operator's own loop."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from cnpg_unstick.diagnosis import (
    configuration,
    definition,
    jobs,
    operator_health,
    pod_creation,
    replay,
    rollout,
    storage,
    switchover,
    unreachable,
    unready,
    waiting,
)
from cnpg_unstick.model.finding import Finding
from cnpg_unstick.model.needs import Need
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.verdict import Reason


@dataclass(frozen=True, slots=True)
class Detector:
    detect: Callable[[Snapshot], Finding | None]
    reasons: tuple[Reason, ...]
    needs: tuple[Subject, ...] = ()  # read for any Cluster that is not plainly healthy
    confirms_with: Callable[[Snapshot], Iterable[Need]] = lambda _: ()  # read once its finding leads
    two_readings: tuple[Reason, ...] = ()  # those that a command looks at twice
    proof_is_final: bool = (
        False  # nothing that is read later, and nothing but an edit, changes a proven finding
    )
    without_pods: bool = False  # the Cluster object alone can show it
    when_quiet: bool = False  # it can fire on a Cluster whose summary looks healthy


DETECTORS = (
    Detector(waiting.reconciliation_disabled, (Reason.RECONCILIATION_DISABLED,), without_pods=True),
    Detector(waiting.hibernated, (Reason.HIBERNATED,), without_pods=True),
    Detector(operator_health.operator_unavailable, (Reason.OPERATOR_UNAVAILABLE,), without_pods=True),
    Detector(definition.find, (Reason.INVALID_DEFINITION,), without_pods=True),
    Detector(operator_health.plugin_unavailable, (Reason.PLUGIN_UNAVAILABLE,), without_pods=True),
    # A loop shows as any of the others in turn, so it leads.
    Detector(rollout.loop, (Reason.ROLLOUT_LOOP,), (Subject.EVENTS,), lambda _: [Subject.WEBHOOKS]),
    Detector(switchover.never_promotes, (Reason.SWITCHOVER_BLOCKED,)),
    Detector(storage.disk_full, (Reason.DISK_FULL,), without_pods=True),
    Detector(jobs.find, (Reason.JOB_FAILED,)),
    Detector(
        pod_creation.find,
        (Reason.POD_CREATION_REFUSED,),
        (Subject.EVENTS,),
        pod_creation.confirms_with,
        two_readings=(Reason.POD_CREATION_REFUSED,),
    ),
    Detector(waiting.fenced, (Reason.FENCED,), without_pods=True),
    Detector(
        unready.find,
        (Reason.OUTDATED_POD_BROKEN, Reason.ARCHIVING_FAILING, Reason.POD_NEVER_READY),
        two_readings=(Reason.ARCHIVING_FAILING, Reason.POD_NEVER_READY),
    ),
    Detector(unreachable.find, (Reason.INSTANCE_UNREACHABLE,), without_pods=True),
    Detector(
        configuration.find,
        (Reason.CONFIGURATION_SPLIT, Reason.CONFIGURATION_DRIFT),
        confirms_with=lambda _: [Subject.SETTINGS],
        proof_is_final=True,
        when_quiet=True,
    ),
    Detector(replay.find, (Reason.REPLAY_PAUSED,), when_quiet=True),
    Detector(waiting.rollout_delayed, (Reason.ROLLOUT_DELAYED,)),
    Detector(waiting.supervised_switchover, (Reason.SUPERVISED_SWITCHOVER,)),
    Detector(switchover.no_target, (Reason.SWITCHOVER_BLOCKED,)),
    Detector(storage.resize_pending, (Reason.VOLUME_RESIZE_PENDING,), (Subject.PVCS,), without_pods=True),
)

# With no gate known to be shut, all that is left to say is that work remains.
LAST_RESORTS = (
    Detector(rollout.not_started, (Reason.ROLLOUT_NOT_STARTED,), when_quiet=True),
    Detector(rollout.unexplained, (Reason.UNEXPLAINED,), (Subject.EVENTS,)),
)
