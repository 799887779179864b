"""Finds the line of a log, or the Event, that shows a cause."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from cnpg_unstick.model.log import A_NEW_SPELL, InstanceLine, LogLine, Sign
from cnpg_unstick.model.related import Event
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.verdict import Confidence

CANNOT_EXTRACT = "Cannot extract Pod status"

_LONGEST_BACKOFF = timedelta(minutes=6)  # of a crash loop
_SAME_MOMENT = timedelta(seconds=10)


@dataclass(frozen=True, slots=True)
class Log:
    """Of one instance or Job, oldest line first."""

    source: str
    lines: tuple[InstanceLine, ...]
    why_unseen: str

    def __bool__(self) -> bool:
        return bool(self.lines)

    def after(self, *signs: Sign) -> "Log":
        """What it has said since the last of these."""
        start = max((n + 1 for n, line in enumerate(self.lines) if line.sign in signs), default=0)
        return Log(self.source, self.lines[start:], self.why_unseen)

    def all(self, *signs: Sign) -> list[InstanceLine]:
        return [line for line in self.lines if line.sign in signs]

    def last(self, *signs: Sign) -> InstanceLine | None:
        return next(reversed(self.all(*signs)), None)

    @property
    def faults(self) -> list[InstanceLine]:
        return [line for line in self.lines if line.sign.is_fault]

    @property
    def cause(self) -> InstanceLine | None:
        """Of the last burst of errors the first, since the others only report it again."""
        faults = [line for line in self.faults if line.sign is not Sign.EXITED] or self.faults
        return next((line for line in faults if faults[-1].at - line.at < _SAME_MOMENT), None)

    def began(self, now: datetime, *signs: Sign) -> datetime | None:
        """When the present spell of those lines set in. Unknown if it fills the tail, or is over."""
        began = now
        for line in reversed(self.all(*signs)):
            if began - line.at > A_NEW_SPELL:
                break
            began = min(began, line.first_at)
        start = min((line.first_at for line in self.all(Sign.EXTENT)), default=now)
        return began if start + _SAME_MOMENT < began < now else None

    def ongoing(self, now: datetime, *signs: Sign) -> InstanceLine | None:
        """The last of those faults, unless it has stopped coming. Each attempt starts well, and fails at once."""
        fault = self.last(*signs)
        if fault is None or now - fault.at > _LONGEST_BACKOFF:
            return None
        got_on = self.after(*signs).all(Sign.STREAMING, Sign.REPLAYING)
        return None if got_on and now - got_on[0].at > _SAME_MOMENT else fault

    def quote(self, line: InstanceLine | None) -> tuple[str, ...]:
        """The line, or failing that, whether the log could have one."""
        if line:
            return (f"The log of {self.source} says: {line.text}{self._which_file(line)}",)
        return () if self.lines else (f"The log of {self.source} would say more. {self.why_unseen}",)

    def _which_file(self, line: InstanceLine) -> str:
        """An error in pg_hba.conf or pg_ident.conf leaves it to a later line to name the file."""
        last = self.last(Sign.BAD_HBA) if line.sign is Sign.BAD_HBA else None
        return f"; {last.text}" if last and ".conf" in last.text and ".conf" not in line.text else ""


def log_of(snapshot: Snapshot, source: str) -> Log:
    """An earlier pod of the same name may have left a file behind."""
    pod = snapshot.instance(source)
    born = pod.created_at if pod else None
    lines = (line for line in snapshot.instance_logs or () if line.source == source)
    is_read = snapshot.instance_logs is not None
    why = "It could not be read." if is_read else snapshot.why_unknown(Subject.INSTANCE_LOGS)
    return Log(source, tuple(line for line in lines if born is None or line.at >= born), why)


def archivers_error(snapshot: Snapshot, pod: str) -> InstanceLine | None:
    """The object store's own words, unless a file has been archived since."""
    return log_of(snapshot, pod).after(Sign.ARCHIVED).last(Sign.ARCHIVERS_ERROR)


def quote_archiver(snapshot: Snapshot, pod: str) -> tuple[str, ...]:
    return log_of(snapshot, pod).quote(archivers_error(snapshot, pod))


def operator_says(snapshot: Snapshot, *words: str) -> LogLine | None:
    """Its latest line about this Cluster that has any of those words, unless that is from earlier trouble."""
    for line in reversed(snapshot.operator_log or ()):
        if line.is_current(snapshot.now) and any(each in str(line) for each in words):
            return line
    return None


def certificate_refused(snapshot: Snapshot) -> LogLine | None:
    line = operator_says(snapshot, CANNOT_EXTRACT)
    return line if line and any(word in line.detail for word in ("x509", "tls:")) else None


def quote_operator(snapshot: Snapshot, line: LogLine | None) -> tuple[str, ...]:
    if line:
        return (f"The operator's log says: {line}",)
    if snapshot.operator_log is not None:
        return ()
    return (f"The operator's log would settle it. {snapshot.why_unknown(Subject.OPERATOR_LOG)}",)


def operators_latest_line(snapshot: Snapshot) -> tuple[str, ...]:
    last = next(reversed(snapshot.operator_log or ()), None)
    return (
        (f"The operator's latest log line about this Cluster: {last}",)
        if last
        else quote_operator(snapshot, None)
    )


def quote_phase_reason(snapshot: Snapshot) -> tuple[str, ...]:
    return (f"The phase's reason: {snapshot.cluster.phase_reason}",) if snapshot.cluster.phase_reason else ()


def unbound_pvcs(snapshot: Snapshot, instance: str) -> Iterator[str]:
    """The scheduler says only that a PVC is unbound, and not why."""
    for pvc in snapshot.pvcs_of(instance):
        if pvc.volume is None and (event := last_event(snapshot, pvc.name, "ProvisioningFailed")):
            yield f"PVC {pvc.name} gets no volume from StorageClass {pvc.storage_class}: {event.message}"
        elif pvc.volume is None and pvc.storage_class:
            yield f"PVC {pvc.name} has no volume yet. It asks for StorageClass {pvc.storage_class}."


def last_event(snapshot: Snapshot, about: str, *reasons: str, saying: str = "") -> Event | None:
    events = (e for e in snapshot.events or () if e.about == about and e.reason in reasons)
    return max(
        (e for e in events if saying in e.message), key=lambda e: e.last_at or snapshot.now, default=None
    )


def failure_to_set_up(snapshot: Snapshot, pod: str) -> Event | None:
    """Until its containers are created, a pod's status says nothing of what keeps it."""
    return last_event(snapshot, pod, "FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox")


def quote_event(event: Event | None) -> tuple[str, ...]:
    return (f"An Event of {event.about} says: {event.message}",) if event else ()


def proven_by(evidence: object) -> Confidence:
    return Confidence.PROVEN if evidence else Confidence.LIKELY
