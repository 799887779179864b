"""What a pod answers to GET /pg/status."""

from typing import NamedTuple

from cnpg_unstick.sandbox.model.cluster import Cluster
from cnpg_unstick.sandbox.model.configuration import slot_name
from cnpg_unstick.sandbox.model.documents import Json, micro_timestamp
from cnpg_unstick.sandbox.model.instance import EXCUSED, PENDING, EndpointFault, Instance, Pod, Stage

_SEGMENT = 2**24
_ARCHIVE_TIMEOUT = 300
_NO_DATABASE = "failed to connect to `user=postgres database=postgres`: /controller/run/.s.PGSQL.5432"
_NO_SOCKET = "no such file or directory"
_EXCUSES = {
    Stage.STARTING: _NO_SOCKET,
    Stage.RECOVERING: "FATAL: the database system is not yet accepting connections (SQLSTATE 57P03)",
}


class Answer(NamedTuple):
    """As seen through the API server's proxy."""

    status: int
    body: Json | str


NO_POD = Answer(404, "pod not found")
NO_ADDRESS = Answer(400, "address not allowed")
REFUSED = Answer(503, "error trying to reach service: connection refused")
HANGS = Answer(504, "no answer")

_FAULTY = {
    EndpointFault.ERROR: Answer(500, "pq: sorry, too many clients already"),
    EndpointFault.HANG: HANGS,
    EndpointFault.NONSENSE: Answer(200, "<html><body>It works!</body></html>"),
}


def answer(cluster: Cluster, instance: Instance) -> Answer:
    pod = instance.pod
    if pod is None:
        return NO_POD
    if instance.node in cluster.environment.silent_nodes:
        return HANGS
    if pod.stage is Stage.INITIALIZING:
        return NO_ADDRESS
    if pod.stage in PENDING or pod.stage is Stage.CRASHED:
        return REFUSED
    if instance.faults.endpoint:
        return _FAULTY[instance.faults.endpoint]
    if pod.stage is Stage.RUNNING:
        return Answer(200, _report(cluster, instance, pod))
    if pod.stage in EXCUSED:
        excuse = {
            "mightBeUnavailable": True,
            "mightBeUnavailableMaskedError": f"{_NO_DATABASE}: {_NO_SOCKET}",
        }
        return Answer(200, _blank_report(cluster, instance, pod) | excuse)
    return Answer(500, f"{_NO_DATABASE}: {_EXCUSES.get(pod.stage, 'the database system is shutting down')}")


def _blank_report(cluster: Cluster, instance: Instance, pod: Pod) -> Json:
    return {
        "systemID": "",
        "isPrimary": instance.leads and not cluster.is_replica,
        "replayPaused": False,
        "pendingRestart": False,
        "pendingRestartForDecrease": False,
        "isWalReceiverActive": False,
        "isPgRewindRunning": False,
        "mightBeUnavailable": False,
        "node": "",
        "pod": {"metadata": {"name": instance.name}},
        "executableHash": "",
        "instanceManagerVersion": pod.manager.version,
        "instanceArch": "amd64",
        "isInstanceManagerUpgrading": False,
        "isPodReady": False,
    }


def _report(cluster: Cluster, instance: Instance, pod: Pod) -> Json:
    report = _blank_report(cluster, instance, pod) | {
        "systemID": cluster.status["systemID"],
        "timeLineID": instance.timeline,
        "pendingRestart": instance.awaits_restart,
        "pendingRestartForDecrease": instance.awaits_decrease,
        "executableHash": pod.manager.executable_hash,
        "lastArchivedWALTime": "-infinity",
        "lastFailedWALTime": "-infinity",
    }
    if sha256 := instance.reported_hash:
        report["loadedConfigurationHash"] = sha256
    if slots := _slots(cluster, instance):
        report["replicationSlotsInfo"] = slots
    if report["isPrimary"]:
        for each in cluster.instances.values():
            if each.joining_since and not each.pod:
                sent = 0 if each.faults.disconnected else int(cluster.now - each.joining_since) * _SEGMENT
                report["pgStatBasebackupsInfo"] = [{"backup_streamed": sent}]
        return report | _archiver(cluster, instance) | _senders(cluster, instance, pod)
    return report | {
        "receivedLsn": _lsn(instance.received),
        "replayLsn": _lsn(instance.replayed),
        "replayPaused": instance.replay_paused,
        "isWalReceiverActive": instance.streaming or instance.leads,
    }


def _archiver(cluster: Cluster, primary: Instance) -> Json:
    segment = int(primary.received) // _SEGMENT
    since = cluster.archiving_failing_since
    waiting = 0 if since is None else 1 + int(cluster.now - since) // _ARCHIVE_TIMEOUT
    report: Json = {
        "currentWAL": _wal_name(primary, segment),
        "lastArchivedWAL": _wal_name(primary, segment - waiting - 1),
        "lastArchivedWALTime": micro_timestamp(since or cluster.now),
    }
    if not waiting:
        return report | {"isArchivingWAL": True}
    return report | {
        "lastFailedWAL": _wal_name(primary, segment - waiting),
        "lastFailedWALTime": micro_timestamp(cluster.now),
        "readyWalFiles": waiting,
    }


def _senders(cluster: Cluster, primary: Instance, pod: Pod) -> Json:
    quorum = pod.configuration.quorum if pod.configuration else None
    streaming = {name: each for name, each in cluster.instances.items() if each.streaming}
    states = dict.fromkeys(streaming, ("async", 0))
    if quorum:
        for place, name in enumerate(name for name in quorum.names if name in streaming):
            by_priority = ("sync" if place < quorum.number else "potential", quorum.names.index(name) + 1)
            states[name] = ("quorum", 1) if quorum.method == "ANY" else by_priority
    position = _lsn(primary.received)
    senders = [
        {
            "applicationName": name,
            "state": "streaming",
            "receivedLsn": position,
            "writeLsn": position,
            "flushLsn": position,
            "replayLsn": _lsn(standby.replayed),
            "writeLag": "00:00:00",
            "flushLag": "00:00:00",
            "replayLag": "00:00:00",
            "syncState": states[name][0],
            "syncPriority": str(states[name][1]),
        }
        for name, standby in streaming.items()
    ]
    return {"currentLsn": position, "replicationInfo": senders} if senders else {"currentLsn": position}


def _slots(cluster: Cluster, instance: Instance) -> list[Json]:
    if cluster.is_replica or not instance.leads:  # the manager asks only a true primary
        return []
    physical = [
        {
            "slotName": slot_name(cluster.spec, name),
            "slotType": "physical",
            "restartLsn": _lsn(standby.received),
            "walStatus": "reserved",
            "active": standby.streaming,
        }
        for name, standby in cluster.instances.items()
        if standby is not instance
    ]
    logical = [
        {
            "slotName": name,
            "plugin": "pgoutput",
            "slotType": "logical",
            "database": "app",
            "restartLsn": _lsn(instance.received),
            "walStatus": "reserved",
            "active": True,
        }
        for name in instance.logical_slots
    ]
    return physical + logical


def _lsn(position: float) -> str:
    return "{:X}/{:X}".format(*divmod(int(position), 2**32))


def _wal_name(instance: Instance, segment: int) -> str:
    return "{:08X}{:08X}{:08X}".format(instance.timeline, *divmod(segment, 256))
