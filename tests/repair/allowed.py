"""A recorded stall whose owner has allowed every repair."""

from cnpg_unstick.model.snapshot import Subject
from tests.cases import Case, node
from tests.edits import both

EVERYTHING = "switchover,outage,supervised"


def allowed(recording, *edits):
    case = Case.ready_to_repair(recording, EVERYTHING)
    case.objects[Subject.NODES] = [node(name) for name in {pod.node for pod in case.bundle().pods} - {None}]
    both(*edits)(case)
    return case


def in_the_way(case):
    return [objection.guard for objection in case.decision().in_the_way]
