"""JSON documents, treated as immutable so that `is` tells whether one has changed."""

import hashlib
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any
from uuid import UUID

Json = dict[str, Any]


def merged(document: Json, patch: Json) -> Json:
    """Apply a JSON merge patch. What it leaves as it was is shared, the document itself included."""
    result = dict(document)
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, dict):
            result[key] = merged(document.get(key) or {}, value)
        else:
            result[key] = value
    return document if result == document else result


def difference(old: Json, new: Json) -> Json:
    """The merge patch that turns one into the other."""
    patch: Json = dict.fromkeys(old.keys() - new.keys())
    for key, value in new.items():
        if value != (before := old.get(key)):
            nested = isinstance(value, dict) and isinstance(before, dict)
            patch[key] = difference(old[key], value) if nested else value
    return patch


@lru_cache(maxsize=4096)
def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def micro_timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


@lru_cache(maxsize=4096)
def stable_uid(seed: str) -> str:
    return str(UUID(digest(seed)[:32], version=4))
