"""Unexplained: a check fails, and no detector knows why."""

from collections.abc import Iterator

from cnpg_unstick.cnpg import phases
from cnpg_unstick.diagnosis.checks import checks_of
from cnpg_unstick.diagnosis.detector import THE_LOOP, detector, reading
from cnpg_unstick.diagnosis.detectors.storage.filling import metrics_at_rest
from cnpg_unstick.diagnosis.evidence import log_of, operators_latest_line, quote_phase_reason
from cnpg_unstick.model.advice import advise
from cnpg_unstick.model.check import Check, failed
from cnpg_unstick.model.commands import look, operator_logs
from cnpg_unstick.model.finding import Finding, FirstSeen, SinceLastProgress, pod_ref
from cnpg_unstick.model.log import Sign
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.verdict import Confidence, Reason

_READ_FOR_ANY_STALL = (Subject.OPERATOR, Subject.JOBS, Subject.PVCS, Subject.EVENTS, Subject.NODES)


@detector(
    reads=(Subject.EVENTS, *THE_LOOP),
    also_reads=metrics_at_rest,
    confirms_with=reading(Subject.OPERATOR_LOG, Subject.INSTANCE_LOGS),
    when_quiet=True,
)
def failing_checks(snapshot: Snapshot) -> Iterator[Finding]:
    for name, check in checks_of(snapshot).items():
        if check.fails and name.decides_state:
            for pod in check.pods or [None]:
                yield _finding(
                    snapshot,
                    f"The check {name} fails, and the cause is not known. {check.message}",
                    check,
                    pod,
                )
    if snapshot.cluster.phase in phases.CHOSEN_WAITS:  # the checks pass, so only a detector can bear it out
        message = f'The phase is "{snapshot.cluster.phase}", and the pods do not show why.'
        yield _finding(snapshot, message, failed(message), None)


def _finding(snapshot: Snapshot, message: str, check: Check, pod: str | None) -> Finding:
    advice = advise(
        "Delete no pod on a guess. Look for errors about this Cluster.", operator_logs(snapshot.operator)
    )
    evidence = (*quote_phase_reason(snapshot), *operators_latest_line(snapshot))
    if pod and snapshot.instance(pod):
        log = log_of(snapshot, pod)
        evidence = (*log.quote(log.after(Sign.ACCEPTING).cause), *evidence)
        advice += advise(f"Read the log of {pod} too.", look("logs", pod, "--all-containers"))
    return Finding(
        reason=Reason.UNEXPLAINED,
        subject=pod_ref(pod) if pod else snapshot.ref,
        confidence=Confidence.LIKELY,
        onset=SinceLastProgress(check.began) if check.began else FirstSeen(),
        message=message,
        evidence=(*evidence, *(snapshot.why_unknown(s) for s in _READ_FOR_ANY_STALL if s in snapshot.gaps)),
        advice=advice,
    )
