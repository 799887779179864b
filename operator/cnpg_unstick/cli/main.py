"""The commands. Each imports what it needs when it runs."""

import gc
import os
import sys
from pathlib import Path
from typing import Any, NoReturn

import click

from cnpg_unstick import __version__
from cnpg_unstick.cli import options
from cnpg_unstick.cli.exits import CannotTellError, Exit
from cnpg_unstick.cli.options import Target
from cnpg_unstick.cli.spelling import as_click_spells_it
from cnpg_unstick.cli.streams import output_may_be_lost, reader_may_leave
from cnpg_unstick.model.errors import InputError
from cnpg_unstick.model.route import Route
from cnpg_unstick.model.text import excerpt, printable
from cnpg_unstick.model.timings import TIMINGS, Timings


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, as_click_spells_it(args, self))


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="cnpg-unstick")
def cli() -> None:
    """Says whether a CloudNativePG Cluster is all right, why not, and whether a change will go through.

    Exit status: 1 if anything is stalled or will stall, or a repair was refused or failed; 3 if it could
    not tell; 2 for bad usage or input.
    """


@cli.command()
@options.many_clusters
@options.fail_on
@click.option("-w", "--watch", is_flag=True, help="Go on, and print each Cluster again when it changes.")
def status(output: str, watch: bool, **target: Any) -> Exit:
    """One line for each Cluster, stalled first."""
    from cnpg_unstick.cli.status import status

    return status(Target(**target), output, watch=watch)


@cli.command()
@options.many_clusters
@options.fail_on
@click.option(
    "--save", type=click.Path(path_type=Path), metavar="DIR", help="Also write a redacted bundle for -f."
)
def explain(output: str, save: Path | None, **target: Any) -> Exit:
    """Why a Cluster is stuck, and what to do next."""
    from cnpg_unstick.cli.explain import explain

    return explain(Target(**target), output, save)


@cli.command()
@click.argument("name", type=options.CLUSTER)
@options.one_namespace
@options.stall_after
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
@click.option("--dry-run", is_flag=True, help="Show the plan and the guards, and change nothing.")
@click.option("--no-switchover", is_flag=True, help="Replace standbys only, and stop before the switchover.")
@click.option(
    "--method", type=click.Choice(["evict", "restart"]), help="Default: the annotation, else evict."
)
@click.option("--waive", metavar="GUARDS", multiple=True, help="Guards to skip, separated by commas.")
@click.option(
    "--allow",
    metavar="REPAIRS",
    multiple=True,
    help="outage: delete a dead primary's pod, or a join Job. supervised: the switchover that it waits for. "
    "resize: grow a full PVC to the size in the spec. rebuild: discard a standby whose WAL is gone.",
)
@click.option("--assume-not-paused", is_flag=True, help="Go on if the fleet's pause cannot be read.")
def repair(**given: Any) -> Exit:
    """Repair a stalled Cluster from this terminal."""
    from cnpg_unstick.cli.repair import Request, repair

    target = Target.taken_from(given)
    return repair(target, Request.parse(**given))


@cli.command()
@click.argument("name", type=options.CLUSTER)
@options.one_namespace
def retry(**target: Any) -> Exit:
    """Clear a failed repair, so that another may begin."""
    from cnpg_unstick.cli.retry import retry

    return retry(Target(**target))


@cli.command()
@click.option(
    "--to",
    metavar="VERSION|FILE",
    help="The CloudNativePG version, image or manifest to upgrade to. Default: any rollout.",
)
@click.option(
    "--from", "from_", metavar="VERSION", help="The version that runs now, for manifests without pods."
)
@click.option("--drain", metavar="NODE", multiple=True, help="Ask about a drain of this node. Repeatable.")
@click.option("--drain-selector", metavar="LABELS", help="Ask about a drain of the nodes with these labels.")
@options.many_clusters
def preflight(
    to: str | None,
    from_: str | None,
    drain: tuple[str, ...],
    drain_selector: str | None,
    output: str,
    **target: Any,
) -> Exit:
    """Whether a rollout or a drain would finish, and what clients would see."""
    if drain or drain_selector is not None:
        from cnpg_unstick.cli.drain import NodeChoice, preflight_drain

        if to is not None or from_ is not None:
            raise click.UsageError("Ask about a drain or about an upgrade, not both.")
        return preflight_drain(Target(**target), NodeChoice.parse(drain, drain_selector), output)
    from cnpg_unstick.cli.preflight import preflight

    return preflight(Target(**target), to, from_, output)


@cli.command()
@options.one_namespace
@options.all_namespaces
@options.output()
def doctor(output: str, **target: Any) -> Exit:
    """Check this tool's own rights and reach."""
    from cnpg_unstick.cli.doctor import doctor

    return doctor(Target(**target), output)


@cli.command(context_settings={"auto_envvar_prefix": "CNPG_UNSTICK", "show_default": True})
@click.option(
    "-n",
    "--namespace",
    multiple=True,
    metavar="NAME",
    callback=options.parse_names,
    help="Repeatable. Default: all.",
)
@click.option("-A", "--all-namespaces", is_flag=True, help="Every namespace, whatever -n says.")
@options.connection
@click.option("--own-namespace", type=options.NAME, help="Holds the leader Lease and the fleet's pause.")
@click.option("--max-repairs", type=click.IntRange(min=1), default=3, help="Clusters under repair at once.")
@click.option(
    "--step-timeout",
    type=options.DURATION,
    default="10m",
    help="A step fails after this long without progress, beyond smartShutdownTimeout.",
)
@click.option("--read-only", is_flag=True, help="Write nothing at all; only logs and metrics.")
@click.option("--outage/--no-outage", default=True, help="End the outages of Clusters that opt in to that.")
@click.option(
    "--resize/--no-resize", default=True, help="Grow the full PVCs of Clusters that opt in to that."
)
@click.option(
    "--rebuild/--no-rebuild",
    default=True,
    help="Rebuild standbys whose WAL is gone, in Clusters that opt in to that. It needs --instance-logs.",
)
@click.option("--conditions/--no-conditions", default=True, help="Report in the Clusters' conditions.")
@click.option("--instance-logs", is_flag=True, help="Read the logs of instances that are in trouble.")
@options.route_option(Route.PROXY, "The way to /pg/status.")
@click.option(
    "--listen", type=options.ADDRESS, default="127.0.0.1:8080", help="For /healthz, /readyz and /metrics."
)
@click.option(
    "--log-level",
    type=click.Choice(["debug", "info", "warning", "error"]),
    default="info",
    help="Logs are JSON.",
)
def run(namespace: tuple[str, ...], all_namespaces: bool, log_level: str, **settings: Any) -> Exit:
    """Run the controller.

    Each option can also be set in the environment, such as CNPG_UNSTICK_MAX_REPAIRS.
    """
    from cnpg_unstick.cli.run import run

    namespaces = () if all_namespaces else namespace
    return run(log_level, namespaces=namespaces, timings=options.current_timings(), **settings)


@cli.command()
def demo() -> Exit:
    """Watch two repairs, a lost node and a backup risk, with CloudNativePG simulated."""
    from cnpg_unstick.cli.demo import demo

    return demo()


@cli.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> Exit:
    """Print the completion script for a shell."""
    from click.shell_completion import shell_complete

    return Exit(shell_complete(cli, {}, "cnpg-unstick", "_CNPG_UNSTICK_COMPLETE", f"{shell}_source"))


def main(timings: Timings = TIMINGS) -> NoReturn:
    # Imports and parsed JSON make many objects and few cycles, and at exit there is no point in a search for them.
    gc.set_threshold(20_000)
    status = run_command(sys.argv[1:], timings)
    gc.freeze()
    sys.exit(status)


def run_command(arguments: list[str], timings: Timings = TIMINGS) -> int:
    name = "kubectl unstick" if Path(sys.argv[0]).stem == "kubectl-unstick" else "cnpg-unstick"
    try:
        with reader_may_leave():
            return int(cli.main(arguments, name, standalone_mode=False, obj=timings))
    except click.ClickException as error:
        with output_may_be_lost():
            error.show()
        return Exit.BAD_INPUT
    except InputError as error:
        return _fail(Exit.BAD_INPUT, str(error))
    except CannotTellError as error:
        return _fail(Exit.CANNOT_TELL, str(error))
    except click.Abort:
        return _fail(Exit.CANNOT_TELL, "Interrupted.")
    except Exception as error:
        # Python's own status for a crash is 1, which a script would take for a stall.
        if os.environ.get("CNPG_UNSTICK_TRACEBACK"):
            sys.excepthook(type(error), error, error.__traceback__)
        return _fail(
            Exit.CANNOT_TELL, f"This is a bug: {excerpt(repr(error))}. CNPG_UNSTICK_TRACEBACK=1 shows where."
        )


def _fail(status: Exit, message: str) -> Exit:
    with output_may_be_lost():
        click.echo(f"Error: {printable(message)}", err=True)
    return status
