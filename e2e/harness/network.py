"""Cuts one pod off from the primary, by a route in that pod. It needs no NetworkPolicy and no access to a node."""

from e2e.harness.database import Database
from e2e.harness.settings import Settings
from e2e.harness.waiting import eventually

AS_ROOT = {"runAsUser": 0, "runAsNonRoot": False, "capabilities": {"add": ["NET_ADMIN"]}}


class Cut:
    def __init__(self, database: Database, pod: str) -> None:
        self.database, self.pod = database, pod
        self._uid = database.pods()[pod].metadata["uid"]
        self._route("add")
        streams = f"SELECT FROM pg_stat_replication WHERE application_name = '{pod}'"
        eventually(f"{pod} to stop streaming", lambda: database.sql(f"SELECT EXISTS ({streams})") == ["f"])

    def mend(self) -> None:
        pod = self.database.pods().get(self.pod)
        if pod and pod.metadata["uid"] == self._uid:  # the route dies with the pod
            self._route("del")

    def _route(self, verb: str) -> None:
        database = self.database
        address = database.kubectl("get", "service", f"{database.name}-rw", "-o=jsonpath={.spec.clusterIP}")
        route(database, self.pod, verb, "prohibit", address)


def route(database: Database, name: str, *words: str) -> None:
    """Runs `ip route` in that pod."""
    pod = database.pods()[name]
    earlier = pod.obj["spec"].get("ephemeralContainers", [])
    container = {
        "name": f"route-{len(earlier)}",
        "image": Settings.from_environment().busybox_image,
        "command": ["ip", "route", *words],
        "securityContext": AS_ROOT,
    }
    pod.patch({"spec": {"ephemeralContainers": [*earlier, container]}}, subresource="ephemeralcontainers")

    def ended() -> dict[str, object] | None:
        pod.reload()
        states = {
            each["name"]: each["state"] for each in pod.obj["status"].get("ephemeralContainerStatuses", [])
        }
        return states.get(container["name"], {}).get("terminated")

    assert eventually(f"the route of {name} to change", ended)["exitCode"] == 0
