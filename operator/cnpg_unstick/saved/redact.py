"""Keeps of each object only what a verdict is made from, and of that, nothing that may be secret."""

import hashlib
import json
import re
import secrets
from contextlib import suppress
from dataclasses import replace
from typing import Any

from cnpg_unstick.cnpg.diff import is_safe_to_show
from cnpg_unstick.cnpg.hashes import rebuild_all
from cnpg_unstick.cnpg.operator import RESTARTED_AT
from cnpg_unstick.cnpg.schema import KNOWN_FIELDS
from cnpg_unstick.cnpg.unrecoverable import MARK
from cnpg_unstick.diagnosis.restorable import ledger_of
from cnpg_unstick.kube.api import Json
from cnpg_unstick.model.loose import mapping_at, mappings_at
from cnpg_unstick.model.policy import PREFIX
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.text import HIDDEN, excerpt, without_credentials
from cnpg_unstick.sources.fields import BadObjectError, Fields
from cnpg_unstick.sources.pod import filling_command
from cnpg_unstick.sources.record import NOTE
from cnpg_unstick.sources.related import OLM_TARGETS, PROVISIONER
from cnpg_unstick.sources.table import SOURCES
from cnpg_unstick.sources.trim import METADATA, trimmed

_CONTAINERS = "containers.{name,image,resources} initContainers.{name,image,resources,restartPolicy}"
_KEPT = {
    "Cluster": """
        spec.{instances,imageName,imageCatalogRef,minSyncReplicas,maxSyncReplicas,resources,affinity,storage}
        spec.{walStorage,primaryUpdateMethod,primaryUpdateStrategy,smartShutdownTimeout,startDelay}
        spec.{enablePDB,schedulerName,topologySpreadConstraints} spec.probes.liveness.isolationCheck.enabled
        spec.{nodeMaintenanceWindow,replicationSlots} spec.replica.{enabled,self,primary,source,minApplyDelay}
        spec.plugins.{name,enabled,isWALArchiver} spec.tablespaces.{name,temporary,storage}
        spec.{plugins,externalClusters.plugin}.{name,enabled,parameters.barmanObjectName}
        spec.env.{name,valueFrom} spec.{envFrom,priorityClassName}
        spec.projectedVolumeTemplate.sources.{secret,configMap}.name
        spec.bootstrap.recovery.{backup.name,volumeSnapshots.storage.name}
        spec.{backup,externalClusters}.barmanObjectStore.serverName spec.externalClusters.connectionParameters.sslmode
        spec.backup.volumeSnapshot.online spec.plugins.parameters.serverName status.certificates.expirations
        spec.certificates.{serverCASecret,serverTLSSecret,clientCASecret,replicationTLSSecret}
        status.{firstRecoverabilityPoint,firstRecoverabilityPointByMethod,lastSuccessfulBackupByMethod,lastFailedBackup}
        spec.externalClusters.name spec.bootstrap.recovery.source status.pluginStatus.{name,capabilities}
        status.{instancesReportedState,currentPrimaryFailingSinceTimestamp}
        spec.postgresql.{shared_preload_libraries,enableAlterSystem,synchronous,syncReplicaElectionConstraint}
        spec.postgresql.extensions.{name,extension_control_path,dynamic_library_path}
        status.{phase,phaseReason,conditions,currentPrimary,targetPrimary,instances,readyInstances,instanceNames}
        status.{currentPrimaryTimestamp,targetPrimaryTimestamp,instancesStatus,topology,image,danglingPVC}
        status.{resizingPVC,availableArchitectures,cloudNativePGOperatorHash,cloudNativePGCommitHash}
        status.{onlineUpdateEnabled,switchReplicaClusterStatus,systemID} status.pgDataImageInfo.{image,majorVersion}
        status.pgDataImageInfo.extensions.{name,extension_control_path,dynamic_library_path}""",
    **{source.kind: source.kept_fields for source in SOURCES.values() if source.kind},
}
_POD_OF_AN_ANSWER = "metadata.{name,namespace,uid,creationTimestamp} spec.containers.name status.phase"
_ANNOTATIONS = frozenset(
    f"cnpg.io/{name}"
    for name in """fencedInstances hibernation operatorVersion pvcStatus reconcilePodSpec reconciliationLoop
    skipWalArchiving""".split()  # noqa: SIM905
) | {RESTARTED_AT, MARK, PROVISIONER}
_OPERATOR_VARIABLES = ("OPERATOR_IMAGE_NAME", "WATCH_NAMESPACE")
_IDENTIFIER = re.compile(r"[\w./:@+-]*")
_PROSE = ("message", "error", "phase", "phaseReason", "mightBeUnavailableMaskedError")
_LONGEST_MESSAGE = 2000  # more than any reader quotes


def _cleaned(value: Any, key: str = "", *, is_reported: bool = False) -> Any:
    """What a program reported may be a message anywhere, since whole sections are kept, with unknown fields."""
    if isinstance(value, list):
        return [_cleaned(item, key, is_reported=is_reported) for item in value]
    if isinstance(value, dict):
        return {k: _cleaned(v, k, is_reported=is_reported or k == "status") for k, v in value.items()}
    if not isinstance(value, str):
        return value
    is_message = key in _PROSE or (is_reported and not _IDENTIFIER.fullmatch(value))
    return excerpt(value, _LONGEST_MESSAGE) if is_message else without_credentials(value)


def _is_quoted(kind: str, condition: Json) -> bool:
    """Whether a verdict may quote this condition's message. Our own conditions only repeat a verdict."""
    name = str(condition.get("type"))
    return not name.startswith(PREFIX) if kind == "Cluster" else name == "PodScheduled"


class Redactor:
    """A hidden setting changes the hashes, so those are replaced too: the bundle stays a consistent proof."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._salt = secrets.token_bytes(16)
        self._snapshot, postgres = snapshot, snapshot.cluster.postgres
        self._parameters = {name: self.setting(name, value) for name, value in postgres.parameters.items()}
        cluster = replace(snapshot.cluster, postgres=replace(postgres, parameters=self._parameters))
        before, after = rebuild_all(snapshot).by_pod, rebuild_all(replace(snapshot, cluster=cluster)).by_pod
        ledger = ledger_of(snapshot)
        self._failures_told = [
            each.name for method in ledger.methods for each in ledger.failures(method)[-1:]
        ]
        self._hashes = {before[pod].hash: after[pod].hash for pod in before}

    def _digest(self, text: str) -> str:
        return hashlib.sha256(self._salt + text.encode(errors="replace")).hexdigest()

    def setting(self, name: str, value: str) -> str:
        if is_safe_to_show(name, value):
            return value
        # Managers differ in how they escape these, so one of them has to survive.
        return f"hidden-{self._digest(value)[:12]}" + "\\" * any(c in value for c in "\\\n\r\t\b\f")

    def answer(self, body: Json) -> Json:
        answer: Json = _cleaned(body, is_reported=True)
        if "pod" in answer:
            answer["pod"] = trimmed(answer["pod"], _POD_OF_AN_ANSWER)
        reported = answer.get("loadedConfigurationHash")
        hid_something = self._parameters != self._snapshot.cluster.postgres.parameters
        if reported and isinstance(reported, str) and hid_something:
            answer["loadedConfigurationHash"] = self._hashes.get(reported) or self._digest(reported)
        return answer

    def object(self, kind: str, body: Json) -> Json:
        kept: Json = {**_cleaned(trimmed(body, f"{METADATA} {_KEPT[kind]}")), "kind": kind}
        self._drop_unread_messages(kind, kept)
        metadata = kept["metadata"] = mapping_at(kept, "metadata")
        if annotations := _annotations(mapping_at(body, "metadata", "annotations")):
            metadata["annotations"] = annotations
        if kind == "Cluster":
            self._finish_cluster(kept, mapping_at(body, "spec"))
        if kind == "Pod":
            _keep_filling_command(mapping_at(kept, "spec"), mapping_at(body, "spec"))
        template = mapping_at(kept, "spec", "template")
        pod = mapping_at(body, "spec", "template", "metadata")
        if kind == "Deployment" and (targets := mapping_at(pod, "annotations").get(OLM_TARGETS)):
            template["metadata"] = {"annotations": {OLM_TARGETS: targets}}
        for container in mappings_at(template, "spec", "containers"):
            container["env"] = [
                v for v in mappings_at(container, "env") if v.get("name") in _OPERATOR_VARIABLES
            ]
            container["args"] = [
                a for a in container.get("args") or () if str(a).startswith("--leader-elect")
            ]
        return kept

    def _drop_unread_messages(self, kind: str, kept: Json) -> None:
        for condition in mappings_at(kept, "status", "conditions"):
            if not _is_quoted(kind, condition):
                condition.pop("message", None)
        if kind == "Backup" and mapping_at(kept, "metadata").get("name") not in self._failures_told:
            mapping_at(kept, "status").pop("error", None)
        if kind == "Event":
            told = mapping_at(kept, "involvedObject").get("name"), kept.get("reason")
            if all((event.about, event.reason) != told for event in self._snapshot.events or ()):
                kept.pop("message", None)

    def _finish_cluster(self, kept: Json, spec: Json) -> None:
        kept_spec = kept["spec"] = mapping_at(kept, "spec")
        postgresql = kept_spec["postgresql"] = {
            **mapping_at(kept_spec, "postgresql"),
            "parameters": self._parameters,
        }
        kept_spec |= dict.fromkeys(spec.keys() - KNOWN_FIELDS["spec"], HIDDEN)
        postgresql |= dict.fromkeys(
            mapping_at(spec, "postgresql").keys() - KNOWN_FIELDS["spec.postgresql"], HIDDEN
        )
        if self._snapshot.cluster.awaits_promotion:
            kept_spec["replica"] = {**mapping_at(kept_spec, "replica"), "promotionToken": HIDDEN}
        if changed_at := self._snapshot.cluster.spec_changed_at:
            kept["metadata"]["managedFields"] = [{"time": changed_at.isoformat(), "fieldsV1": {"f:spec": {}}}]


def _keep_filling_command(kept: Json, spec: Json) -> None:
    for pruned, whole in zip(
        mappings_at(kept, "initContainers"), mappings_at(spec, "initContainers"), strict=True
    ):
        with suppress(BadObjectError):
            if command := filling_command(Fields(whole, "init container")):
                pruned["command"] = command


def _annotations(annotations: Json) -> Json:
    kept = {
        key: value
        for key, value in annotations.items()
        if key in _ANNOTATIONS or key.lower().startswith(PREFIX)
    }
    if NOTE in kept:
        kept[NOTE] = _record(kept[NOTE])
    if "cnpg.io/podPatch" in annotations:
        kept["cnpg.io/podPatch"] = HIDDEN
    try:
        pod_spec = json.loads(annotations["cnpg.io/podSpec"])
    except (KeyError, TypeError, ValueError, RecursionError):
        return kept
    return kept | {
        "cnpg.io/podSpec": json.dumps(_cleaned(trimmed(pod_spec, f"{_CONTAINERS} nodeSelector tolerations")))
    }


def _record(note: Any) -> Any:
    """A failure quotes a refusal, and an earlier release quoted more of it."""
    try:
        record = json.loads(note)
        failure = excerpt(record["failure"], _LONGEST_MESSAGE)
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError):
        return note
    return note if failure == record["failure"] else json.dumps({**record, "failure": failure})
