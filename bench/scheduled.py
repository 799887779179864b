"""A healthy fleet in which each Cluster has a nightly schedule and a month of Backups: the cost at rest."""

from datetime import UTC, datetime, timedelta
from functools import partial

from bench.controller import controller
from bench.fleet import HEALTHY, PER_NAMESPACE, empty_fleet
from bench.front import front_of
from bench.measure import Options, tell
from cnpg_unstick.model.units import format_time
from cnpg_unstick.sandbox.model.documents import Json

_BACKUPS_EACH = 30


def _backed_up(last: datetime, cluster: Json, _: list[Json]) -> None:
    cluster["spec"]["backup"] = {"barmanObjectStore": {"destinationPath": "s3://backups/"}}
    first = last - timedelta(days=_BACKUPS_EACH - 1)
    cluster["status"] |= {
        "firstRecoverabilityPointByMethod": {"barmanObjectStore": format_time(first)},
        "lastSuccessfulBackupByMethod": {"barmanObjectStore": format_time(last)},
    }


async def scheduled(options: Options) -> None:
    ran_at = datetime.now(UTC).replace(second=0) - timedelta(hours=6)
    async with empty_fleet(options) as fleet, front_of(fleet) as front:
        fleet.in_full, front.schedules_ran_at, front.backups = True, ran_at, _BACKUPS_EACH * PER_NAMESPACE
        await fleet.add_node()
        await fleet.add(options.clusters, HEALTHY, edit=partial(_backed_up, ran_at + timedelta(minutes=5)))
        async with controller(fleet) as ours:
            sound = {
                'state="Healthy"': fleet.size,
                "cluster_instances": 3 * fleet.size,
                "cnpg_unstick_finding": 0,
            }
            await ours.await_totals(sound, 2)
            await ours.await_series("last_backup_timestamp_seconds", fleet.size)
            await ours.measure_at_rest(
                f"{fleet.size} with a schedule and {_BACKUPS_EACH} Backups each", options.rest
            )
            await ours.await_totals(sound, 2)
            tell("  lists of Backups", str(front.lists["backups"]))
            tell("  memory", ours.memory)
