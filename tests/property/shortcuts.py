"""Makes scenarios cheap, and changes no outcome. The walkthroughs run without any of this."""

import marshal
from collections.abc import Awaitable, Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager
from pkgutil import resolve_name
from unittest.mock import patch

from cnpg_unstick.model.cluster import Cluster
from cnpg_unstick.model.instance import Instance

_MOST_KEPT = 5000


def _by_value(*documents: object) -> Hashable:
    return marshal.dumps(documents, 2)  # later formats depend on reference counts


def _by_identity(*frozen: object) -> Hashable:
    return tuple(map(id, frozen))


def _by_what_reaches_a_pod(cluster: Cluster, pod: Instance) -> Hashable:
    """Most new versions of either differ only in their status."""
    spec = cluster.pod_fields, cluster.annotations, cluster.plugins, cluster.runs_barman_sidecar
    rest = cluster.image, cluster.requested_image, cluster.storage, cluster.postgres.resolved_extensions
    return repr(spec), rest, pod.name, pod.template.spec_json


# These see the same few documents again and again. Of two keys, the later is tried first.
_PURE = (
    ("sources.objects.read_cluster", _by_value),
    ("sources.objects.read_cluster", _by_identity),
    ("sources.objects.read_pod", _by_value),
    ("sources.objects.read_pod", _by_identity),
    ("cnpg.pod_parts._differences", _by_what_reaches_a_pod),
    ("cnpg.pod_parts._differences", _by_identity),
    ("sources.objects._with_stale_parts", lambda pod, parts: (id(pod), parts)),
    ("sources.objects._is_instance", _by_identity),
    ("sources.objects._with_answers", _by_identity),
    ("sources.live.trimmed", lambda body, paths: (id(body), paths)),
    ("sources.table.read_node", _by_identity),
    ("sources.bundle.read_record", _by_identity),
    ("sources.objects.operators_in", _by_identity),
    ("sources.bundle.parse_policy", _by_value),
    ("sources.related.read_pvc", _by_identity),
    ("sources.objects.is_controlled_by", _by_identity),
    ("model.text.without_credentials", str),
    ("model.units.parse_quantity", str),
    ("cnpg.hashes.rebuild", _by_identity),
)


def _remembering(function: Callable, key_of: Callable[..., Hashable]) -> Callable:
    known: dict[Hashable, tuple[object, object]] = {}

    def remembering(*arguments: object, **constants: object) -> object:
        key = key_of(*arguments)
        if key not in known:
            if len(known) > _MOST_KEPT:
                known.clear()
            known[key] = function(*arguments, **constants), arguments  # kept, so that no id is reused
        return known[key][0]

    return remembering


async def _in_turn(*work: Awaitable[object]) -> list[object]:
    """No request here ever waits, so tasks would only add their cost."""
    results, failures = [], []
    for each in work:
        try:
            results.append(await each)
        except Exception as failure:
            failures.append(failure)
    if failures:
        raise failures[0]
    return results


@contextmanager
def shortcuts() -> Iterator[None]:
    with ExitStack() as stack:
        for module in ("sources.access", "sources.live", "execution.evaluate"):
            stack.enter_context(patch(f"cnpg_unstick.{module}.all_of", _in_turn))
        for function, key_of in _PURE:
            name = f"cnpg_unstick.{function}"
            stack.enter_context(patch(name, _remembering(resolve_name(name), key_of)))
        yield
