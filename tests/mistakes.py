"""Mistakes in a spec. The operator rolls one out, and does not replace the pod that it breaks."""

from cnpg_unstick.sandbox.model.cluster import Cluster
from cnpg_unstick.sandbox.model.documents import Json, difference
from cnpg_unstick.sandbox.model.environment import Environment

BAD_IMAGE = "ghcr.io/cloudnative-pg/postgresql:17.99"
NEWER_IMAGE = "ghcr.io/cloudnative-pg/postgresql:17.6"

# Edits of the spec under which no pod starts.
MISTAKES: dict[str, Json] = {
    "image": {"imageName": BAD_IMAGE},
    "secret": {"env": [{"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "absent", "key": "token"}}}]},
    "memory": {"resources": {"limits": {"memory": "8Mi"}}},
    "library": {"postgresql": {"shared_preload_libraries": ["absent"]}},
}


def make_mistake(cluster: Cluster, which: str) -> Json:
    """Returns the edit that reverts it."""
    _let_mistakes_hurt(cluster.environment)
    before = cluster.spec
    cluster.edit_spec(MISTAKES[which])
    return difference(cluster.spec, before)


def _let_mistakes_hurt(environment: Environment) -> None:
    environment.missing_images.add(BAD_IMAGE)
    environment.missing_secrets.add("absent")
    environment.missing_libraries.add("absent")
    environment.too_little_memory.add("8Mi")
