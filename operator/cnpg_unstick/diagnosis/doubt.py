"""Good news needs evidence. What was not seen withholds it, or is said beside it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from cnpg_unstick.cnpg.operator import has_unknown_phase
from cnpg_unstick.diagnosis.brim import could_have_filled, may_refuse_writes
from cnpg_unstick.diagnosis.detectors.primary.rejected import suspicion, why_not_ruled_out
from cnpg_unstick.diagnosis.detectors.rollout.loop import may_loop_unseen
from cnpg_unstick.model.advice import Advice, advise
from cnpg_unstick.model.check import Check, CheckName, Result
from cnpg_unstick.model.commands import CLUSTERS, ask_us, look, save_bundle
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.verdict import State

NOT_IN_THE_FILES = "not in the files"
JOBS_LEFT_OUT = "the Cluster has some that are not in the files"
LOG_UNREADABLE = "too little can be read of "


@dataclass(frozen=True, slots=True)
class Doubt:
    message: str
    advice: Advice  # what would settle it


def doubt_of(
    snapshot: Snapshot, state: State, checks: Mapping[CheckName, Check], *, is_timed: bool
) -> Doubt | None:
    """`is_timed`: the news is good only because some trouble has not lasted yet."""
    cluster, gather = snapshot.cluster, save_bundle(snapshot.cluster)
    expected = {pod.name for pod in snapshot.instances if not pod.up}  # to be silent
    if failure := next(
        (why for what, why in sorted(snapshot.failed_reads.items()) if what not in expected), None
    ):
        return Doubt(
            failure, advise("Try again. If the read keeps failing, check rights and reach.", ask_us("doctor"))
        )
    unasked = [pod.name for pod in snapshot.instances if pod.up and not pod.status and not pod.status_error]
    if unasked and not is_timed:
        message = f"Many stalls show only in /pg/status, and there is none from {listed(unasked)}."
        return Doubt(message, advise("Gather the rest.", gather))
    if snapshot.gaps.get(Subject.JOBS) == JOBS_LEFT_OUT:
        message = f"{snapshot.why_unknown(Subject.JOBS)} One that has failed stops the operator."
        return Doubt(message, advise("Add them to the files.", look("get", "jobs", "-o", "yaml")))
    if snapshot.gaps.get(Subject.INSTANCE_LOGS, "").startswith(LOG_UNREADABLE):
        message = f"{snapshot.why_unknown(Subject.INSTANCE_LOGS)} Some faults show only in a log."
        return Doubt(
            message, advise("Save that log again as kubectl logs prints it, or take it out of the files.")
        )
    if state is State.PROGRESSING:
        return _of_progress(snapshot, is_timed=is_timed)
    deciding = (check for name, check in checks.items() if name.decides_state)
    if has_unknown_phase(snapshot) and (loop := checks[CheckName.RECONCILING]).result is Result.UNKNOWN:
        return Doubt(
            loop.message, advise("See the reason that it gives.", look("describe", CLUSTERS, cluster.name))
        )
    if check := next((check for check in deciding if check.result is Result.UNKNOWN), None):
        return Doubt(check.message, advise("Check your rights, and the way to the pods.", ask_us("doctor")))
    if odd := suspicion(snapshot):
        return Doubt(odd, advise("Read the log as someone who may.", ask_us("explain", cluster.name)))
    return _of_room(snapshot, checks[CheckName.STORAGE])


def _of_room(snapshot: Snapshot, storage: Check) -> Doubt | None:
    only_there = "Only the primary's log shows whether writes fail for want of room"
    if hint := may_refuse_writes(snapshot):
        read = advise("Read the log as someone who may.", ask_us("explain", snapshot.cluster.name))
        return Doubt(f"{hint} {only_there}.", read)
    is_left_out = snapshot.gaps.get(Subject.INSTANCE_LOGS) == NOT_IN_THE_FILES
    if is_left_out and storage.result is Result.UNKNOWN and could_have_filled(snapshot):
        gather = advise("Gather the rest.", save_bundle(snapshot.cluster))
        return Doubt(f"{only_there}, and it is not in the files.", gather)
    return None


def _of_progress(snapshot: Snapshot, *, is_timed: bool) -> Doubt | None:
    if snapshot.now_is_inferred:
        # The newest time in a stalled Cluster's objects is about when it stopped, so none seems to have passed.
        message = "That may have lasted seconds or days: the files do not say when they were saved."
        advice = advise("Pass that time with --now, or gather a bundle.", save_bundle(snapshot.cluster))
        return Doubt(message, advice)
    if loops := may_loop_unseen(snapshot):
        return Doubt(loops, advise("See how often a pod has been replaced.", look("get", "events")))
    return _none_answers(snapshot) if is_timed else None


def _none_answers(snapshot: Snapshot) -> Doubt | None:
    """Of several ready pods, one may be silent in a rollout. If all are, the fault is on the way to them."""
    silent = snapshot.silent
    if len(silent) < 2 or len(silent) < sum(pod.up for pod in snapshot.instances):
        return None
    return Doubt(
        f"No ready pod gives its /pg/status. {silent[0].name}: {silent[0].status_error}",
        advise("Check your rights, and the way to the pods.", ask_us("doctor")),
    )


def not_ruled_out(snapshot: Snapshot) -> Iterator[str]:
    """Faults that no check depends on, and that only an unread source would show."""
    cluster = snapshot.cluster
    if unseen := why_not_ruled_out(snapshot):
        yield f"A rejected parameter or pg_hba line shows only in the primary's log, which {unseen}."
    if cluster.object_stores and snapshot.object_stores is None:
        yield f"ObjectStore {listed(cluster.object_stores)} was not seen. If it is missing, the operator does nothing."
