"""Reads kubeconfigs by the rules of client-go's `clientcmd`, and never writes one.

The `kubernetes` package takes the last file's current-context where kubectl takes the first. It also refuses files
that kubectl reads: one that is empty, JSON with tabs, or YAML with a second document.
"""

import base64
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import yaml

from cnpg_unstick.model.errors import InputError

T = TypeVar("T")


class LoginError(InputError):
    pass


@dataclass(frozen=True, slots=True)
class Entry:
    """A cluster, user or context, or a part of one. Its errors name a key and never a value."""

    label: str
    fields: dict[str, Any] = field(default_factory=dict, repr=False)
    folder: Path = Path()  # of the file that it came from

    def refusal(self, cause: str) -> LoginError:
        return LoginError(f"Cannot use {self.label}: {cause}.")

    def get(self, key: str, kind: type[T]) -> T:
        value = self.fields.get(key)
        if value is None:
            return kind()
        if not isinstance(value, kind):
            raise self.refusal(f"{key} is not {_KINDS[kind]}")
        return value

    def text(self, key: str) -> str:
        return self.get(key, str)

    def texts(self, key: str) -> list[str]:
        if not all(isinstance(item, str) for item in self.get(key, list)):
            raise self.refusal(f"{key} is not a list of strings")
        return self.get(key, list)

    def part(self, key: str) -> "Entry":
        return Entry(self.label, self.get(key, dict), self.folder)

    def parts(self, key: str) -> list["Entry"]:
        return [Entry(self.label, {key: item}, self.folder).part(key) for item in self.get(key, list)]

    def path(self, key: str) -> str:
        return os.path.normpath(self.folder / self.text(key))

    def pem(self, key: str) -> bytes:
        """From the file that `key` names, or from `key`-data."""
        data = self.text(f"{key}-data")
        if self.text(key):
            if data:
                raise self.refusal(f"it has both {key} and {key}-data")
            try:
                return Path(self.path(key)).read_bytes()
            except OSError as error:
                raise self.refusal(f"{key} {self.path(key)}: {error.strerror}") from error
        try:
            return base64.b64decode("".join(data.split()), validate=True)
        except ValueError as error:
            raise self.refusal(f"{key}-data is not base64") from error


_KINDS: dict[type, str] = {str: "a string", bool: "true or false", list: "a list", dict: "a mapping"}


@dataclass(frozen=True, slots=True)
class Context:
    name: str | None  # None for the pod's service account
    cluster: Entry
    user: Entry
    namespace: str


def select_context(files: Sequence[Entry], name: str | None, default_namespace: str) -> Context:
    """The first file to define a name wins, with its whole entry."""
    contexts, clusters, users = (
        {name: entry for file in reversed(files) for name, entry in _entries(file, kind).items()}
        for kind in ("context", "cluster", "user")
    )
    if not files:
        looked_for = os.environ.get("KUBECONFIG") or "~/.kube/config"
        raise LoginError(
            f"There is no kubeconfig at {looked_for}. Pass --kubeconfig, or read saved files with -f."
        )
    source = " or ".join(file.label for file in files)
    if not name:
        raise LoginError(f"There is no current-context in {source}. Pass --context.")
    if name not in contexts:
        raise LoginError(f"There is no context {name} in {source}.")
    context = contexts[name]
    cluster, user = context.text("cluster"), context.text("user")
    if cluster not in clusters:
        raise context.refusal(f"there is no cluster {cluster!r}")
    if user and user not in users:
        raise context.refusal(f"there is no user {user!r}")
    namespace = context.text("namespace") or default_namespace
    return Context(name, clusters[cluster], users.get(user, Entry(context.label)), namespace)


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """In Go, a name that looks like a date is a string."""


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def read_files(explicit: str | None) -> Iterator[Entry]:
    listed = os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")  # noqa: PTH111, needs no home
    for path in [explicit] if explicit else dict.fromkeys(filter(None, listed.split(os.pathsep))):
        label = f"the kubeconfig {path}"
        try:
            content = next(yaml.load_all(Path(path).read_bytes(), _Loader), None)
        except OSError as error:
            if explicit or not isinstance(error, FileNotFoundError):
                raise LoginError(f"Cannot read {label}: {error.strerror}.") from error
        except (yaml.YAMLError, ValueError):  # its text quotes the file, tokens included
            raise LoginError(f"The kubeconfig {path} is not valid YAML.") from None
        else:
            file = Entry(label, {"it": content}, Path(path).absolute().parent).part("it")
            if file.text("kind") not in ("", "Config") or file.text("apiVersion") not in ("", "v1"):
                raise file.refusal("it is not of kind Config and apiVersion v1")
            yield file


def _entries(file: Entry, kind: str) -> dict[str, Entry]:
    entries = {}
    for item in file.parts(f"{kind}s"):
        if (name := item.text("name")) in entries:
            raise file.refusal(f"it has two {kind}s named {name}")
        entries[name] = Entry(f"the {kind} {name} of {file.label}", item.get(kind, dict), file.folder)
    return entries
