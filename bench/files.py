"""`status -f` on the dump of a whole fleet."""

import json
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.fleet import STALLED, recorded, renamed
from bench.measure import ENVIRONMENT, UNSTICK, Options, busy_with, tell
from cnpg_unstick.sandbox.model.documents import Json

SIZES = (500, 2000)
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
                on_node = {"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}
                spec = {
                    "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [on_node]}]}}
                }
                yield {"kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec}
            yield body
    if number % PER_NODE == 0:
        metadata = {"name": node, "labels": {"kubernetes.io/hostname": node}}
        yield {
            "kind": "Node",
            "metadata": metadata,
            "status": {"conditions": [{"type": "Ready", "status": "True"}]},
        }


def _write(dump: Path, size: int) -> int:
    """Piece by piece, since a child's peak memory is never less than that of its parent."""
    with dump.open("w") as out:
        out.write('{"kind": "List", "items": ' + recorded(STALLED, "operator.yaml").removesuffix("]"))
        out.writelines(f",\n{json.dumps(body)}" for number in range(size) for body in _objects(number))
        out.write("]}")
        return out.tell()


async def files(_: Options) -> None:
    for size in SIZES:
        with TemporaryDirectory() as folder:
            busy_with(f"{size} Clusters")
            length = _write(dump := Path(folder, "dump.json"), size)
            tell(f"status -f, {size} Clusters in {length >> 20} MiB", _cost(dump, size))


def _cost(dump: Path, size: int) -> str:
    command = [*UNSTICK, "status", "-f", str(dump), "--stall-after=30s"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=ENVIRONMENT) as process:
        assert process.stdout.read().count("ConfigurationSplit") == size
        usage = os.wait4(process.pid, 0)[2]
    return f"{usage.ru_utime + usage.ru_stime:.1f} s of CPU, {usage.ru_maxrss >> 10} MiB"
