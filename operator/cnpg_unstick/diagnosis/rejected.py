"""ConfigurationRejected: PostgreSQL refused a reload. It runs on, and only its log says so."""

from cnpg_unstick.diagnosis.evidence import log_of
from cnpg_unstick.diagnosis.reported import reported_stall
from cnpg_unstick.model.finding import AtOnce, Finding
from cnpg_unstick.model.log import InstanceLine, Sign
from cnpg_unstick.model.snapshot import CLUSTERS, Snapshot, Subject
from cnpg_unstick.model.verdict import Confidence, Reason

_FIELDS = {
    Sign.BAD_PARAMETER: "spec.postgresql.parameters",
    Sign.BAD_HBA: "spec.postgresql.pg_hba or pg_ident",
}


def rejected_line(snapshot: Snapshot) -> InstanceLine | None:
    log = log_of(snapshot, snapshot.cluster.current_primary).after(Sign.RELOADING, Sign.STARTING)
    return next(iter(log.all(*_FIELDS)), None)


def why_not_ruled_out(snapshot: Snapshot) -> str | None:
    log, edited_at = log_of(snapshot, snapshot.cluster.current_primary), snapshot.cluster.spec_changed_at
    if not log:
        return "was not seen"
    begins_at = min(line.first_at for line in log.lines)
    is_cut = edited_at and begins_at > edited_at and not log.last(Sign.RELOADING, Sign.STARTING)
    return "was not seen as far back as the last edit of the spec" if is_cut else None


def also_needs(snapshot: Snapshot) -> list[Subject]:
    """Nothing else would show that it is over."""
    return [Subject.INSTANCE_LOGS] if reported_stall(snapshot, Reason.CONFIGURATION_REJECTED) else []


def find(snapshot: Snapshot) -> Finding | None:
    primary = snapshot.primary
    if primary is None or not primary.ready:
        return None
    log, line = log_of(snapshot, primary.name), rejected_line(snapshot)
    if line:
        evidence, began = log.quote(line), line.at
    else:
        reported = reported_stall(snapshot, Reason.CONFIGURATION_REJECTED)
        # On a busy primary the line soon leaves the tail. Only a reload or a start can have ended it.
        has_restarted = reported and primary.running_since and primary.running_since > reported
        edited_at = snapshot.cluster.spec_changed_at
        may_be_corrected = not log and reported and edited_at and edited_at > reported
        if not reported or has_restarted or may_be_corrected or log.last(Sign.RELOADING, Sign.STARTING):
            return None
        evidence, began = ("Its log said so, and no reload has been seen since.",), reported
    return Finding(
        reason=Reason.CONFIGURATION_REJECTED,
        confidence=Confidence.PROVEN if line else Confidence.LIKELY,
        onset=AtOnce(began),
        message="PostgreSQL has rejected its new configuration. It runs on with the old one, but no instance would "
        "start again.",
        evidence=evidence,
        next_step=f"Restart nothing. Correct that in {_FIELDS[line.sign] if line else 'spec.postgresql'}, and it is "
        "reloaded: "
        + snapshot.command(
            "kubectl", "get", CLUSTERS, snapshot.cluster.name, "-o", "jsonpath={.spec.postgresql}"
        ),
    )
