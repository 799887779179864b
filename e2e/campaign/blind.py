"""Faults that nobody chose. Each draws its victim from what is there when it strikes, so the judge knows no cause."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from random import Random

from e2e.harness import s3
from e2e.harness.database import Database
from e2e.harness.faults import Remedy, inverse
from e2e.harness.kube import CommandError, Object
from e2e.harness.network import route

Strike = Callable[[Database, Random], tuple[str, Remedy | None]]  # what it did, and what undoes that
Path = tuple[str | int, ...]

_KINDS = """secrets configmaps services serviceaccounts roles rolebindings poddisruptionbudgets leases pods
    persistentvolumeclaims deployments objectstores scheduledbackups backups poolers"""
_NOT_THE_CLUSTERS = ("writer", "default", "kube-root-ca.crt", "cnpg-unstick-pg")
_SPOILED = "spoiled"
_ATTEMPTS = 30  # the API server and the operator's webhook refuse most values
_PROCESSES = "for p in /proc/[0-9]*; do echo ${p#/proc/} $(tr '\\0' ' ' <$p/cmdline); done"


def _objects(database: Database) -> list[Object]:
    listed = json.loads(database.kubectl("get", ",".join(_KINDS.split()), "-o", "json"))["items"]
    return [each for each in listed if each["metadata"]["name"] not in _NOT_THE_CLUSTERS]


def _one_of(objects: list[Object], random: Random) -> Object:
    """Each kind is as likely as any other."""
    kind = random.choice(sorted({each["kind"] for each in objects}))
    return random.choice([each for each in objects if each["kind"] == kind])


def _name(body: Object) -> str:
    group = body["apiVersion"].rpartition("/")[0]
    return f"{body['kind']}{f'.{group}' if group else ''}/{body['metadata']['name']}"


def delete(database: Database, victim: Object) -> Remedy | None:
    """The owner can make again what they made. The rest is the operator's to bring back."""
    database.kubectl("delete", _name(victim), "--wait=false")
    if victim["metadata"].get("ownerReferences"):
        return None
    metadata = {key: victim["metadata"][key] for key in ("name", "namespace")}
    body = {key: value for key, value in victim.items() if key != "status"} | {"metadata": metadata}
    return lambda: database.kube.apply(body)


def delete_an_object(database: Database, random: Random) -> tuple[str, Remedy | None]:
    victim = _one_of(_objects(database), random)
    return f"deleted {_name(victim)}", delete(database, victim)


def _leaves(value: object, path: Path = ()) -> Iterator[tuple[Path, object]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, (*path, key))
    else:
        yield path, value


def spoil_a_field(database: Database, random: Random) -> tuple[str, Remedy | None]:
    objects = _objects(database)
    for _ in range(_ATTEMPTS):
        victim = _one_of(objects, random)
        editable = {
            key: value for key, value in victim.items() if key not in ("apiVersion", "kind", "status")
        }
        editable["metadata"] = {key: victim["metadata"].get(key, {}) for key in ("labels", "annotations")}
        if not (leaves := list(_leaves(editable))):
            continue
        path, value = random.choice(leaves)
        pointer = "".join("/" + str(key).replace("~", "~0").replace("/", "~1") for key in path)

        def write(value: object, victim: Object = victim, pointer: str = pointer) -> None:
            patch = json.dumps([{"op": "replace", "path": pointer, "value": value}])
            database.kubectl("patch", _name(victim), "--type=json", "-p", patch)

        with suppress(CommandError):
            # As base64, so that it does for a Secret's data too.
            write(
                not value
                if isinstance(value, bool)
                else value + 1
                if isinstance(value, int)
                else f"{_SPOILED}0"
            )
            return f"spoiled {pointer} of {_name(victim)}", lambda value=value, write=write: write(value)
    raise CommandError("no field could be spoiled")


def signal_a_process(database: Database, random: Random) -> tuple[str, Remedy | None]:
    """Not the instance manager: as process 1 it takes neither signal from inside its pod."""
    pod, signal = random.choice(sorted(database.pods())), random.choice(["STOP", "KILL"])

    def shell(line: str) -> str:
        return database.kubectl("exec", pod, "-c", "postgres", "--", "bash", "-c", line)

    lines = (line.split(maxsplit=1) for line in shell(_PROCESSES).splitlines())
    pid, command = random.choice([line for line in lines if line[1:] and line[1].startswith("postgres")])
    shell(f"kill -{signal} {pid}")
    return f"sent {signal} to '{command}' in {pod}", (
        lambda: shell(f"kill -CONT {pid}")
    ) if signal == "STOP" else None


def drop_packets(database: Database, random: Random) -> tuple[str, Remedy | None]:
    def address(namespace: str, *what: str) -> str:
        either = "jsonpath={..clusterIP}{..podIP}"
        return database.kube.kubectl("get", "-n", namespace, *what, "--ignore-not-found", "-o", either)

    pods = database.pods()
    name = random.choice(sorted(pods))
    parties = {
        **{other: pod.obj["status"].get("podIP") for other, pod in pods.items() if other != name},
        "the read-write Service": address(database.namespace, "service", "pg-rw"),
        "the client": address(database.namespace, "pod", "writer"),
        "the API server": address("default", "service", "kubernetes"),
        "DNS": address("kube-system", "service", "kube-dns"),
        "S3": address(s3.S3.namespace, "service", s3.NAME),
        "the operator": address(s3.S3.namespace, "pods", "-l", "app.kubernetes.io/name=cloudnative-pg"),
    }
    party = random.choice(sorted(party for party, at in parties.items() if at))
    return f"dropped the packets from {name} to {party}", black_hole(database, name, parties[party])


def black_hole(database: Database, pod: str, address: str) -> Remedy:
    uid = database.pods()[pod].metadata["uid"]

    def mend() -> None:
        if (now := database.pods().get(pod)) and now.metadata["uid"] == uid:  # the route dies with the pod
            route(database, pod, "del", address, "dev", "lo")

    route(database, pod, "add", address, "dev", "lo")
    return mend


def value_for(schema: Object, random: Random) -> object:
    """An object gets its required fields, and one more."""
    if "enum" in schema:
        return random.choice(schema["enum"])
    if schema.get("x-kubernetes-int-or-string"):
        return random.choice([1, "300Mi"])
    match schema.get("type"):
        case "boolean":
            return random.random() < 0.5
        case "integer" | "number":
            return random.choice([0, 1, 2, 30])
        case "array":
            return [value_for(schema["items"], random)]
        case "object" if fields := schema.get("properties"):
            chosen = {*schema.get("required", ()), random.choice(sorted(fields))}
            return {name: value_for(fields[name], random) for name in sorted(chosen)}
        case "object" if isinstance(items := schema.get("additionalProperties"), dict):
            return {_SPOILED: value_for(items, random)}
        case "object":
            return {}
    return _SPOILED


def set_a_field(database: Database, random: Random) -> tuple[str, Remedy | None]:
    crd = json.loads(database.kube.kubectl("get", "crd", "clusters.postgresql.cnpg.io", "-o", "json"))
    schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
    del schema["properties"]["instances"], schema["required"]  # thirty would starve the other trials
    before = database.cluster().obj["spec"]

    def edit(spec: object) -> None:
        patch = json.dumps({"spec": spec})
        database.kubectl("patch", "clusters.postgresql.cnpg.io", database.name, "--type=merge", "-p", patch)

    for _ in range(_ATTEMPTS):
        change = value_for(schema, random)
        with suppress(CommandError):
            edit(change)
            if database.cluster().obj["spec"] != before:
                return f"set {json.dumps(change)}", lambda change=change: edit(inverse(change, before))
    raise CommandError("no value was accepted")


STRIKES: list[Strike] = [delete_an_object, spoil_a_field, signal_a_process, drop_packets, set_a_field]
