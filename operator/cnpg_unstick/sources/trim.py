"""Copies only the named fields of an object."""

from functools import cache
from typing import Any

METADATA = """metadata.{name,namespace,uid,resourceVersion,generation,creationTimestamp,deletionTimestamp}
    metadata.{deletionGracePeriodSeconds,labels,ownerReferences} apiVersion kind"""

Tree = dict[str, "Tree"]


def trimmed(value: Any, paths: str) -> Any:
    """`paths` are words such as `spec.{taints,unschedulable}`. All that lies below one is kept."""
    return _pruned(value, _tree(paths))


def _expand(path: str) -> list[str]:
    before, brace, rest = path.partition("{")
    choices, _, after = rest.partition("}")
    return [p for choice in choices.split(",") for p in _expand(before + choice + after)] if brace else [path]


@cache
def _tree(paths: str) -> Tree:
    tree: Tree = {}
    for path in (expanded for word in paths.split() for expanded in _expand(word)):
        node = tree
        for key in path.split("."):
            node = node.setdefault(key, {})
    return tree


def _pruned(value: Any, tree: Tree) -> Any:
    if isinstance(value, list):
        return [_pruned(item, tree) for item in value]
    if isinstance(value, dict):
        return {k: _pruned(v, tree.get(k, {})) for k, v in value.items() if not tree or k in tree}
    return value
