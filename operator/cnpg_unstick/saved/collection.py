"""Everything that was found in the files, indexed."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import PurePosixPath

from cnpg_unstick.kube.api import Json
from cnpg_unstick.model.errors import InputError
from cnpg_unstick.model.text import excerpt
from cnpg_unstick.saved.documents import read_documents
from cnpg_unstick.saved.files import File
from cnpg_unstick.saved.forms import bears_on_a_verdict, why_not_objects
from cnpg_unstick.saved.gitops.charts import Charts, may_be_a_template
from cnpg_unstick.saved.gitops.contents import contents_of, is_deployed, of_unreadable_file
from cnpg_unstick.saved.gitops.index import Index
from cnpg_unstick.saved.gitops.not_checked import NotChecked
from cnpg_unstick.saved.gitops.repository import Manifest, Repository
from cnpg_unstick.saved.gitops.variables import unsubstituted
from cnpg_unstick.saved.limits import reading
from cnpg_unstick.saved.objects import is_manifest, objects_in, past_times
from cnpg_unstick.saved.wholeness import Wholeness
from cnpg_unstick.sources.fields import BadObjectError, Fields, fields_of
from cnpg_unstick.sources.instance_logs import instance_lines
from cnpg_unstick.sources.log_entries import is_readable
from cnpg_unstick.sources.logs import operator_lines
from cnpg_unstick.sources.operator_pods import last_words
from cnpg_unstick.sources.pg_status import pod_that_answered
from cnpg_unstick.sources.rbac import RBAC_KINDS
from cnpg_unstick.sources.table import SOURCES

BUNDLE_KIND = "UnstickBundle"
STATUS, STATUS_ERROR, CUSTOM_CONF = ".status.json", ".status-error.txt", ".custom.conf"

_KINDS = frozenset(("Cluster", BUNDLE_KIND, *(source.kind for source in SOURCES.values() if source.kind)))
_REPORT_TIME = re.compile(r"report_cluster_[^/]*_(\d{4})-?(\d\d)-?(\d\d)[T_](\d\d)\D?(\d\d)\D?(\d\d)Z?/")


@dataclass(frozen=True, slots=True)
class Found:
    body: Json
    path: PurePosixPath
    namespace: str
    name: str
    cluster: str  # its `cnpg.io/cluster` label
    deployed_by: PurePosixPath | None = None  # the outermost kustomization

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def origin(self) -> str:
        return f"{self.path} (by {self.deployed_by})" if self.deployed_by else str(self.path)


# What an object is looked up by, for the kinds whose label does not tell.
_CONCERNS: dict[str, Callable[[Fields], str]] = {
    "Event": lambda event: event["involvedObject"].text("name"),
    **dict.fromkeys(
        ("Backup", "ScheduledBackup", "Pooler"), lambda each: each["spec"]["cluster"].text("name")
    ),
}


class Collection:
    def __init__(self, files: Iterable[File]) -> None:
        self.newest_in: dict[PurePosixPath, datetime] = {}
        self.report_time: datetime | None = None
        self.kubernetes: tuple[int, int] | None = None
        self.operator_lines: dict[str, list[Json]] = {}  # by Cluster
        self.operators_last_words: Json = {}
        self.warnings: list[str] = []
        self.not_checked: list[NotChecked] = []
        # Manifests of one name that separate overlays deploy, as to two Kubernetes clusters.
        self.namesakes: list[Found] = []
        self.roles_and_bindings: list[Json] = []
        self._unreadable_logs: list[PurePosixPath] = []
        self._objects: dict[str, dict[str, dict[str, Found]]] = defaultdict(dict)  # by kind, namespace, name
        self._concerning: dict[tuple[str, str, str], list[str]] = defaultdict(list)  # names, by subject
        self._about_pods: dict[tuple[str, str], dict[PurePosixPath, Json | str]] = defaultdict(dict)
        self._logs: dict[str, dict[PurePosixPath, list[Json]]] = defaultdict(dict)  # by writer, folder
        self._homes: Counter[tuple[str, str]] = Counter()  # how many namespaces have that kind and name
        self._index, self._charts = Index(), Charts()
        self._conflict: str | None = None
        self._wholeness = Wholeness()
        self._refused: InputError | None = None
        self._add_all(files)
        self._wholeness.check()  # first, since a cut is why such a file does not parse
        if self._refused:
            raise self._refused
        self._add_manifests()
        self.newest = max(self.newest_in.values(), default=None)
        if self._conflict:
            raise InputError(self._conflict)

    def of_kind(self, kind: str, namespace: str | None = None) -> list[Found]:
        by_namespace = self._objects[kind]
        chosen = by_namespace.values() if namespace is None else [by_namespace.get(namespace, {})]
        return [found for by_name in chosen for found in by_name.values()]

    def named(self, kind: str, names: Iterable[str], namespace: str) -> list[Found]:
        """Kinds that have no namespace are kept under the default one."""
        by_name = self._objects[kind].get(namespace, {})
        return [by_name[name] for name in names if name in by_name]

    def concerning(self, kind: str, namespace: str, *names: str) -> list[Found]:
        """The Events about these objects, or the other objects that belong to this Cluster."""
        found = (
            n for name in dict.fromkeys(names) for n in self._concerning.get((kind, namespace, name), ())
        )
        return self.named(kind, found, namespace)

    def about_pod(self, pod: Found, ending: str) -> Json | str | None:
        """Pods of several namespaces can share a name, so a file beside the pod's own is the one to trust."""
        by_folder = self._about_pods.get((pod.name, ending), {})
        is_unambiguous = len(by_folder) == 1 and self._homes["Pod", pod.name] == 1
        return by_folder.get(pod.path.parent, next(iter(by_folder.values())) if is_unambiguous else None)

    def lines_of(self, source: Found) -> list[Json]:
        """Of an instance or a Job. Where several namespaces share its name, only a log beside its own file counts."""
        by_folder = self._logs.get(source.name, {})
        is_unambiguous = self._homes[source.body["kind"], source.name] == 1
        folders = by_folder.values() if is_unambiguous else [by_folder.get(source.path.parent, [])]
        return [line for lines in folders for line in lines]

    def is_from_a_bundle(self, found: Found) -> bool:
        return self._wholeness.is_from_a_bundle(found.path)

    def unreadable_logs_of(self, cluster: Found) -> list[PurePosixPath]:
        """Such a log does not say whose it is, so only lying beside another Cluster rules it out."""
        others = {c.path.parent for c in self.of_kind("Cluster")} if self._unreadable_logs else set()
        return [p for p in self._unreadable_logs if p.parent == cluster.path.parent or p.parent not in others]

    def _add_all(self, files: Iterable[File]) -> None:
        templates = []
        for file in files:
            self._wholeness.add(file)
            if may_be_a_template(file):
                templates.append(file)  # its Chart.yaml may come later
            else:
                self._add_or_skip(file)
        for file in templates:
            if not self._charts.takes(file):
                self._add_or_skip(file)

    def _add_manifests(self) -> None:
        files = self._index.given.values()
        if self._objects["Cluster"] and not any(file.clusters for file in files):
            # A dump shows what was deployed, whatever lies beside it.
            manifests = [Manifest(body, file.path) for file in files for body in file.manifests]
        else:
            repository = Repository(self._index)
            manifests = repository.manifests()
            self.warnings += repository.warnings
            self.not_checked += self._charts.not_checked()
        for manifest in manifests:
            with reading(manifest.path):
                self._add_manifest(manifest)

    def _add_manifest(self, manifest: Manifest) -> None:
        left_out = unsubstituted(manifest.path, manifest.body) if manifest.body["kind"] == "Cluster" else None
        if left_out is None:
            self._add_object(manifest.body, manifest.path, manifest.deployed_by)
        elif left_out not in self.not_checked:
            self.not_checked.append(left_out)

    def _add_or_skip(self, file: File) -> None:
        """A repository holds all sorts of files. One that may bear on a verdict is never passed over."""
        try:
            self._add_file(file)
        except (InputError, BadObjectError) as error:
            cause = str(error) if isinstance(error, InputError) else f"{file.path}: {error}."
            if file.is_named or bears_on_a_verdict(file.text):
                self._refused = self._refused or InputError(cause)
            self._index.add(of_unreadable_file(file, cause))
            self.warnings.append(f"Skipped {cause}")

    def _add_file(self, file: File) -> None:
        name, folder = file.path.name, file.path.parent
        if file.unreadable and (file.is_named or not file.is_log):
            raise InputError(f"{file.path}: {file.unreadable}.")
        if stamp := _REPORT_TIME.search(str(file.path)):
            with suppress(ValueError):  # it only looks like a date
                self.report_time = datetime.fromisoformat("{}{}{}T{}{}{}Z".format(*stamp.groups()))
        if name.endswith(CUSTOM_CONF):
            self._about_pods[name.removesuffix(CUSTOM_CONF), CUSTOM_CONF][folder] = file.text
        elif name.endswith(STATUS_ERROR):
            self._about_pods[name.removesuffix(STATUS_ERROR), STATUS][folder] = _error_in(file.text)
        elif name.endswith(STATUS):
            self._add_answer(file)
        elif file.is_log:
            self._add_log(file)
        elif cause := why_not_objects(file.text):
            raise InputError(f"{file.path}: {cause}.")
        else:
            documents = read_documents(file)
            self._index.add(contents_of(file.path, documents))
            for body in objects_in(documents):
                self._charts.add(file.path, body)
                if not is_deployed(body):
                    self._add_object(body, file.path)

    def _add_answer(self, file: File) -> None:
        """An answer names its own pod, whatever its file is called."""
        answer, named = _answer_in(file), file.path.name.removesuffix(STATUS)
        pod = (isinstance(answer, dict) and pod_that_answered(answer)) or named
        if pod == named:
            self._about_pods[pod, STATUS][file.path.parent] = answer
        else:
            self._about_pods[pod, STATUS].setdefault(file.path.parent, answer)
            self.warnings.append(f"{file.path} holds the answer of {excerpt(pod, 80)}, and not of {named}.")

    def _add_log(self, file: File) -> None:
        text = file.text
        for source, lines in instance_lines(text).items():
            self._logs[source].setdefault(file.path.parent, []).extend(lines)
        self.operator_lines |= operator_lines(text)
        if '"logging_pod"' not in text:  # an instance's manager logs the same errors
            self.operators_last_words |= last_words(text)
        if not is_readable(text):
            self._unreadable_logs.append(file.path)
            look = "it is not what kubectl logs prints for CloudNativePG" if text.strip() else "it is empty"
            self.warnings.append(f"Cannot read the log {file.path}: {file.unreadable or look}.")

    def _add_object(self, body: Json, path: PurePosixPath, deployed_by: PurePosixPath | None = None) -> None:
        kind = body["kind"]
        fields = fields_of(str(kind), body)
        if kind == BUNDLE_KIND:
            self._wholeness.add_note(path, fields)
        if kind in RBAC_KINDS:
            self.roles_and_bindings.append(body)
        elif kind == "PgStatus":
            self._about_pods[pod_that_answered(body), STATUS][path.parent] = body
        elif kind == "Version" and (
            v := re.match(r"v(\d{1,4})\.(\d{1,4})", fields["serverVersion"].text("gitVersion"))
        ):
            self.kubernetes = int(v[1]), int(v[2])
        elif kind in _KINDS and not (kind == "Deployment" and is_manifest(body)):  # it would seem to be down
            metadata = fields["metadata"]
            cluster = metadata["labels"].text("cnpg.io/cluster")
            namespace, name = metadata.text("namespace", "default"), metadata.text("name")
            found = Found(body, path, namespace, name, cluster, deployed_by)
            self._keep(found, _CONCERNS[kind](fields) if kind in _CONCERNS else cluster)
            if newest := max(filter(None, (self.newest_in.get(path), *past_times(fields))), default=None):
                self.newest_in[path] = newest

    def _keep(self, found: Found, concerns: str) -> None:
        kind = found.body["kind"]
        by_name = self._objects[kind].setdefault(found.namespace, {})
        earlier = by_name.setdefault(found.name, found)
        if earlier is found:
            self._concerning[kind, found.namespace, concerns].append(found.name)
            self._homes[kind, found.name] += 1
            return
        if kind == "Cluster" and earlier.deployed_by and found.deployed_by not in (None, earlier.deployed_by):
            seen = (each for each in (earlier, *self.namesakes) if each.key == found.key)
            if _version(found) not in map(_version, seen):
                self.namesakes.append(found)
            return
        if kind == "Cluster" and _version(earlier) != _version(found):
            ways = "with different specs" if is_manifest(found.body) else "as it was at different moments"
            self._conflict = self._conflict or (
                f"{earlier.origin} and {found.origin} hold Cluster {found.key} {ways}. Pass the files of one."
            )
        by_name[found.name] = max(earlier, found, key=lambda candidate: (len(v := _version(candidate)), v))


def _version(found: Found) -> str:
    metadata = fields_of("", found.body)["metadata"]
    ours = sorted(pair for pair in metadata.mapping("annotations").items() if pair[0].startswith("cnpg"))
    return metadata.text("resourceVersion") or repr((found.body.get("spec"), ours))


def _answer_in(file: File) -> Json | str:
    try:
        [answer] = read_documents(file)
    except (InputError, ValueError):
        answer = None
    return answer if isinstance(answer, dict) else f"the answer in {file.path.name} is not a JSON object"


def _error_in(text: str) -> str:
    """A status line, then the body, which may be a Kubernetes Status."""
    status, _, body = text.strip().partition("\n")
    message = re.search(r'"message":"((?:[^"\\]|\\.)*)"', body)
    return ": ".join(filter(None, (status, message[1] if message else body))) or "no answer"
