"""Asks a real API server what the no-effect policies make of a change."""

import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from copy import deepcopy
from dataclasses import dataclass
from functools import cache
from http.client import HTTPSConnection
from pathlib import Path

import pytest

from cnpg_unstick.sandbox.control_plane import ControlPlane
from cnpg_unstick.sandbox.control_plane.api import MERGE_PATCH
from tests.manifests.admission import apply, as_list, eventually
from tests.manifests.rendering import overlay, parse
from tests.plane import CRD_FOLDER, SMALL_CRDS

DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
OVERRIDE = {"cnpg-unstick.io/allow-no-effect": "true"}


@dataclass(frozen=True)
class Answer:
    refusal: str = ""
    warnings: tuple[str, ...] = ()


ACCEPTED = Answer()


def ask(plane: ControlPlane, method: str, path: str, body: dict | None = None) -> Answer:
    """A dry run, with the warnings that the sandbox's client leaves out."""
    content_type = MERGE_PATCH if method == "PATCH" else "application/json"
    headers = {"Authorization": f"Bearer {plane.api.token}", "Content-Type": content_type}
    with closing(HTTPSConnection("127.0.0.1", plane.port, timeout=30, context=plane.api.tls)) as connection:
        connection.request(method, f"{path}?dryRun=All", json.dumps(body) if body else None, headers)
        response = connection.getresponse()
        answer = json.load(response)
    warnings = tuple(re.sub(r"\\(.)", r"\1", text) for text in response.headers.get_all("Warning", []))
    if response.status < 400:
        return Answer(warnings=warnings)
    assert "ValidatingAdmissionPolicy" in answer["message"], answer["message"]
    return Answer(answer["message"], warnings)


def merged(original: object, patch: object) -> object:
    """RFC 7386."""
    if not isinstance(patch, dict):
        return patch
    kept = original if isinstance(original, dict) else {}
    result = kept | {key: merged(kept.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in result.items() if value is not None}


@dataclass(frozen=True)
class Databases:
    """Makes objects of one kind from a template, and tries changes on them."""

    plane: ControlPlane
    template: dict
    status: dict

    def collection(self, namespace: str = "default") -> str:
        return f"/apis/{self.template['apiVersion']}/namespaces/{namespace}/{self.template['kind'].lower()}s"

    def manifest(self, spec: dict) -> dict:
        return merged(self.template, {"metadata": {"name": f"pg-{uuid.uuid4().hex[:8]}"}, "spec": spec})

    def create(self, spec: dict, *, status: dict | None = None, namespace: str = "default") -> str:
        created = self.plane.api.post(self.collection(namespace), self.manifest(spec))
        path = f"{self.collection(namespace)}/{created['metadata']['name']}"
        self.plane.api.patch(f"{path}/status", {"status": status or self.status})
        return path

    def change(
        self, before: dict, patch: dict, *, annotations: dict | None = None, **where: object
    ) -> Answer:
        body = {"metadata": {"annotations": annotations}, "spec": patch}
        return ask(self.plane, "PATCH", self.create(before, **where), body)


@cache
def strict(*policies: str) -> list[dict]:
    """These policies with failurePolicy Fail, so that a rule that breaks cannot pass for one that accepts."""
    objects = overlay(resources=tuple(f"policies/{name}" for name in policies))
    for each in objects:
        if each["kind"] == "ValidatingAdmissionPolicy":
            each["spec"]["failurePolicy"] = "Fail"
    return objects


def crd_files(name: str) -> list:
    """None for the sandbox's own CRD, then each file in the folder of real ones that defines this one."""
    folder = os.environ.get(CRD_FOLDER)
    files = sorted(Path(folder).glob("*.yaml")) if folder else []
    real = [pytest.param(path, id=path.stem) for path in files if f"name: {name}\n" in path.read_text()]
    return [pytest.param(None, id="sandbox"), *real]


@contextmanager
def defined(plane: ControlPlane, name: str, file: Path | None, policies: list[dict]) -> Iterator[None]:
    """Swaps in a CRD, and then installs the policies, since Kubernetes type-checks a policy only once."""
    candidates = parse(file.read_text()) if file else deepcopy(SMALL_CRDS)
    [spec] = [each["spec"] for each in candidates if each["metadata"]["name"] == name]
    spec["versions"][0]["schema"]["openAPIV3Schema"]["description"] = marker = uuid.uuid4().hex
    plane.api.request("PUT", f"{DEFINITIONS}/{name}", plane.api.get(f"{DEFINITIONS}/{name}") | {"spec": spec})
    schema = f"/openapi/v3/apis/{spec['group']}/v1"
    eventually(lambda: marker in str(plane.api.find(schema)))
    apply(plane, policies)
    yield
    plane.kubectl("delete", "--wait=false", "-f", "-", stdin=as_list(policies))
