"""What gets backups going again. A cold snapshot stops an instance, so whatever may start one is only offered."""

from dataclasses import replace

from cnpg_unstick.cnpg.backups import Ledger, is_under_way
from cnpg_unstick.cnpg.pod_parts import BARMAN_SIDECAR
from cnpg_unstick.model.advice import Advice, Command, advise, offer
from cnpg_unstick.model.backups import PLUGIN, SNAPSHOT, Schedule
from cnpg_unstick.model.cluster import BARMAN_CLOUD
from cnpg_unstick.model.commands import IN_GIT_TOO, as_json, change, logs, look, operator_logs
from cnpg_unstick.model.related import Backup
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.step import Action, Step

# In full, because other projects have kinds of these names too.
_BACKUPS, _SCHEDULES = "backups.postgresql.cnpg.io", "scheduledbackups.postgresql.cnpg.io"
_TAKES_ONE = Step(Action.TAKE_BACKUP)
_IF_COLD = "If the snapshot is cold, the instance that it is taken from stops meanwhile."

ARCHIVE_AGAIN = advise("Remove that annotation, and then take a base backup.")


def _settings(ledger: Ledger, method: str) -> str:
    if method != PLUGIN:
        return f"method: {method}"
    name = BARMAN_CLOUD if ledger.setup.store else "that of the backup plugin"
    return f"method: {method} and pluginConfiguration.name: {name}"


def _backup_now(snapshot: Snapshot, ledger: Ledger, method: str) -> tuple[Command, ...]:
    if method == PLUGIN and not ledger.setup.store:
        return ()
    plugin = (f"--plugin-name={BARMAN_CLOUD}",) if method == PLUGIN else ()
    return (change(_TAKES_ONE, "cnpg", "backup", snapshot.cluster.name, f"--method={method}", *plugin),)


def begin_backups(snapshot: Snapshot, ledger: Ledger) -> Advice:
    method = ledger.working[0].method if ledger.working else ledger.methods[-1]
    schedule = advise(f"Create a ScheduledBackup for this Cluster, with {_settings(ledger, method)}.")
    if any(map(is_under_way, ledger.backups or ())):
        now = advise("Let the Backup that is under way finish.")
    elif method == SNAPSHOT:
        now = offer(f"{_IF_COLD} If it may, take one now.", *_backup_now(snapshot, ledger, method))
    else:
        now = advise("Take a base backup now.", *_backup_now(snapshot, ledger, method))
    return now if ledger.working else now + schedule


def correct_method(snapshot: Snapshot, ledger: Ledger, schedule: Schedule) -> Advice:
    """The operator repeats no run that has failed."""
    if ledger.methods:
        method = ledger.methods[-1]
        correct = advise(f"Give ScheduledBackup {schedule.name} {_settings(ledger, method)}.")
        return correct + _take_another(snapshot, ledger, method)
    return advise(f"Set this Cluster up for that method, or delete ScheduledBackup {schedule.name}.")


def resume(schedule: Schedule) -> Advice:
    patch = as_json({"spec": {"suspend": False}})
    cold = f" {_IF_COLD}" if schedule.method == SNAPSHOT else ""
    return offer(
        f"If the reason for suspending {schedule.name} is over, resume it. A run that it has missed starts at "
        f"once.{cold} {IN_GIT_TOO}",
        change(_TAKES_ONE, "patch", _SCHEDULES, schedule.name, "--type=merge", "-p", patch),
    )


def _take_another(snapshot: Snapshot, ledger: Ledger, method: str) -> Advice:
    cold = f" {_IF_COLD}" if method == SNAPSHOT else ""
    return offer(
        f"When you have fixed the cause, take another.{cold}", *_backup_now(snapshot, ledger, method)
    )


def look_into(snapshot: Snapshot, ledger: Ledger, schedule: Schedule) -> Advice:
    """After many refusals, the operator waits for up to 17 minutes before it tries again."""
    refusals = replace(operator_logs(snapshot.operator), grep=f"Error while creating backup.*{schedule.name}")
    return (
        advise(f"See what the operator says of {schedule.name}.", look("describe", _SCHEDULES, schedule.name))
        + advise("If it cannot create the Backup, as under a quota, only its log says why.", refusals)
        + _take_another(snapshot, ledger, schedule.method)
    )


def _where_it_says_why(snapshot: Snapshot, backup: Backup) -> Command:
    if backup.is_snapshot or not (backup.pod and snapshot.instance(backup.pod)):
        return look("describe", _BACKUPS, backup.name)
    is_barmans = backup.method == PLUGIN and snapshot.cluster.backup.store
    return logs(backup.pod, BARMAN_SIDECAR) if is_barmans else look("logs", backup.pod, "--all-containers")


def mend_failure(snapshot: Snapshot, ledger: Ledger, backup: Backup) -> Advice:
    see = advise(f"See why Backup {backup.name} failed.", _where_it_says_why(snapshot, backup))
    return see + _take_another(snapshot, ledger, backup.method)


def unblock(snapshot: Snapshot, ledger: Ledger, backup: Backup) -> Advice:
    see = advise(f"See what Backup {backup.name} waits for.", _where_it_says_why(snapshot, backup))
    if backup.is_snapshot and is_under_way(backup):  # it may hold a fence, which only the Backup itself lifts
        return see
    delete = change(Step(Action.DELETE_BACKUP, backup.name), "delete", _BACKUPS, backup.name)
    has_snapshots = any(s.method == SNAPSHOT for s in ledger.working) or any(
        each.is_snapshot for each in snapshot.unfinished_backups
    )
    if backup.finished and not has_snapshots:
        return advise(
            f"Delete Backup {backup.name}, which holds no data. The next one starts within a minute.", delete
        )
    cold = f" {_IF_COLD}" if has_snapshots else ""
    return see + offer(
        f"If it will never finish, delete it. The next one starts within a minute.{cold}", delete
    )
