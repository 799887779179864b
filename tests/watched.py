"""What the controller knows of a Case without reading it."""

import asyncio
import time

from cnpg_unstick.controller.cache import Cache
from cnpg_unstick.kube.api import ApiError
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.sources.health_poll import poll_instances
from cnpg_unstick.sources.list_poll import ListPoll
from cnpg_unstick.sources.summary import summarize_cluster, summarize_pod
from tests.cases import Case
from tests.edits import both

LISTS = {
    "scheduledbackups": Subject.SCHEDULES,
    "poolers": Subject.POOLERS,
    "pods": Subject.PODS,
    "persistentvolumeclaims": Subject.PVCS,
    "objectstores": Subject.OBJECT_STORES,
    "nodes": Subject.NODES,
}


class Watched:
    """A Case as the watches, the lists and the pods would show it."""

    def __init__(self, recording, *edits):
        self.case = case = Case(recording)
        both(*edits)(case)
        self.key, self.asked, self.noticed = case.bundle().cluster.key, [], []
        self.cache = Cache(self.noticed.append)
        listed_at = time.monotonic()
        self.cache.see_cluster(self.key, summarize_cluster(case.cluster))
        for pod in case.bundle().pods:
            self.cache.see_pod(self.key, pod.name, summarize_pod(case.pod(pod.name)))
        self.finish_listing = lambda: self.cache.drop_unlisted("pods", None, listed_at)

    async def get(self, path, query=None):
        subject = LISTS[path.rpartition("/")[2]]
        if self.case.gaps.get(subject) == "forbidden":
            raise ApiError(403, "forbidden")
        return {"items": self.case.objects.get(subject, [])}

    async def status(self, namespace, pod):
        self.asked.append(pod.name)
        return self.case.answers[pod.name]

    def lists(self):
        self.finish_listing()
        return asyncio.run(ListPoll(self).of(self.cache.members(), ()))

    def now(self):
        return self.case.now

    def ask(self, earlier=None):
        self.finish_listing()
        return asyncio.run(poll_instances(self, self.cache.member(self.key), self.case.now, earlier))

    def noticed_by(self):
        self.finish_listing()
        if self.cache.needs_reconcile(self.key):
            return "watch"
        return "lists" if self.lists().suspects else "primary" if self.ask().is_suspect else None
