"""Writes a redacted bundle that `-f` reads back to the same verdict."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import yaml

from cnpg_unstick.kube.api import Json
from cnpg_unstick.model.errors import InputError
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.text import without_credentials
from cnpg_unstick.model.units import format_time
from cnpg_unstick.saved.collection import BUNDLE_KIND, CUSTOM_CONF, STATUS, STATUS_ERROR
from cnpg_unstick.saved.load import FORMAT_VERSION
from cnpg_unstick.saved.redact import Redactor
from cnpg_unstick.saved.wholeness import HEADING, NOTE, OBJECTS, length_of
from cnpg_unstick.sources.bundle import Bundle
from cnpg_unstick.sources.table import SOURCES
from cnpg_unstick.sources.usage import saved_usage


def save(folder: Path, clusters: Sequence[tuple[Bundle, Snapshot]]) -> None:
    """One Cluster goes into the folder itself, and each of several into a folder within it."""
    written: list[Path] = []
    try:
        if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
            raise InputError(
                f"{folder} is not an empty folder. Name a new one, so that nothing is overwritten."
            )
        for path, text in _files(folder, clusters):
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8", errors="replace", newline="\n") as stream:
                written.append(path)
                stream.write(text)
    except OSError as error:
        _remove(written, folder)
        raise InputError(f"Cannot write the bundle: {error.filename or folder}: {error.strerror}.") from error


def _files(folder: Path, clusters: Sequence[tuple[Bundle, Snapshot]]) -> Iterator[tuple[Path, str]]:
    """The notes come last, so whatever an interruption leaves is refused."""
    notes = []
    for bundle, snapshot in clusters:
        own = folder if len(clusters) == 1 else folder / _file_name(snapshot.cluster.key.replace("/", "_"))
        redactor, lengths = Redactor(snapshot), {}
        for name, text in _contents(bundle, snapshot, redactor):
            lengths[_file_name(name)] = length_of(text)
            yield own / _file_name(name), text
        notes.append(
            (own / NOTE, json.dumps(_note(bundle, snapshot, redactor) | {"files": lengths}, indent=2))
        )
    yield from notes


def _remove(written: list[Path], folder: Path) -> None:
    """So that the same folder can be named again."""
    with suppress(OSError):
        for path in written:
            path.unlink()
        for own in {path.parent for path in written} - {folder}:
            own.rmdir()


def _file_name(name: str) -> str:
    """Names that were read from a file may hold anything, `../` included."""
    return quote(name, safe="").lstrip(".")


def _contents(bundle: Bundle, snapshot: Snapshot, redactor: Redactor) -> Iterator[tuple[str, str]]:
    files = {OBJECTS: [redactor.object("Cluster", bundle.body)]}
    for source in SOURCES.values():
        for body in bundle.objects.get(source.subject, ()) if source.kind else ():
            files.setdefault(source.file, []).append(
                redactor.object(body.get("kind") or str(source.kind), body)
            )
    for name, items in files.items():
        text = yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": items})
        yield name, HEADING + text if name == OBJECTS else text
    for pod in snapshot.instances:
        answer = bundle.answers.get(pod.name)
        if pod.status and isinstance(answer, dict):
            yield pod.name + STATUS, json.dumps(redactor.answer(answer), indent=1) + "\n"
        elif pod.status_error:
            yield pod.name + STATUS_ERROR, pod.status_error + "\n"
        if pod.settings is not None:
            values = {
                name: redactor.setting(name, value).replace("'", "''") for name, value in pod.settings.items()
            }
            yield pod.name + CUSTOM_CONF, "".join(f"{name} = '{value}'\n" for name, value in values.items())


def _note(bundle: Bundle, snapshot: Snapshot, redactor: Redactor) -> Json:
    own_namespace = next(iter(bundle.objects.get(Subject.OWN_NAMESPACE, ())), None)
    return {
        "apiVersion": "cnpg-unstick.io/v1",
        "kind": BUNDLE_KIND,
        "formatVersion": FORMAT_VERSION,
        "metadata": {"namespace": snapshot.cluster.namespace, "name": snapshot.cluster.name},
        "savedAt": format_time(snapshot.now, precise=True),
        "savedAtIsInferred": bundle.now_is_inferred,
        "operatorSeenAt": bundle.operator_seen_at and format_time(bundle.operator_seen_at, precise=True),
        "progressAt": bundle.progress_at and format_time(bundle.progress_at, precise=True),
        "seenReplaying": bundle.seen_replaying,
        "read": sorted(SOURCES[subject].stored_as for subject in bundle.objects),
        "gaps": {
            SOURCES[subject].stored_as: without_credentials(why) for subject, why in bundle.gaps.items()
        },
        "placeHolders": snapshot.slot_holders or [],
        "ownNamespace": own_namespace and redactor.object("Namespace", own_namespace),
        "admission": [
            {"pod": pod, "accepted": a.accepted, "message": without_credentials(a.message)}
            for pod, a in bundle.admission.items()
        ],
        "staleParts": {pod.name: pod.template.stale_parts for pod in snapshot.instances},
        "operatorLog": bundle.objects.get(Subject.OPERATOR_LOG, []),
        "instanceLogs": bundle.objects.get(Subject.INSTANCE_LOGS, []),
        "metrics": [saved_usage(usage) for usage in snapshot.usage or ()],
        "kubernetes": bundle.kubernetes and dict(zip(("major", "minor"), bundle.kubernetes, strict=True)),
    }
