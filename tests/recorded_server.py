"""An API server on loopback that serves one Case, and fails whichever reads a test names."""

import json
import re
import threading
from contextlib import contextmanager
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

from cnpg_unstick.model.snapshot import Subject
from tests.cases import folder_of

LISTS = {
    "pods": Subject.PODS,
    "jobs": Subject.JOBS,
    "persistentvolumeclaims": Subject.PVCS,
    "events": Subject.EVENTS,
    "nodes": Subject.NODES,
    "poddisruptionbudgets": Subject.BUDGETS,
    "objectstores": Subject.OBJECT_STORES,
    "backups": Subject.BACKUPS,
    "scheduledbackups": Subject.SCHEDULES,
    "poolers": Subject.POOLERS,
}


def refusal(status, message="no", **headers):
    """As the API server words its own."""
    return status, {"kind": "Status", "message": message, "code": status}, headers


BUSY = 429, "Too many requests, please try again later.", {"Retry-After": "30"}
POD_OUT_OF_REACH = refusal(503, "error trying to reach service: dial tcp 10.0.0.7:8000: i/o timeout")
HANGS, HANGS_UP = "hangs", "hangs up"


class RecordedServer:
    def __init__(self, case, recording):
        self.case, self.recording = case, recording
        self.namespace, self.name = (case.cluster["metadata"][key] for key in ("namespace", "name"))
        self.failing = {}  # the answer by a pattern of the path. A list of answers is used up
        self.metrics = {}  # by pod
        self.others = []  # Deployments, Leases and Namespaces, beside the operator's
        self.requests, self.written, self.closing = [], [], threading.Event()

    def get(self, path, query):
        self.requests.append(path)
        for pattern, failure in self.failing.items():
            if failure and re.search(pattern, path):
                return failure.pop() if isinstance(failure, list) else failure
        found = self._find(path.split("/"), query)
        return refusal(404, "not found") if found is None else (200, found, {})

    def _find(self, parts, query):
        match parts:
            case [*_, pod, "proxy", "pg", "status" as page] | [*_, pod, "proxy", "metrics" as page]:
                return (self.metrics if page == "metrics" else self.case.answers).get(pod.split(":")[1])
            case [*_, pod, "log"]:
                return self._log(pod, *query["container"])
            case [*_, "clusters", self.name]:
                return self.case.cluster
            case [*_, "clusters"]:
                return {"items": [self.case.cluster]}
            case [*_, "persistentvolumes" | "objectstores" as plural, name]:
                bodies = self.case.objects.get(LISTS.get(plural, Subject.VOLUMES), ())
                return next((body for body in bodies if body["metadata"]["name"] == name), None)
            case [*_, "namespaces", name]:
                return next(iter(self._objects("Namespace", None, name)), {"metadata": {"name": name}})
            case [*_, namespace, "leases", name]:
                return next(iter(self._objects("Lease", namespace, name)), None)
            case [*where, "deployments" | "leases" as plural]:
                namespace = where[-1] if "namespaces" in where else None
                found = self._objects(plural[:-1].title(), namespace)
                return {"items": [body for body in found if _is_selected(body, query)]}
            case [*_, plural]:
                return {"items": self.case.objects.get(LISTS.get(plural), [])}

    def _log(self, pod, container):
        name = {"manager": "operator", "plugin-barman-cloud": f"{pod}.sidecar"}.get(container, pod)
        log = folder_of(self.recording) / f"{name}.log"
        return log.read_text() if log.exists() else None

    def _objects(self, kind, namespace, name=None):
        return [
            body
            for body in (*self.case.objects.get(Subject.OPERATOR, ()), *self.others)
            if body["kind"] == kind
            and namespace in (None, body["metadata"].get("namespace"))
            and name in (None, body["metadata"]["name"])
        ]

    def send(self, path, body, query):
        if "dryRun" not in query:
            self.written.append(body)
        if path.endswith("/status") and "dryRun" not in query:
            self.case.status["conditions"] = body["status"]["conditions"]
        return 200, {"status": {"allowed": True}}, {}

    @contextmanager
    def listening(self, folder):
        with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as http:
            http.recorded, self.kubeconfig = self, folder / "kubeconfig"
            cluster = {"server": f"http://127.0.0.1:{http.server_port}"}
            context = {"cluster": "own", "namespace": self.namespace}
            config = {
                "clusters": [{"name": "own", "cluster": cluster}],
                "contexts": [{"name": "own", "context": context}],
                "current-context": "own",
            }
            self.kubeconfig.write_text(json.dumps(config))
            threading.Thread(target=http.serve_forever, args=(0.01,)).start()
            try:
                yield self
            finally:
                self.closing.set()
                http.shutdown()


def _is_selected(body, query):
    metadata = body["metadata"]
    facts = {f"metadata.name={metadata['name']}", *map("=".join, metadata.get("labels", {}).items())}
    return facts.issuperset([*query.get("labelSelector", ()), *query.get("fieldSelector", ())])


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_GET(self):
        url = urlsplit(self.path)
        self._answer(self.server.recorded.get(unquote(url.path), parse_qs(url.query)))

    def do_POST(self):
        url, body = urlsplit(self.path), json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self._answer(self.server.recorded.send(url.path, body, parse_qs(url.query)))

    def do_PATCH(self):
        self.do_POST()

    def _answer(self, answer):
        if answer in (HANGS, HANGS_UP):
            self.server.recorded.closing.wait(10 if answer == HANGS else 0)
            self.close_connection = True
            return
        status, body, headers = answer
        content = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(content)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def date_time_string(self, timestamp=None):
        """The client goes by this clock, so it sees the recording's time."""
        return format_datetime(self.server.recorded.case.now, usegmt=True)

    def log_message(self, *_):
        pass
