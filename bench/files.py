"""`status -f` on the dump of a whole fleet."""

import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.bystanders import local_volume
from bench.fleet import STALLED, recorded, renamed
from bench.measure import Options, busy_with, run_to_its_end, tell
from cnpg_unstick.sandbox.model.documents import Json

PER_NODE = 10


def _objects(number: int) -> Iterator[Json]:
    """One stalled Cluster, with its pods, claims, volumes and Events, and its share of the Nodes."""
    node = f"node{number // PER_NODE}"
    for file in ("objects.yaml", "events.yaml"):
        for body in json.loads(renamed(recorded(STALLED, file), number)):
            if body["kind"] == "Pod":
                body["spec"]["nodeName"] = node
            elif body["kind"] == "Event":
                body["metadata"]["name"] += f".{number}"
            elif body["kind"] == "PersistentVolumeClaim":
                name = body["spec"]["volumeName"] = f"pv-{body['metadata']['name']}"
                yield local_volume(name, node)
            yield body
    if number % PER_NODE == 0:
        metadata = {"name": node, "labels": {"kubernetes.io/hostname": node}}
        yield {
            "kind": "Node",
            "metadata": metadata,
            "status": {"conditions": [{"type": "Ready", "status": "True"}]},
        }


def _write(dump: Path, size: int) -> int:
    with dump.open("w") as out:
        out.write('{"kind": "List", "items": ' + recorded(STALLED, "operator.yaml").removesuffix("]"))
        out.writelines(f",\n{json.dumps(body)}" for number in range(size) for body in _objects(number))
        out.write("]}")
        return out.tell()


async def files(options: Options) -> None:
    for size in (options.share(1 / 4), options.clusters):
        with TemporaryDirectory() as folder:
            busy_with(f"{size} Clusters")
            length = _write(dump := Path(folder, "dump.json"), size)
            ended = run_to_its_end(*options.program, "status", "-f", dump, "--stall-after=30s")
            assert ended.output.count("ConfigurationSplit") == size
            tell(
                f"status -f, {size} Clusters in {length >> 20} MiB",
                f"{ended.cpu:.1f} s of CPU, {ended.peak:.0f} MiB",
            )
