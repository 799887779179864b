"""Every source of evidence. A source may go by the names in those above it."""

from functools import partial

from cnpg_unstick.kube import resources as r
from cnpg_unstick.kube.rights import OWN_RIGHTS, Purpose, Right
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.sources import fetch, related
from cnpg_unstick.sources.backups import read_schedule
from cnpg_unstick.sources.fields import fields_of
from cnpg_unstick.sources.instance_logs import read_instance_lines
from cnpg_unstick.sources.logs import read_line
from cnpg_unstick.sources.poolers import read_pooler
from cnpg_unstick.sources.record import cluster_key, lease_name
from cnpg_unstick.sources.scheduling import read_node
from cnpg_unstick.sources.source import IfAbsent, Source, Where
from cnpg_unstick.sources.usage import fetch_usage, read_usage

# fmt: off
SOURCES = {source.subject: source for source in (
    Source(
        subject=Subject.PODS, stored_as="pods", resource=r.PODS, where=Where.OWN, purpose=Purpose.DIAGNOSE,
        kind="Pod", if_absent=IfAbsent.NONE_EXIST,
        kept_fields="""
            spec.{containers,initContainers}.{name,image,resources,restartPolicy} spec.{nodeName,tolerations}
            spec.volumes.persistentVolumeClaim status.{phase,conditions,podIP} lastWords
            status.{containerStatuses,initContainerStatuses}.{name,image,ready,restartCount,state.running,state.waiting}
            status.{containerStatuses,initContainerStatuses}.{state,lastState}.terminated.{exitCode,reason,startedAt,finishedAt}""",
    ),
    Source(
        subject=Subject.JOBS, stored_as="jobs", resource=r.JOBS, where=Where.OWN, purpose=Purpose.DIAGNOSE,
        field="jobs", parse=lambda _, b: tuple(
            related.read_job(job, b.objects.get(Subject.PODS, ())) for job in b.owned(Subject.JOBS)
        ),
        kind="Job", kept_fields="spec.completions spec.template.metadata.labels status", if_absent=IfAbsent.NONE_EXIST,
    ),
    Source(
        subject=Subject.PVCS, stored_as="claims", resource=r.PVCS, where=Where.OWN, purpose=Purpose.DIAGNOSE,
        field="pvcs", parse=lambda _, bundle: tuple(map(related.read_pvc, bundle.owned(Subject.PVCS))),
        kind="PersistentVolumeClaim",
        kept_fields="spec.{volumeName,storageClassName,volumeAttributesClassName,resources} status",
    ),
    Source(
        subject=Subject.BACKUPS, stored_as="backups", resource=r.BACKUPS, where=Where.OWN,
        fetch=partial(fetch.naming_the_cluster, Subject.BACKUPS, r.BACKUPS), purpose=Purpose.BACKUPS,
        field="backups", parse=lambda bodies, bundle: tuple(related.read_backups(bodies, bundle.cluster)),
        kind="Backup",
        kept_fields="spec.{cluster,method,online} status.{phase,instanceID.podName,startedAt,stoppedAt,error}"
        " status.{beginWal,endWal}",
        if_absent=IfAbsent.NONE_EXIST,
    ),
    Source(
        subject=Subject.SCHEDULES, stored_as="schedules", resource=r.SCHEDULES, where=Where.OWN,
        fetch=partial(fetch.naming_the_cluster, Subject.SCHEDULES, r.SCHEDULES), purpose=Purpose.FIND_RISKS,
        field="schedules", parse=lambda bodies, _: tuple(map(read_schedule, bodies)),
        kind="ScheduledBackup", if_absent=IfAbsent.UNREMARKABLE,
        kept_fields="""
            spec.{cluster,schedule,method,pluginConfiguration.name,suspend} status.{lastCheckTime,nextScheduleTime}""",
    ),
    Source(
        subject=Subject.POOLERS, stored_as="poolers", resource=r.POOLERS, where=Where.OWN,
        fetch=partial(fetch.naming_the_cluster, Subject.POOLERS, r.POOLERS), purpose=Purpose.FIND_RISKS,
        field="poolers", parse=lambda bodies, b: tuple(read_pooler(x, b.objects.get(Subject.PODS, ())) for x in bodies),
        kind="Pooler", kept_fields="spec.{cluster,instances} status.{instances,phaseReason}",
        if_absent=IfAbsent.UNREMARKABLE,
    ),
    Source(
        subject=Subject.RECORD, stored_as="record", resource=r.LEASES, purpose=Purpose.DIAGNOSE,
        names=lambda bundle: [lease_name(bundle.cluster.name)],
        kind="Lease", kept_fields="spec", if_absent=IfAbsent.UNREMARKABLE,
    ),
    Source(
        subject=Subject.NAMESPACE, stored_as="namespace", resource=r.NAMESPACES, purpose=Purpose.DIAGNOSE,
        names=lambda bundle: [bundle.cluster.namespace],
        kind="Namespace", file="namespace.yaml", if_absent=IfAbsent.UNREMARKABLE,
    ),
    Source(
        subject=Subject.OWN_NAMESPACE, stored_as="own_namespace", resource=r.NAMESPACES, fetch=fetch.own_namespace,
        if_absent=IfAbsent.UNREMARKABLE,
    ),
    Source(
        subject=Subject.OPERATOR, stored_as="operator", resource=r.DEPLOYMENTS, where=Where.IN_NAMESPACE,
        fetch=lambda reader, _: reader.operator_objects(),
        kind="Deployment", file="operator.yaml",
        kept_fields="spec.template.spec.containers.{name,image,args,env} status",
    ),
    Source(
        subject=Subject.FLEET, stored_as="fleet", resource=r.LEASES, where=Where.EVERYWHERE,
        fetch=lambda reader, _: reader.slot_holders(),
        field="slot_holders", parse=lambda leases, _: tuple(map(cluster_key, leases)),
    ),
    Source(
        subject=Subject.EVENTS, stored_as="events", resource=r.EVENTS, where=Where.OWN, fetch=fetch.events,
        purpose=Purpose.NAME_CAUSES,
        names=lambda bundle: [name for _, name in bundle.subjects_of_events()],
        field="events", parse=lambda bodies, bundle: tuple(related.read_events(bodies, bundle.subjects_of_events())),
        kind="Event", file="events.yaml",
        kept_fields="involvedObject reason message count series firstTimestamp lastTimestamp eventTime",
    ),
    Source(
        subject=Subject.NODES, stored_as="nodes", resource=r.NODES, where=Where.EVERYWHERE, fetch=fetch.own_nodes,
        purpose=Purpose.PLACE,
        field="nodes", parse=lambda bodies, bundle: bundle.nodes or tuple(map(read_node, bodies)),
        kind="Node", file="nodes.yaml",
        kept_fields="spec.{unschedulable,taints} status.conditions.{type,status} status.allocatable"
        " status.volumesAttached.name",
    ),
    Source(
        subject=Subject.VOLUMES, stored_as="volumes", resource=r.VOLUMES, names=fetch.volume_names, fetch=fetch.volumes,
        field="volume_affinity", parse=lambda bodies, _: related.read_volume_affinity(bodies),
        kind="PersistentVolume", file="nodes.yaml", kept_fields="spec.nodeAffinity spec.csi.{driver,volumeHandle}",
        if_absent=IfAbsent.UNREMARKABLE,
    ),
    Source(
        subject=Subject.QUOTAS, stored_as="quotas", resource=r.QUOTAS, where=Where.IN_NAMESPACE,
        purpose=Purpose.NAME_CAUSES,
        field="quotas", parse=lambda bodies, _: tuple(map(related.read_quota, bodies)),
        kind="ResourceQuota", kept_fields="status",
    ),
    Source(
        subject=Subject.WEBHOOKS, stored_as="webhooks", resource=r.WEBHOOKS, where=Where.EVERYWHERE,
        fetch=fetch.webhooks, purpose=Purpose.NAME_CAUSES,
        field="webhooks", parse=lambda bodies, _: tuple(related.read_webhooks(bodies)),
        kind="MutatingWebhookConfiguration", file="webhooks.yaml",
        kept_fields="webhooks.{name,rules,namespaceSelector,objectSelector}",
    ),
    Source(subject=Subject.SETTINGS, stored_as="settings", resource=r.PODS, subresource="exec", purpose=Purpose.EXEC),
    Source(
        subject=Subject.OBJECT_STORES, stored_as="object_stores", resource=r.OBJECT_STORES, purpose=Purpose.PLUGINS,
        names=lambda bundle: bundle.cluster.object_stores,
        field="object_stores",
        parse=lambda bodies, _: tuple(fields_of("ObjectStore", body)["metadata"].text("name") for body in bodies),
        kind="ObjectStore", kept_fields="status.serverRecoveryWindow", if_absent=IfAbsent.UNREMARKABLE,
    ),
    Source(
        subject=Subject.OPERATOR_LOG, stored_as="operator_log", resource=r.PODS, subresource="log",
        fetch=fetch.operator_log,
        field="operator_log", parse=lambda lines, _: tuple(map(read_line, lines)), if_absent=IfAbsent.UNREMARKABLE,
    ),
    Source(
        subject=Subject.INSTANCE_LOGS, stored_as="instance_logs", resource=r.PODS, subresource="log",
        fetch=fetch.instance_logs, field="instance_logs", parse=lambda lines, _: read_instance_lines(lines),
    ),
    Source(
        subject=Subject.METRICS, stored_as="metrics", resource=r.PODS, subresource="proxy", fetch=fetch_usage,
        field="usage", parse=lambda bodies, _: tuple(map(read_usage, bodies)), if_absent=IfAbsent.UNREMARKABLE,
    ),
    Source(
        subject=Subject.BUDGETS, stored_as="budgets", resource=r.BUDGETS, where=Where.OWN, purpose=Purpose.NAME_CAUSES,
        field="budgets", parse=lambda bodies, _: tuple(map(related.read_budget, bodies)),
        kind="PodDisruptionBudget", kept_fields="status.{disruptionsAllowed,expectedPods}",
        if_absent=IfAbsent.UNREMARKABLE,
    ),
)}
# fmt: on

_TO_READ = (
    Right(s.purpose, s.verb, s.resource, s.subresource, namespaced=s.where is not Where.EVERYWHERE)
    for s in SOURCES.values()
    if s.purpose
)
RIGHTS = tuple(sorted((*OWN_RIGHTS, *_TO_READ), key=lambda right: list(Purpose).index(right.purpose)))
