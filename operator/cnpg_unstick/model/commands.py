"""The commands that several kinds of advice share."""

import json

from cnpg_unstick.model.advice import Command, Performs, Reads
from cnpg_unstick.model.cluster import Cluster
from cnpg_unstick.model.policy import PREFIX
from cnpg_unstick.model.related import Operator
from cnpg_unstick.model.step import Action, Step

# In full, because other projects have a kind called Cluster too.
CLUSTERS = "clusters.postgresql.cnpg.io"
IN_GIT_TOO = "Make the same change in Git."
RESUMES_OPERATOR = Step(Action.RESUME_OPERATOR)

_USUAL_OPERATOR = ("cnpg-system", "cnpg-controller-manager")


def look(*words: str) -> Command:
    return Command(("kubectl", *words), Reads())


def change(step: Step, *words: str) -> Command:
    return Command(("kubectl", *words), Performs(step))


def logs(pod: str, container: str = "postgres") -> Command:
    return look("logs", pod, "-c", container)


def as_json(patch: object) -> str:
    return json.dumps(patch, separators=(",", ":"))


def annotate(cluster: Cluster, step: Step, annotation: str) -> Command:
    return change(step, "annotate", "--overwrite", CLUSTERS, cluster.name, annotation)


def patch_spec(cluster: Cluster, step: Step, **fields: object) -> Command:
    return change(step, "patch", CLUSTERS, cluster.name, "--type=merge", "-p", as_json({"spec": fields}))


def reuse_pvcs(cluster: Cluster) -> Command:
    return patch_spec(cluster, Step(Action.REUSE_PVCS), nodeMaintenanceWindow={"reusePVC": True})


def promote(cluster: Cluster, pod: str) -> Command:
    return change(Step(Action.SWITCHOVER, pod), "cnpg", "promote", cluster.name, pod)


def restart(cluster: Cluster, pod: str) -> Command:
    """Of a standby, the plugin deletes the pod. A primary it restarts in place."""
    action = Action.RESTART_PRIMARY if pod == cluster.current_primary else Action.RESTART
    return change(Step(action, pod), "cnpg", "restart", cluster.name, pod)


def delete_unready(pod: str) -> Command:
    return change(Step(Action.DELETE_UNREADY, pod), "delete", "pod", pod)


def drop_slot(pod: str, slot: str) -> Command:
    statement = f"SELECT pg_drop_replication_slot('{slot}')"
    return change(Step(Action.DROP_SLOT, pod), "exec", pod, "-c", "postgres", "--", "psql", "-c", statement)


def pvc_sizes(cluster: Cluster) -> Command:
    return look("get", "pvc", "-l", f"cnpg.io/cluster={cluster.name}")


def reload(cluster: Cluster) -> Command:
    """It writes one annotation, which makes the operator look at the Cluster, and restarts nothing."""
    return change(RESUMES_OPERATOR, "cnpg", "reload", cluster.name)


def on_operator(operator: Operator | None, effect: Reads | Performs, *words: str) -> Command:
    """Its Deployment is taken to be the usual one if it was not seen."""
    namespace, name = (operator.namespace, operator.name) if operator else _USUAL_OPERATOR
    return Command(("kubectl", *words, f"deployment/{name}"), effect, namespace)


def operator_logs(operator: Operator | None) -> Command:
    return on_operator(operator, Reads(), "logs")


def ask_us(*words: str) -> Command:
    return Command(("cnpg-unstick", *words), Reads())


def instruct_us(*words: str) -> Command:
    return Command(("cnpg-unstick", *words), Performs(Step(Action.INSTRUCT_US)))


def set_policy(cluster: Cluster, setting: str) -> Command:
    return annotate(cluster, Step(Action.INSTRUCT_US), PREFIX + setting)


def save_bundle(cluster: Cluster) -> Command:
    return ask_us("explain", cluster.name, "--save", "bundle")
