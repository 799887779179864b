"""Reads sizes and slots from an instance's metrics. The rest is dropped: an owner's queries can put data there."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from cnpg_unstick.kube.api import ApiError, Json
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.usage import Slot, Usage
from cnpg_unstick.sources.fields import Fields
from cnpg_unstick.sources.objects import Objects, PartlyReadError
from cnpg_unstick.sources.pg_status import SLOT_NAME

if TYPE_CHECKING:  # it imports asyncio, which a command on files does without
    from cnpg_unstick.sources.access import Access

_WAL, _DATA = "cnpg_collector_pg_wal", "cnpg_pg_database_size_bytes"
_SLOT_HOLDS, _SLOT_ACTIVE = "cnpg_pg_replication_slots_pg_wal_lsn_diff", "cnpg_pg_replication_slots_active"
_SAMPLE = re.compile(
    rf"^({_WAL}|{_DATA}|{_SLOT_HOLDS}|{_SLOT_ACTIVE})\{{(.{{0,1000}})\}} (\S+)$", re.MULTILINE
)
_LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


async def fetch_usage(reader: "Access", bundle: Objects) -> list[Json]:
    """No state depends on it, so a pod that does not answer is a gap and no failure."""
    import asyncio

    async def ask(pod: Instance) -> Json | str:
        try:
            return usage_in(pod.name, await reader.pods.metrics(bundle.cluster.namespace, pod))
        except ApiError as error:
            return f"{pod.name} gives none on port 9187 ({error.message.rstrip('.')})"

    answers = await asyncio.gather(*(ask(pod) for pod in bundle.instances if pod.up and pod.status))
    found = [answer for answer in answers if isinstance(answer, dict)]
    if why := next((answer for answer in answers if isinstance(answer, str)), None):
        raise PartlyReadError(why, found)
    return found


def _samples(text: str) -> Iterator[tuple[str, dict[str, str], int]]:
    for name, labels, value in _SAMPLE.findall(text):
        with suppress(ValueError, OverflowError):  # NaN and infinity
            yield name, dict(_LABEL.findall(labels)), max(int(float(value)), 0)


def usage_in(pod: str, text: str) -> Json:
    """As a bundle holds it: numbers, and the names of slots."""
    usage: Json = {"pod": pod}
    slots: dict[str, Json] = {}
    for name, labels, value in _samples(text):
        if name == _DATA:
            usage["data"] = usage.get("data", 0) + value
        elif name == _WAL and labels.get("value") == "size":
            usage["wal"] = value
        elif name != _WAL and SLOT_NAME.fullmatch(slot_name := labels.get("slot_name", "")):
            slot = slots.setdefault(
                slot_name, {"name": slot_name, "logical": labels.get("slot_type") == "logical"}
            )
            slot |= {"held": value} if name == _SLOT_HOLDS else {"active": bool(value)}
    return usage | {"slots": list(slots.values())}


def read_usage(body: Json) -> Usage:
    fields = Fields(body, "the metrics' ")
    return Usage(
        instance=fields.text("pod"),
        wal=fields.optional_integer("wal"),
        data=fields.optional_integer("data"),
        slots=tuple(
            Slot(
                name=slot.text("name"),
                is_logical=slot.flag("logical"),
                is_active=slot.flag("active", default=True),
                held=slot.integer("held"),
            )
            for slot in fields.each("slots")
            if SLOT_NAME.fullmatch(slot.text("name"))
        ),
    )


def saved_usage(usage: Usage) -> Json:
    """From the record, so that nothing else that a file held is passed on."""
    slots = [
        {"name": slot.name, "logical": slot.is_logical, "active": slot.is_active, "held": slot.held}
        for slot in usage.slots
    ]
    return {"pod": usage.instance, "wal": usage.wal, "data": usage.data, "slots": slots}
