"""Clusters with a working archive: their backups, and the restores that show what those are worth."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from typing import Self
from uuid import uuid4

import pykube
from pykube.query import Query

from e2e.harness import s3
from e2e.harness.database import NAMESPACE_LABEL, Database
from e2e.harness.fleet import Fleet
from e2e.harness.kube import Kube, Object
from e2e.harness.settings import Settings
from e2e.harness.shapes import CLUSTER_NAME, NO_UPGRADE, OBJECT_STORE, Shape
from e2e.harness.waiting import eventually
from e2e.harness.writer import Writer

PLUGIN = "barman-cloud.cloudnative-pg.io"
BY_PLUGIN = {"method": "plugin", "pluginConfiguration": {"name": PLUGIN}}
ARCHIVER = {"name": PLUGIN, "isWALArchiver": True, "parameters": {"barmanObjectName": OBJECT_STORE}}
SCHEDULE = "regular"
SOURCE = "source"

_BUSY = {"requests": {"cpu": "120m"}}  # each WAL file starts a Python program


class Backup(pykube.objects.NamespacedAPIObject):
    version = "postgresql.cnpg.io/v1"
    endpoint = "backups"
    kind = "Backup"


def install(fleet: Fleet) -> s3.S3:
    """All that a Cluster with an archive needs."""
    fleet.clear()
    fleet.operator.install(NO_UPGRADE.new)
    fleet.plugin.install()
    fleet.controller.deploy()
    server = s3.S3(fleet.kube, Settings.from_environment())
    server.install()
    return server


class Archive:
    """A folder on the S3 server that no earlier run has used."""

    def __init__(self) -> None:
        keys = {"accessKeyId": "accessKey", "secretAccessKey": "secretKey"}
        self.configuration = {
            "destinationPath": f"s3://e2e/{uuid4()}/",
            "endpointURL": s3.ENDPOINT,
            "s3Credentials": {field: {"name": s3.NAME, "key": key} for field, key in keys.items()},
            "wal": {"compression": "gzip"},
        }

    def objects(self) -> list[Object]:
        return [
            {
                "apiVersion": "v1",
                "kind": "Secret",
                "metadata": {"name": s3.NAME},
                "stringData": s3.CREDENTIALS,
            },
            {
                "apiVersion": "barmancloud.cnpg.io/v1",
                "kind": "ObjectStore",
                "metadata": {"name": OBJECT_STORE},
                "spec": {
                    "configuration": self.configuration,
                    # With none, it starves beside a starting PostgreSQL, which waits for it.
                    "instanceSidecarConfiguration": {"resources": _BUSY},
                },
            },
        ]


class Archived(Database):
    """It writes to an archive, or was made from one."""

    def __init__(self, kube: Kube, shape: Shape, image: str, archive: Archive) -> None:
        super().__init__(kube, shape, image)
        self.archive = archive

    @classmethod
    def writing(cls, fleet: Fleet, shape: Shape, *, in_tree: bool = False) -> Self:
        archive = Archive()
        # A restore is promised what is older than this.
        spec: Object = {"postgresql": {"parameters": {"archive_timeout": "1min"}}, "resources": _BUSY}
        if in_tree:
            spec["backup"] = {"barmanObjectStore": archive.configuration}
        else:
            spec["plugins"] = [ARCHIVER]
        image = (Settings.from_environment().in_tree_image if in_tree else "") or fleet.postgres_image
        return cls(Kube(fleet.kube.kubeconfig), replace(shape, spec=spec | shape.spec), image, archive)

    def copy(self, name: str, **spec: object) -> Self:
        """To be restored from all that the archive holds."""
        plugin = {
            "name": PLUGIN,
            "parameters": {"barmanObjectName": OBJECT_STORE, "serverName": CLUSTER_NAME},
        }
        restoring = {
            "instances": 1,
            "resources": _BUSY,
            "bootstrap": {"recovery": {"source": SOURCE}},
            "externalClusters": [{"name": SOURCE, "plugin": plugin}],
        }
        shape = Shape(f"{self.shape.name}-{name}", restoring | spec)
        return type(self)(self.kube, shape, self.image, self.archive)

    def create(self) -> None:
        metadata = {"name": self.namespace, "labels": {NAMESPACE_LABEL: "true"}}
        self.kube.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        self.apply(*self.archive.objects(), self.shape.manifest(self.namespace, self.image))

    def remove(self) -> None:
        self.kube.kubectl("delete", "namespace", self.namespace, "--wait=false", "--ignore-not-found")
        self.kubectl("delete", "pods", "--all", "--grace-period=1", "--wait=false")

    @contextmanager
    def running(self) -> Iterator[Self]:
        try:
            self.create()
            eventually(f"{self.namespace} to be healthy", self.is_healthy, timeout=600, interval=2)
            yield self
        finally:
            self.remove()

    def apply(self, *objects: Object) -> None:
        self.kube.apply(*({**o, "metadata": o["metadata"] | {"namespace": self.namespace}} for o in objects))

    def start_writer(self) -> Writer:
        return Writer(self, interval=0.5, cpu="10m").start()

    def schedule(self, cron: str, **spec: object) -> None:
        self._declare("ScheduledBackup", SCHEDULE, schedule=cron, **spec)

    def back_up(self, name: str) -> None:
        self._declare("Backup", name, **BY_PLUGIN)

    def _declare(self, kind: str, name: str, **spec: object) -> None:
        spec["cluster"] = {"name": self.name}
        self.apply({"apiVersion": Backup.version, "kind": kind, "metadata": {"name": name}, "spec": spec})

    def backups(self, phase: str) -> list[str]:
        backups = Query(self.kube.api, Backup, self.namespace)
        return [each.name for each in backups if each.obj.get("status", {}).get("phase") == phase]

    def await_backups(self, phase: str, count: int = 1) -> None:
        eventually(f"{count} Backups to be {phase}", lambda: len(self.backups(phase)) >= count, interval=2)

    def write_wal(self, files: int) -> None:
        one_file = "PERFORM pg_logical_emit_message(true, 'e2e', ''), pg_switch_wal()"
        self.sql(f"DO $$ BEGIN FOR n IN 1..{files} LOOP {one_file}; END LOOP; END $$")

    def rows(self) -> set[int]:
        return set(map(int, self.sql("SELECT id FROM writes")))


def result_of(check: str, verdict: Object) -> str:
    return next(each["result"] for each in verdict["checks"] if each["name"] == check)


def risks_in(verdict: Object) -> set[str]:
    return {each["reason"] for each in verdict["findings"] if each["kind"] == "risk"}


def promised_time(verdict: Object) -> datetime | None:
    """Up to which a restore is said to bring every row back."""
    stated = result_of("restorable", verdict) == "pass" and verdict["recoveryWindow"]["restorableTo"]
    return datetime.fromisoformat(stated) if stated else None
