"""The reconciler and its reporter, driven by hand against a RecordedServer."""

import asyncio
from datetime import timedelta

from cnpg_unstick.controller.metrics import Metrics
from cnpg_unstick.controller.reconcile import Memory, Reconciler
from cnpg_unstick.controller.report import Reporter
from cnpg_unstick.execution.advance import Repairer
from cnpg_unstick.kube import pods
from cnpg_unstick.kube.client import Client
from cnpg_unstick.kube.credentials import Credentials
from cnpg_unstick.kube.effects import Effects
from cnpg_unstick.model.login import Login
from cnpg_unstick.model.route import Route
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.model.timings import TIMINGS
from cnpg_unstick.model.units import format_time
from cnpg_unstick.sources.access import Reach
from cnpg_unstick.sources.live import Reader
from cnpg_unstick.sources.summary import STALLED, summarize_cluster, summarize_pod
from tests.cases import CONTROLLER


class Controller:
    def __init__(self, server, *, conditions=True):
        self.server, self._conditions = server, conditions
        self.key, self.requeues = f"{server.namespace}/{server.name}", []
        self._client = client = Client(Credentials(Login(kubeconfig=str(server.kubeconfig))), TIMINGS)
        client.now = lambda: server.case.now
        self.reader = Reader(client, pods.Pods(client, Route.PROXY), Reach(own_namespace="own"), TIMINGS)
        self.restart()

    def restart(self):
        effects = Effects(self._client)
        repairer = Repairer(reader=self.reader, effects=effects, actor=CONTROLLER)
        reporter = Reporter(effects=effects, writes_events=True, writes_conditions=self._conditions)
        self.reconciler = Reconciler(repairer, reporter, Metrics(), lambda: True, "own")
        self.reconciler.queue.add = lambda _, delay=0, urgent=False: self.requeues.append(delay)
        case, cache = self.server.case, self.reconciler.cache
        cache.see_cluster(self.key, summarize_cluster(case.cluster))
        cache.drop_unlisted("pods", None, 0)
        for pod in case.bundle().pods:
            cache.see_pod(self.key, pod.name, summarize_pod(case.pod(pod.name)))

    def run(self, work):
        async def connected():
            async with self._client:
                await work

        self.requeues.clear()
        self.reader.forget_operator()
        asyncio.run(connected())

    def look(self, times=1):
        """Returns all that it said meanwhile."""
        case, said = self.server.case, set()
        for _ in range(times):
            case.now += timedelta(seconds=20)
            case.find(Subject.OPERATOR, "db9c8771.cnpg.io")["spec"]["renewTime"] = format_time(case.now)
            self.run(self.reconciler._pass(self.key))
            said.add(self.says)
        return said

    @property
    def says(self):
        memory = self.reconciler._memories.get(self.key, Memory())
        condition = {**memory.reported.conditions, **self.server.case.bundle().cluster.conditions}.get(
            STALLED
        )
        metrics = dict(self.reconciler.summaries())[self.key]
        return condition and (condition.status, condition.reason), metrics.state, metrics.reason
