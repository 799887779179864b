"""A ScheduledBackup's `schedule`. Its first field is the second, and only the day of the week may be left out."""

from datetime import datetime, timedelta

from cnpg_unstick.model.units import parse_duration

_NAMED = {
    "@yearly": "0 0 0 1 1 *",
    "@annually": "0 0 0 1 1 *",
    "@monthly": "0 0 0 1 * *",
    "@weekly": "0 0 0 * * 0",
    "@daily": "0 0 0 * * *",
    "@midnight": "0 0 0 * * *",
    "@hourly": "0 0 * * * *",
}


def next_run(schedule: str, after: datetime) -> datetime | None:
    """In UTC, as the operator runs by default. None if it never comes, or cannot be read."""
    from cronsim import CronSim, CronSimError  # few Clusters get this far

    fields = _NAMED.get(schedule, schedule).replace("?", "*").split()
    try:
        if schedule.startswith("@every "):
            return after + max(parse_duration(schedule.removeprefix("@every ")), timedelta(seconds=1))
        return next(CronSim(" ".join([*fields, "*"] if len(fields) == 5 else fields), after), None)
    except (CronSimError, ValueError, OverflowError):
        return None
