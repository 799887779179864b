"""`make campaign`: runs the trials that are not yet in the results, until the seeds or the time run out."""

import shutil
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from e2e.campaign import results
from e2e.campaign.plan import Plan, draw, next_to_run, without_restores
from e2e.campaign.results import Result
from e2e.campaign.surroundings import set_a_node_aside
from e2e.campaign.trial import run_trial
from e2e.harness.fleet import Fleet
from e2e.harness.s3 import S3
from e2e.harness.settings import Settings
from e2e.harness.shapes import NO_UPGRADE
from e2e.harness.target import RefusedError, target


@click.command(context_settings={"show_default": True})
@click.option("--seed", default=0, help="The first trial's seed; the others count up from it.")
@click.option("--trials", default=150, type=click.IntRange(min=0))
@click.option("--minutes", default=60.0, help="No trial begins after this long.")
@click.option("--at-once", default=3, type=click.IntRange(min=1), help="Trials side by side.")
@click.option("--operator", default=NO_UPGRADE.new, help="The version of CloudNativePG.")
@click.option("--out", default="campaign", type=click.Path(file_okay=False, path_type=Path))
@click.option("--restores/--no-restores", default=True, help="Off, if the plugin cannot restore under it.")
@click.option("--dry-run", is_flag=True, help="List the trials that are still to run.")
def main(
    seed: int,
    trials: int,
    minutes: float,
    at_once: int,
    operator: str,
    out: Path,
    restores: bool,
    dry_run: bool,
) -> None:
    """Score cnpg-unstick's verdicts and advice on real CloudNativePG. Exits with 1 if any trial has a miss."""
    ends_at = time.monotonic() + minutes * 60
    settings, file = Settings.from_environment(), out / "results.jsonl"
    done = {(each.seed, each.operator, each.postgres) for each in results.read(file)}
    plans = [
        draw(each) if restores else without_restores(draw(each))
        for each in range(seed, seed + trials)
        if (each, operator, settings.postgres_image) not in done
    ]
    if dry_run:
        for plan in plans:
            click.echo(f"{plan.seed}: {plan}")
        return
    if plans:
        try:
            with TemporaryDirectory() as folder, target(settings, Path(folder)) as kube:
                fleet = Fleet(kube, settings)
                _prepare(fleet, settings, operator)
                for result in _run(plans, fleet, out, at_once, ends_at):
                    results.append(file, result)
                    click.echo(result)
                fleet.clear()
        except RefusedError as refusal:
            raise click.UsageError(str(refusal)) from refusal
    so_far = results.read(file)
    click.echo("\n".join(results.score(so_far)))
    raise SystemExit(any(each.misses or each.void for each in so_far))


def _prepare(fleet: Fleet, settings: Settings, operator: str) -> None:
    if not shutil.which("promtool"):
        raise RefusedError("the campaign needs promtool on PATH, to evaluate the alerts")
    fleet.refuse_strangers()
    fleet.clear()
    fleet.operator.install(operator)
    fleet.plugin.install()
    fleet.controller.deploy()
    S3(fleet.kube, settings).install()
    set_a_node_aside(fleet.kube, settings)
    fleet.operator.resume()  # it may just have moved


def _run(plans: Sequence[Plan], fleet: Fleet, out: Path, at_once: int, ends_at: float) -> Iterator[Result]:
    waiting, tag = list(plans), fleet.postgres_image.rpartition(":")[2]
    running: dict[Future[Result], Plan] = {}
    with ThreadPoolExecutor(at_once) as pool:
        while True:
            has_room = len(running) < at_once and time.monotonic() < ends_at
            if has_room and (plan := next_to_run(waiting, running.values())):
                waiting.remove(plan)
                folder = out / f"{plan.seed}-{fleet.operator.version}-{tag}"
                running[pool.submit(run_trial, plan, fleet, folder)] = plan
            elif running:
                for finished in wait(running, return_when=FIRST_COMPLETED).done:
                    del running[finished]
                    yield finished.result()
            else:
                return


if __name__ == "__main__":
    main()
