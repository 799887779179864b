"""Where the run takes place and which images it uses, read from the environment."""

import os
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

REPOSITORY = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Settings:
    """Each field is set by the variable E2E_<FIELD>."""

    context: str = ""
    image: str = "cnpg-unstick:e2e"
    released_image: str = ""
    released_manifests: str = ""
    version: str = "1.30.0"  # of CloudNativePG, in the scenarios that upgrade nothing
    next_version: str = ""  # one that the product does not know
    operator_manifest: str = (
        "https://github.com/cloudnative-pg/cloudnative-pg/releases/download/v{version}/cnpg-{version}.yaml"
    )
    operator_image: str = "ghcr.io/cloudnative-pg/cloudnative-pg:{version}"
    development_manifest: str = ""  # takes the place of the current release, with the image that it names
    plugin_manifest: str = (
        "https://github.com/cloudnative-pg/plugin-barman-cloud/releases/download/v0.14.0/manifest.yaml"
    )
    plugin_image: str = "ghcr.io/cloudnative-pg/plugin-barman-cloud:v0.14.0"
    plugin_sidecar_image: str = "ghcr.io/cloudnative-pg/plugin-barman-cloud-sidecar:v0.14.0"
    s3_image: str = "chrislusf/seaweedfs:4.18"
    postgres_image: str = "ghcr.io/cloudnative-pg/postgresql:15"
    pgbouncer_image: str = "ghcr.io/cloudnative-pg/pgbouncer:1.24.1"
    in_tree_image: str = ""  # one that has barman-cloud, if `postgres_image` has not
    busybox_image: str = "busybox:1.37"
    sized_class: str = ""  # a StorageClass whose volumes fill, and grow while in use
    movable_storage_class: str = ""
    # What is done to the machine behind a Node. These defaults are used only on kind's nodes.
    node_off: str = "docker kill {node}"  # `docker stop` would shut it down in good order
    node_on: str = "docker start {node}"
    node_cut: str = "docker network disconnect kind {node}"
    node_heal: str = "docker network connect kind {node}"

    @classmethod
    def from_environment(cls) -> Self:
        given = {field.name: os.environ.get(f"E2E_{field.name.upper()}") for field in fields(cls)}
        return cls(**{name: value for name, value in given.items() if value})
