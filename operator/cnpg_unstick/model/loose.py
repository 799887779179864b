"""JSON that may have any shape, as a manifest may before it meets the API server. What is not there is empty."""

from typing import Any


def mapping_at(value: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        value = mapping_at(value).get(key)
    return value if isinstance(value, dict) else {}


def mappings_at(value: Any, *keys: str) -> list[dict[str, Any]]:
    items = mapping_at(value, *keys[:-1]).get(keys[-1])
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
