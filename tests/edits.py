"""Edits of a Case, as values for tables of tests."""

from cnpg_unstick.model.snapshot import Subject


def annotate(key, value):
    return lambda case: case.annotate({key if "/" in key else f"cnpg-unstick.io/{key}": value})


def spec(**fields):
    return lambda case: case.spec.update(fields)


def status(**fields):
    return lambda case: case.status.update(fields)


def answer(pod, **fields):
    return lambda case: case.answers[pod].update(fields)


def silence(pod):
    return lambda case: case.answers.update({pod: "HTTP 500"})


def objects(subject, *bodies):
    return lambda case: case.objects.update({subject: list(bodies)})


def forbid(subject):
    return lambda case: case.forbid(subject)


def role(pod, value):
    return lambda case: case.pod(pod)["metadata"]["labels"].update({"cnpg.io/instanceRole": value})


def claim(part, name="pg-2", /, **fields):
    return lambda case: case.find(Subject.PVCS, name)[part].update(fields)


def unready(pod, **container):
    return lambda case: case.make_unready(pod, **container)


def both(*edits):
    return lambda case: [edit(case) for edit in edits]
