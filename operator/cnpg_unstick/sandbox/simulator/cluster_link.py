"""Keeps a Cluster object and its model alike, while both sides change them."""

from cnpg_unstick.sandbox.model import Cluster
from cnpg_unstick.sandbox.model.documents import Json, difference
from cnpg_unstick.sandbox.simulator.client import Client, object_path
from cnpg_unstick.sandbox.simulator.mirror import Mirror


def _annotations(document: Json) -> Json:
    return dict(document["metadata"].get("annotations", {}))


class ClusterLink:
    """Every write carries a resourceVersion, so whatever else differs afterwards is another's doing."""

    def __init__(self, client: Client, mirror: Mirror, cluster: Cluster) -> None:
        self._client, self._mirror, self._cluster = client, mirror, cluster
        self._unconfirmed_status: Json = {}  # sent, and the answer never came
        self._published: dict[str, Json] = {}

    async def create(self, rendered: Json) -> None:
        self._path = object_path(rendered)
        stored = await self._client.create(rendered)
        self._cluster.uid = stored["metadata"]["uid"]
        self._seen = {**rendered, "status": {}}
        self._absorb(stored)  # the defaults of a real CRD

    async def catch_up(self) -> None:
        await self._mirror.reach(self._seen)

    def take_in(self) -> bool:
        """Pass what others have written on to the model. False if they deleted the Cluster."""
        live = self._mirror.objects.get((self._cluster.namespace, self._cluster.name))
        if live is None or live["metadata"]["uid"] != self._cluster.uid:
            return False
        if live["metadata"]["resourceVersion"] != self._seen["metadata"]["resourceVersion"]:
            self._absorb(live)
        return True

    async def publish(self, rendered: Json) -> None:
        spec = difference(self._seen["spec"], rendered["spec"])
        annotations = difference(_annotations(self._seen), _annotations(rendered))
        status = difference(self._seen.get("status", {}), rendered["status"])
        # A CRD may prune a field. It then differs for good, and must not be sent for ever.
        if (spec and rendered["spec"] is not self._published.get("spec")) or annotations:
            await self._patch("", {"annotations": annotations}, spec=spec)
        self._published["spec"] = rendered["spec"]
        if status and rendered["status"] is not self._published.get("status"):
            self._unconfirmed_status = rendered["status"]
            await self._patch("/status", {}, status=status)
        self._published["status"], self._unconfirmed_status = rendered["status"], {}

    async def _patch(self, subresource: str, metadata: Json, **parts: Json) -> None:
        metadata = {**metadata, "resourceVersion": self._seen["metadata"]["resourceVersion"]}
        self._seen = await self._client.patch(self._path + subresource, {"metadata": metadata, **parts})

    def _absorb(self, live: Json) -> None:
        cluster, seen = self._cluster, self._seen
        cluster.edit_spec(difference(seen["spec"], live["spec"]))
        if annotations := difference(_annotations(seen), _annotations(live)):
            cluster.annotate(annotations)

        old, new = seen.get("status", {}), live.get("status", {})
        own = self._unconfirmed_status
        theirs = {
            key: value
            for key, value in difference(old, new).items()
            if not own or new.get(key) != own.get(key)
        }
        if "conditions" in theirs:
            lists = (each.get("conditions", []) for each in (old, new, cluster.status))
            theirs["conditions"] = _merge_conditions(*lists)
        cluster.patch_status(theirs)
        self._seen = live


def _merge_conditions(base: list[Json], theirs: list[Json], ours: list[Json]) -> list[Json]:
    """Their list, with the changes of ours that are not yet written."""
    dropped = {each["type"] for each in base} - {each["type"] for each in ours}
    kept = {each["type"]: each for each in theirs if each["type"] not in dropped}
    return list((kept | {each["type"]: each for each in ours if each not in base}).values())
