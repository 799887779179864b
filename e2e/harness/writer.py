"""A client that writes throughout, from a pod and through the read-write Service, as an application does."""

import time
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import Self

import pykube
from pykube.query import Query

from e2e.harness.database import Database
from e2e.harness.kube import Object
from e2e.harness.nodes import on_the_control_plane
from e2e.harness.waiting import eventually

PAUSE = 2.0  # seconds between two acknowledgements, which are normally a quarter of a second apart

# Every write opens a connection, because a smart shutdown refuses new ones while serving the old.
# One more is held open as a pool would hold it, for that is what makes such a shutdown last minutes.
SCRIPT = """
psql() { PGPASSWORD=$(</login/password) command psql "$@"; }
until psql -qc 'CREATE TABLE IF NOT EXISTS writes (id int PRIMARY KEY); TRUNCATE writes'; do sleep 1; done
while sleep 1; do psql -qc 'SELECT pg_sleep(86400)'; done >/dev/null 2>&1 &
for ((id = 1; ; id++)); do
  psql -qc "INSERT INTO writes VALUES ($id)" 2>/dev/null && echo "acknowledged $id $EPOCHREALTIME"
  sleep "$INTERVAL"
done
"""


@dataclass(frozen=True)
class Pause:
    began_at: float
    seconds: float


@dataclass(frozen=True)
class Writes:
    acknowledged: int
    lost: frozenset[int]
    pauses: tuple[Pause, ...]


class Writer:
    name = "writer"

    def __init__(self, database: Database, interval: float = 0.2, cpu: str = "200m") -> None:
        self.database, self.interval, self.cpu = database, interval, cpu

    def start(self) -> Self:
        self.database.kube.apply(self._manifest())
        eventually("the writer to start", lambda: self._pod().ready)
        eventually("the first write", self._acknowledged)
        return self

    def finish(self) -> Writes:
        # A pause has no length until a write ends it.
        so_far = len(self._acknowledged())
        eventually("writes to go on", lambda: len(self._acknowledged()) > so_far)
        acknowledged = self._acknowledged()
        self._pod().delete()
        gaps = (Pause(earlier, later - earlier) for earlier, later in pairwise(acknowledged.values()))
        return Writes(
            acknowledged=len(acknowledged),
            lost=frozenset(acknowledged.keys() - self._stored()),
            pauses=tuple(gap for gap in gaps if gap.seconds > PAUSE),
        )

    def take_up_a_new_password(self) -> None:
        """Any change of a pod makes its kubelet write its Secret anew."""
        self._pod().patch({"metadata": {"annotations": {"touched": str(time.time())}}})

    def latest(self) -> int:
        """The last row that was acknowledged."""
        return max(self._acknowledged())

    def acknowledged_by(self, moment: datetime) -> set[int]:
        return {row for row, at in self._acknowledged().items() if at <= moment.timestamp()}

    def lost(self) -> frozenset[int]:
        return frozenset(self._acknowledged().keys() - self._stored())

    def _stored(self) -> set[int]:
        return set(map(int, self.database.sql("SELECT id FROM writes")))

    def _pod(self) -> pykube.Pod:
        return Query(self.database.kube.api, pykube.Pod, self.database.namespace).get_by_name(self.name)

    def _acknowledged(self) -> dict[int, float]:
        lines = (line.split() for line in self._pod().logs().splitlines() if line.startswith("acknowledged"))
        return {int(row): float(at) for _, row, at in lines}

    def _manifest(self) -> Object:
        connection = {
            "PGHOST": f"{self.database.name}-rw",
            "PGUSER": "app",
            "PGSSLMODE": "disable",
            "PGCONNECT_TIMEOUT": "2",
        }
        container = {
            "name": self.name,
            "image": self.database.image,
            "command": ["bash", "-c", SCRIPT],
            "resources": {
                "requests": {"cpu": self.cpu}
            },  # a starved client would see pauses that are its own
            "volumeMounts": [{"name": "login", "mountPath": "/login"}],
            "env": [
                {"name": "INTERVAL", "value": str(self.interval)},
                *({"name": name, "value": value} for name, value in connection.items()),
            ],
        }
        return {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": self.name, "namespace": self.database.namespace},
            "spec": {
                "containers": [container],
                "volumes": [{"name": "login", "secret": {"secretName": f"{self.database.name}-app"}}],
                "restartPolicy": "Never",
                "terminationGracePeriodSeconds": 0,
                **on_the_control_plane(self.database.kube),  # so that its log outlives any worker
            },
        }
