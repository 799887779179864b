"""Notices Helm charts that make a Cluster, and gives the command that would render each."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import PurePosixPath

from cnpg_unstick.kube.api import Json
from cnpg_unstick.model.text import excerpt
from cnpg_unstick.saved.files import File
from cnpg_unstick.saved.gitops.layer import argo_cd_sources
from cnpg_unstick.saved.gitops.not_checked import NotChecked
from cnpg_unstick.sources.fields import Fields

_CHART, _REPOSITORY = "cluster", "https://cloudnative-pg.github.io/charts"
_KIND = re.compile(r"""\bkind["']?:\s*["']?Cluster\b""")


def _makes_a_cluster(text: str) -> bool:
    return "postgresql.cnpg.io/" in text and _KIND.search(text) is not None


def may_be_a_template(file: File) -> bool:
    return "templates" in file.path.parts[:-1] and "{{" in file.text


class Charts:
    def __init__(self) -> None:
        self._folders: set[PurePosixPath] = set()
        self._found: dict[NotChecked, None] = {}
        self._releases: list[tuple[PurePosixPath, Fields]] = []
        self._sources: dict[tuple[str, str], Fields] = {}  # Flux's, by kind and name

    def add(self, path: PurePosixPath, body: Json) -> None:
        document, group = Fields(body, "its "), str(body.get("apiVersion")).partition("/")[0]
        if path.name == "Chart.yaml":
            self._folders.add(path.parent)
            if any(each.text("name") == _CHART for each in document.each("dependencies")):
                self._add_folder(path, path.parent, f"this chart depends on the chart {_CHART}")
        elif "helmCharts" in body:
            for chart in document.each("helmCharts"):
                if _is_of_a_cluster(chart.text("name"), chart["valuesInline"]):
                    command = ["kubectl", "kustomize", "--enable-helm", str(path.parent)]
                    self._add(path, f"it takes in the Helm chart {chart.text('name')}", shlex.join(command))
        elif group == "helm.toolkit.fluxcd.io":
            self._of_release(path, document)  # so that a malformed one is reported with its file
            self._releases.append((path, document))
        elif group == "source.toolkit.fluxcd.io":
            self._sources[str(body["kind"]), document["metadata"].text("name")] = document["spec"]
        elif group == "argoproj.io":
            self._add_application(path, document)

    def takes(self, file: File) -> bool:
        """Whether it is a chart's template. Ask once every Chart.yaml is added."""
        folders = (parent.parent for parent in file.path.parents if parent.name == "templates")
        chart = next((f for f in folders if f in self._folders or os.path.lexists(f / "Chart.yaml")), None)
        if chart and _makes_a_cluster(file.text):
            self._add_folder(file.path, chart, "this is a Helm chart's template of a Cluster")
        return chart is not None

    def not_checked(self) -> Iterator[NotChecked]:
        yield from self._found
        for path, release in self._releases:
            if found := self._of_release(path, release):
                yield found

    def _add(self, path: PurePosixPath, what: str, command: str) -> None:
        self._found[_not_checked(path, what, command)] = None

    def _add_folder(self, path: PurePosixPath, chart: PurePosixPath, what: str) -> None:
        folder = str(chart) if chart.is_absolute() else f"./{chart}"
        self._add(path, what, shlex.join(["helm", "template", folder, "--dependency-update"]))

    def _add_application(self, path: PurePosixPath, application: Fields) -> None:
        name = application["metadata"].text("name")
        for spec, source in argo_cd_sources(application):
            chart, url = source.text("chart"), source.text("repoURL")
            if _is_of_a_cluster(chart or url, source["helm"]):
                release, namespace = (
                    source["helm"].text("releaseName", name),
                    spec["destination"].text("namespace"),
                )
                command = _template(
                    release, chart, url, source.text("targetRevision"), namespace, "VALUES.yaml"
                )
                self._add(path, f"Application {name} installs the Helm chart {chart or url}", command)

    def _of_release(self, path: PurePosixPath, release: Fields) -> NotChecked | None:
        spec, name = release["spec"], release["metadata"].text("name")
        reference = self._source(spec["chartRef"])
        wanted = spec["chart"]["spec"] or reference
        chart, url = wanted.text("chart"), (self._source(wanted["sourceRef"]) or reference).text("url")
        called = chart or url or spec["chartRef"].text("name")
        if not _is_of_a_cluster(called, spec["values"]):
            return None
        version = wanted.text("version") or wanted["ref"].text("tag") or wanted["ref"].text("semver")
        namespace = spec.text("targetNamespace") or release["metadata"].text("namespace")
        query = f'select(.kind == "HelmRelease" and .metadata.name == "{name}") | .spec.values'
        helm = _template(spec.text("releaseName", name), chart, url, version, namespace, "-")
        what = f"HelmRelease {name} installs the Helm chart {called}"
        more = ", with more values from valuesFrom that you must add" if "valuesFrom" in spec else ""
        return _not_checked(path, what + more, f"{shlex.join(['yq', query, str(path)])} | {helm}")

    def _source(self, reference: Fields) -> Fields:
        return self._sources.get((reference.text("kind"), reference.text("name")), Fields({}, ""))


def _is_of_a_cluster(chart: str, values: Fields) -> bool:
    """Many other charts take whole objects among their values."""
    is_the_chart = chart.rpartition("/")[2] in (_CHART, "cnpg-cluster", "cloudnative-pg-cluster")
    return is_the_chart or _makes_a_cluster(repr(values.data).replace("\\n", "\n"))


def _template(release: str, chart: str, url: str, version: str, namespace: str, values: str) -> str:
    url = re.sub("(?<=://)[^/]*@", "", url)
    if url and (not chart or not url.startswith("http")):
        source = ["oci://" + "/".join(filter(None, (url.removeprefix("oci://").rstrip("/"), chart)))]
    else:
        source = [chart or _CHART, "--repo", url or (_REPOSITORY if chart in ("", _CHART) else "URL")]
    options = {"--version": version, "--namespace": namespace, "--values": values}
    flags = (word for flag, value in options.items() if value for word in (flag, value))
    return shlex.join(["helm", "template", release, *source, *flags])


def _not_checked(path: PurePosixPath, what: str, command: str) -> NotChecked:
    what = excerpt(re.sub("(?<=://)[^/]*@", "", what))
    return NotChecked(path, f"{path}: {what}. To check it: {command} | cnpg-unstick preflight -f -")
