"""Puts the controller together, and takes it down in order."""

import asyncio
import secrets
import signal
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from cnpg_unstick import __version__
from cnpg_unstick.controller.health_poller import HealthPoller
from cnpg_unstick.controller.leader import Elector
from cnpg_unstick.controller.logs import log
from cnpg_unstick.controller.metrics import Gauges, Metrics
from cnpg_unstick.controller.pollers import Pollers
from cnpg_unstick.controller.reconcile import Reconciler
from cnpg_unstick.controller.report import Reporter
from cnpg_unstick.controller.server import serving
from cnpg_unstick.controller.settings import Settings
from cnpg_unstick.controller.watches import Watches
from cnpg_unstick.execution.advance import Repairer
from cnpg_unstick.kube.api import ApiError
from cnpg_unstick.kube.client import Client
from cnpg_unstick.kube.credentials import Credentials
from cnpg_unstick.kube.effects import Effects
from cnpg_unstick.kube.pods import Pods
from cnpg_unstick.model.timings import Timings
from cnpg_unstick.repair.actor import Actor
from cnpg_unstick.sources.access import Reach
from cnpg_unstick.sources.live import Reader


async def _reconcile_once_listed(reconciler: Reconciler, watches: Watches, timings: Timings) -> NoReturn:
    """Until the lists are in, an outage on their last page could not go first. A repair does not wait."""
    give_up_at = time.monotonic() + timings.first_lists_seconds
    while not watches.health.is_watching and time.monotonic() < give_up_at:  # noqa: ASYNC110
        await asyncio.sleep(timings.gather_seconds)
    await reconciler.queue.run()


async def run(settings: Settings) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    credentials = Credentials(settings)
    own_namespace = settings.own_namespace or credentials.namespace
    identity = f"{socket.gethostname()}_{secrets.token_hex(4)}"
    metrics, timings = Metrics(), settings.timings

    async with Client(credentials, timings) as client:
        # A read-only process cannot hold a Lease, and needs none.
        elector = Elector(
            client, Effects(client, read_only=settings.read_only), own_namespace, identity, timings
        )
        leading: Callable[[], bool] = (lambda: True) if settings.read_only else elector.is_leading
        effects = Effects(client, read_only=settings.read_only, leading=leading)
        reach = Reach(
            namespaces=settings.namespaces,
            operator_namespace=settings.operator_namespace,
            own_namespace=own_namespace,
            instance_logs=settings.instance_logs,
        )
        reader = Reader(client, Pods(client, settings.status_via), reach, timings)
        actor = Actor(
            identity=None if settings.read_only else identity,
            max_repairs=settings.max_repairs,
            step_timeout=settings.step_timeout,
            lacks_right_to=settings.repairs_turned_off,
        )
        writes = not settings.read_only
        reporter = Reporter(
            effects=effects, writes_events=writes, writes_conditions=writes and settings.conditions
        )
        repairer = Repairer(reader=reader, effects=effects, actor=actor, stopping=stop.is_set)
        reconciler = Reconciler(repairer, reporter, metrics, leading, own_namespace)
        client.on_request, client.on_answer = reconciler.queue.count_request, metrics.count_request
        polled = (*settings.namespaces, own_namespace) if settings.namespaces else ()
        pollers = Pollers(reconciler, reader, polled, settings.max_repairs)
        health_poller = HealthPoller(reconciler, reader)
        watches = Watches(client, settings.namespaces, reconciler.cache, reconciler.see_namespace)
        metrics.registry.register(
            Gauges(
                clusters=reconciler.summaries,
                leading=leading,
                watch_ages=watches.health.ages,
                operators_up=lambda: pollers.operators_up,
                recovery_windows=health_poller.recovery_windows,
                queue_depth=lambda: len(reconciler.queue),
            )
        )

        watches.start()
        async with (
            serving(
                settings.listen,
                metrics.registry,
                alive=lambda: watches.is_alive,
                ready=lambda: watches.health.is_watching,
            ) as port,
            asyncio.TaskGroup() as group,
        ):
            log.info(
                "started",
                version=__version__,
                identity=identity,
                port=port,
                read_only=settings.read_only,
                context=credentials.context,
                server=credentials.server,
            )
            loops = [
                _reconcile_once_listed(reconciler, watches, timings),
                pollers.watch_related(),
                pollers.hand_out_slots(),
                pollers.resync(),
                health_poller.run(),
            ]
            if writes:
                loops.append(elector.run(reconciler.start_afresh))
            tasks: list[asyncio.Task[Any]] = [group.create_task(loop) for loop in loops]
            await stop.wait()

            log.info("stopping")
            await reconciler.queue.drain(timings.write_seconds)
            await reconciler.let_go()
            for task in tasks:
                task.cancel()
        with suppress(ApiError, TimeoutError):  # the Lease then expires by itself
            await asyncio.wait_for(elector.resign(), timings.write_seconds)
