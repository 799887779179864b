"""A Cluster with nightly backups by the Barman Cloud plugin, and edits of it."""

from datetime import timedelta

from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.model.units import format_time
from tests.cases import Case

HOUR, DAY = 3600, 24 * 3600


def nightly():
    """A month old. The time is 07:59, and the last backup was taken at 02:00."""
    case = Case("backups-working", stall_after="5m")
    born(case, 30 * DAY)
    schedule(case)["metadata"]["creationTimestamp"] = case.ago(30 * DAY)
    schedule(case)["spec"]["schedule"] = "0 0 2 * * *"
    case.objects[Subject.BACKUPS] = []
    last_ran(case, days=0)
    last_succeeded(case, days=0)
    return case


def at_two(case, days, minutes=0):
    return format_time(case.now.replace(hour=2, minute=minutes, second=0) - timedelta(days=days))


def born(case, ago):
    case.cluster["metadata"]["creationTimestamp"] = case.status["currentPrimaryTimestamp"] = case.ago(ago)
    ran_initdb(case, ago)


def ran_initdb(case, ago):
    case.status["systemID"] = str(int(case.now.timestamp() - ago) << 32 | 20)


def schedule(case):
    return case.objects[Subject.SCHEDULES][0]


def window(case):
    return case.objects[Subject.OBJECT_STORES][0]["status"]["serverRecoveryWindow"]["pg"]


def last_ran(case, days):
    schedule(case)["status"] = {
        "lastCheckTime": at_two(case, days),
        "nextScheduleTime": at_two(case, days - 1),
    }


def last_succeeded(case, days):
    window(case).update(
        firstRecoverabilityPoint=at_two(case, 20), lastSuccessfulBackupTime=at_two(case, days, 5)
    )
    add_backup(case, days, "completed", startedAt=at_two(case, days), stoppedAt=at_two(case, days, 5))


def add_backup(case, days, phase, **status):
    labels = {"cnpg.io/scheduled-backup": "often"}
    metadata = {"name": f"often-{days}", "creationTimestamp": at_two(case, days), "labels": labels}
    spec = {"cluster": {"name": "pg"}, "method": schedule(case)["spec"]["method"]}
    case.objects[Subject.BACKUPS].append(
        {"metadata": metadata, "spec": spec, "status": {"phase": phase, **status}}
    )
    if phase == "failed":
        case.status["lastFailedBackup"] = at_two(case, days, 1)


def stopped(case, days):
    case.objects[Subject.BACKUPS] = []
    last_succeeded(case, days)


def overdue(case):
    stopped(case, 3)
    last_ran(case, 3)


def failing(case):
    stopped(case, 1)
    add_backup(case, 0, "failed", error="exit status 4")


def blocked(case, phase="walArchivingFailing"):
    stopped(case, 3)
    add_backup(case, 2, phase)
    last_ran(case, 2)


def suspended(case):
    schedule(case)["spec"]["suspend"] = True


def wrong_method(case):
    del schedule(case)["spec"]["method"]


def never_taken(case):
    window(case).clear()
    case.objects[Subject.BACKUPS] = []


def unscheduled(case):
    case.objects[Subject.SCHEDULES] = []


def forgotten(case):
    born(case, 60 * DAY)
    stopped(case, 40)
    window(case)["firstRecoverabilityPoint"] = at_two(case, 50)
    unscheduled(case)


def upgraded(case):
    """To another major version, after the last backup."""
    ran_initdb(case, 2 * HOUR)


def built_in(case, method, days):
    """In place of the plugin, as far as backups go."""
    case.spec.update(plugins=[], backup={method: {}})
    case.status["firstRecoverabilityPointByMethod"] = {method: at_two(case, 20)}
    case.status["lastSuccessfulBackupByMethod"] = {method: at_two(case, days, 5)}
    case.objects[Subject.BACKUPS] = []
    schedule(case)["spec"]["method"] = method


LAPSES = {
    "BackupOverdue": overdue,
    "BackupsFailing": failing,
    "ScheduleBlocked": blocked,
    "ScheduleSuspended": suspended,
    "BackupMethodMissing": wrong_method,
    "NoBaseBackup": never_taken,
    "ArchivingSkipped": lambda case: case.annotate({"cnpg.io/skipWalArchiving": "enabled"}),
}


def edited(*edits):
    case = nightly()
    for edit in edits:
        edit(case)
    return case


def risks_of(case):
    return [risk.reason for risk in case.verdict().risks]
