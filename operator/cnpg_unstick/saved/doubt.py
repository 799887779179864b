"""Withdraws an all-clear that rests on something which the files do not show."""

from dataclasses import replace

from cnpg_unstick.diagnosis.diagnose import diagnose
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.units import format_duration
from cnpg_unstick.model.verdict import State, Verdict
from cnpg_unstick.sources.bundle import Bundle

JOBS_LEFT_OUT = "the Cluster has some that are not in the files"
LOG_UNREADABLE = "too little can be read of "


def doubted(bundle: Bundle, snapshot: Snapshot, verdict: Verdict) -> Verdict:
    if (
        verdict.state in (State.HEALTHY, State.PROGRESSING)
        and snapshot.gaps.get(Subject.JOBS) == JOBS_LEFT_OUT
    ):
        return _unknown(
            verdict,
            f"{snapshot.why_unknown(Subject.JOBS)} One that has failed stops the operator.",
            "Add them to the files: " + snapshot.command("kubectl", "get", "jobs", "-o", "yaml"),
        )
    is_good_news = verdict.state not in (State.STALLED, State.UNKNOWN)
    if is_good_news and snapshot.gaps.get(Subject.INSTANCE_LOGS, "").startswith(LOG_UNREADABLE):
        return _unknown(
            verdict,
            f"{snapshot.why_unknown(Subject.INSTANCE_LOGS)} Some faults show only in a log.",
            "Save that log again as kubectl logs prints it, or take it out of the files.",
        )
    if verdict.state is State.PROGRESSING and bundle.now_is_inferred:
        # The newest time in a stalled Cluster's objects is about when it stopped, so none seems to have passed.
        patience = format_duration(snapshot.policy.stall_after)
        return _unknown(
            verdict,
            f"{verdict.message} That may have lasted seconds or days: the files do not say when they were saved.",
            "Pass that time with --now, or gather a bundle: "
            + snapshot.command("cnpg-unstick", "explain", snapshot.cluster.name, "--save", "bundle"),
            *(f"After {patience} it is {f.reason}: {f.message}" for f in diagnose(snapshot).findings[:1]),
        )
    return verdict


def _unknown(verdict: Verdict, message: str, next_step: str, *evidence: str) -> Verdict:
    return replace(
        verdict,
        state=State.UNKNOWN,
        message=message,
        since=None,
        evidence=(*evidence, *verdict.evidence),
        next_step=next_step,
    )
