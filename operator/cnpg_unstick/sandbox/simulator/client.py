"""The simulator's own access to the API server."""

import json
from collections.abc import AsyncIterator
from typing import Any

import aiohttp

from cnpg_unstick.sandbox.control_plane.api import MERGE_PATCH, Api, ApiError, decode
from cnpg_unstick.sandbox.model.documents import Json

# What trying again may cure: a conflict, a refusal, an API server that is away.
PASSING_ERRORS = (ApiError, aiohttp.ClientError, OSError)

_APPLY = "application/apply-patch+yaml"
_SET_BY_SERVER = ("uid", "resourceVersion", "creationTimestamp", "generation")


def collection_path(document: Json) -> str:
    version, namespace = document["apiVersion"], document["metadata"].get("namespace")
    root = f"/apis/{version}" if "/" in version else f"/api/{version}"
    scope = f"/namespaces/{namespace}" if namespace else ""
    return f"{root}{scope}/{document['kind'].lower()}s"


def object_path(document: Json) -> str:
    return f"{collection_path(document)}/{document['metadata']['name']}"


def writable(document: Json) -> Json:
    """A rendered object without its status, and without what only the API server may say."""
    metadata = {key: value for key, value in document["metadata"].items() if key not in _SET_BY_SERVER}
    return {key: value for key, value in document.items() if key != "status"} | {"metadata": metadata}


class Client:
    def __init__(self, api: Api) -> None:
        self._session = aiohttp.ClientSession(
            api.url,
            connector=aiohttp.TCPConnector(ssl=api.tls, limit=16),
            headers={"Authorization": f"Bearer {api.token}", "User-Agent": "cnpg-simulator"},
            read_bufsize=2**22,  # a watch event is one line
        )

    async def aclose(self) -> None:
        await self._session.close()

    async def get(self, path: str) -> Json:
        return await self._request("GET", path)

    async def create(self, document: Json) -> Json:
        return await self._request("POST", collection_path(document), writable(document))

    async def patch(self, path: str, merge_patch: Json) -> Json:
        return await self._request("PATCH", path, merge_patch, MERGE_PATCH)

    async def apply(self, document: Json) -> None:
        """Create or update the object, and then its status if it has one."""
        path, options = object_path(document), "?fieldManager=cnpg-simulator&force=true"
        stored = await self._request("PATCH", path + options, writable(document), _APPLY)
        if status := document.get("status"):
            if "observedGeneration" in status:
                status = {**status, "observedGeneration": stored["metadata"]["generation"]}
            identity = {key: document[key] for key in ("apiVersion", "kind")}
            await self._request("PATCH", f"{path}/status{options}", {**identity, "status": status}, _APPLY)

    async def delete(self, path: str, **options: Any) -> Json:
        return await self._request("DELETE", path, {"propagationPolicy": "Background", **options})

    async def watch(self, path: str, since: int) -> AsyncIterator[Json]:
        url = f"{path}?watch=true&resourceVersion={since}"
        async with self._session.get(url, timeout=aiohttp.ClientTimeout()) as response:
            response.raise_for_status()
            async for line in response.content:
                yield json.loads(line)

    async def _request(
        self, method: str, path: str, body: Json | None = None, content_type: str = "application/json"
    ) -> Json:
        data = None if body is None else json.dumps(body)
        async with self._session.request(
            method, path, data=data, headers={"Content-Type": content_type}
        ) as response:
            answer: Json = decode(await response.read())
        if response.status >= 400:
            raise ApiError(method, path, response.status, answer)
        return answer
