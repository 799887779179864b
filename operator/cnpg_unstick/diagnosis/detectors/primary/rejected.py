"""ConfigurationRejected: PostgreSQL refused a reload. It runs on, and only its log says so."""

from collections.abc import Iterator

from cnpg_unstick.cnpg.parameters import ill_formed
from cnpg_unstick.diagnosis.detector import detector
from cnpg_unstick.diagnosis.evidence import log_of, proven_by
from cnpg_unstick.diagnosis.reported import log_while_reported, reported_since
from cnpg_unstick.model.advice import advise
from cnpg_unstick.model.commands import CLUSTERS, look
from cnpg_unstick.model.finding import AtOnce, Finding
from cnpg_unstick.model.log import OF_THE_ARCHIVE, InstanceLine, Sign
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.verdict import Reason

FIELDS = {
    Sign.BAD_PARAMETER: "spec.postgresql.parameters",
    Sign.BAD_HBA: "spec.postgresql.pg_hba or pg_ident",
}


def rejected_line(snapshot: Snapshot) -> InstanceLine | None:
    log = log_of(snapshot, snapshot.cluster.current_primary).after(Sign.RELOADING, Sign.STARTING)
    return next(iter(log.all(*FIELDS)), None)


def why_not_ruled_out(snapshot: Snapshot) -> str | None:
    """Completes "the primary's log …"."""
    log, edited_at = log_of(snapshot, snapshot.cluster.current_primary), snapshot.cluster.spec_changed_at
    if not log:
        return "was not seen"
    begins_at = min(
        (line.first_at for line in log.lines if line.sign not in OF_THE_ARCHIVE), default=snapshot.now
    )
    is_cut = edited_at and begins_at > edited_at and not log.last(Sign.RELOADING, Sign.STARTING)
    return "was not seen as far back as the last edit of the spec" if is_cut else None


def suspicion(snapshot: Snapshot) -> str | None:
    """A value that PostgreSQL would hardly take, where no log shows what it made of it."""
    names = ill_formed(snapshot.cluster.postgres.parameters)
    if not names or log_of(snapshot, snapshot.cluster.current_primary).last(Sign.RELOADING, Sign.STARTING):
        return None
    return (
        f"The value of {listed(names)} in spec.postgresql.parameters does not look valid. If PostgreSQL has rejected "
        "it, no instance would start again. Only the primary's log shows that."
    )


@detector(also_reads=log_while_reported(Reason.CONFIGURATION_REJECTED), when_quiet=True)
def reload_rejected(snapshot: Snapshot) -> Iterator[Finding]:
    primary = snapshot.primary
    if primary is None or not primary.ready:
        return
    log, line = log_of(snapshot, primary.name), rejected_line(snapshot)
    if line:
        evidence, began = log.quote(line), line.at
    else:
        reported = reported_since(snapshot, Reason.CONFIGURATION_REJECTED)
        # On a busy primary the line soon leaves the tail. Only a reload or a start can have ended it.
        has_restarted = reported and primary.running_since and primary.running_since > reported
        edited_at = snapshot.cluster.spec_changed_at
        may_be_corrected = not log and reported and edited_at and edited_at > reported
        if not reported or has_restarted or may_be_corrected or log.last(Sign.RELOADING, Sign.STARTING):
            return
        evidence, began = ("Its log said so, and no reload has been seen since.",), reported
    what = f"{line.subject or 'the line'} in {FIELDS[line.sign]}" if line else "spec.postgresql"
    yield Finding(
        reason=Reason.CONFIGURATION_REJECTED,
        subject=snapshot.ref,
        confidence=proven_by(line),
        onset=AtOnce(began),
        message="PostgreSQL has rejected its new configuration. It runs on with the old one, but no instance would "
        "start again.",
        evidence=evidence,
        advice=advise(
            f"Restart nothing. Correct {what}, and PostgreSQL reloads it.",
            look("get", CLUSTERS, snapshot.cluster.name, "-o", "jsonpath={.spec.postgresql}"),
        ),
    )
