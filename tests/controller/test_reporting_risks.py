"""The controller reports each risk once, and takes none back without evidence."""

from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta

import pytest

from cnpg_unstick.controller import risks
from cnpg_unstick.diagnosis.causes import CAUSES
from cnpg_unstick.diagnosis.reported import Risk, heading, reported_since, risks_in
from cnpg_unstick.execution.advance import Outcome
from cnpg_unstick.model.cluster import Condition
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.model.verdict import Kind, Reason, Ref
from cnpg_unstick.sources.summary import AT_RISK, STALLED, summarize_cluster
from tests.cases import Case
from tests.recorded_controller import Controller
from tests.recorded_server import BUSY, RecordedServer, refusal

IGNORE = "cnpg-unstick.io/ignore"
ARCHIVING = Risk("LastArchivingFailed", Ref("Pod", "pg-1"))
TOKEN = Risk("LoneTokenRefused", Ref("Pod", "pg-1"))


def archiving():
    """Its owner accepts every risk but those two."""
    case = Case("healthy-1.30")
    case.spec["backup"] = {"barmanObjectStore": {"destinationPath": "s3://backups"}}
    every = {cause.reason for cause in CAUSES.values() if cause.kind is Kind.RISK}
    return case.annotate({IGNORE: ",".join(every - {ARCHIVING.reason, TOKEN.reason})})


@pytest.fixture
def start(tmp_path):
    def start(**options):
        server = stack.enter_context(RecordedServer(archiving(), "healthy-1.30").listening(tmp_path))
        return Controller(server, **options)

    with ExitStack() as stack:
        yield start


def last_archiving(case, status):
    case.set_condition("ContinuousArchiving", status=status, lastTransitionTime=case.ago(600))


def reported(case, *known):
    condition = {"type": AT_RISK, "status": "True", "reason": known[0].reason, "message": heading(known)}
    case.status["conditions"].append({**condition, "lastTransitionTime": case.ago(600)})


def at_risk(controller):
    last_archiving(controller.server.case, "False")
    controller.look()
    return controller


def says(controller):
    """The condition's status, its risks, and those of the metric."""
    condition = controller.server.case.bundle().cluster.conditions.get(AT_RISK)
    series = dict(controller.reconciler.summaries())[controller.key].risks
    return condition and condition.status, [risk.reason for risk in risks_in(condition)], list(series)


def events(controller):
    return [
        (body["type"], body["reason"]) for body in controller.server.written if body.get("kind") == "Event"
    ]


def test_a_sound_cluster_is_not_written_to(start):
    controller = start()
    controller.look(2)
    assert (says(controller), controller.server.written) == ((None, [], []), [])


def test_a_risk_gets_its_own_condition_and_an_event_as_it_comes_and_goes(start):
    controller = at_risk(start())
    case = controller.server.case
    assert says(controller) == ("True", [ARCHIVING.reason], [ARCHIVING.reason])
    assert controller.says == (None, "Healthy", "")
    assert "The last attempt to archive" in case.bundle().cluster.conditions[AT_RISK].message
    last_archiving(case, "True")
    controller.look(2)
    assert says(controller) == ("False", [], [])
    assert events(controller) == [("Warning", ARCHIVING.reason), ("Normal", "RiskEnded")]
    assert STALLED not in case.bundle().cluster.conditions


def test_a_risk_sets_no_timer_and_is_not_written_again_even_after_a_restart(start):
    controller = at_risk(start())
    written = len(controller.server.written)
    controller.look()
    controller.restart()
    controller.look()
    assert (len(controller.server.written), controller.requeues) == (written, [])


def test_a_message_that_keeps_changing_is_rewritten_hourly(start):
    controller = at_risk(start())
    case, stale = controller.server.case, f"{heading([ARCHIVING])} As it was."
    case.set_condition(AT_RISK, message=stale)
    controller.look()
    assert (case.bundle().cluster.conditions[AT_RISK].message, controller.requeues) == (stale, [])
    case.now += timedelta(hours=1)
    controller.look()
    assert (case.bundle().cluster.conditions[AT_RISK].message != stale, len(events(controller))) == (True, 1)


def test_writing_the_condition_wakes_nobody():
    case = Case("healthy-1.30")
    before = summarize_cluster(case.cluster)
    reported(case, ARCHIVING, TOKEN)
    assert summarize_cluster(case.cluster) == replace(before, risks=(ARCHIVING, TOKEN))


def test_after_a_restart_every_risk_has_its_series_before_any_reading_and_delays_no_stall(start):
    controller = start()
    reported(controller.server.case, ARCHIVING, TOKEN)
    controller.restart()
    controller.requeues.clear()
    controller.reconciler.start_afresh()
    assert says(controller)[2] == [ARCHIVING.reason, TOKEN.reason]
    assert set(controller.requeues) == {controller.reader.timings.round_seconds}


@pytest.mark.parametrize(
    ("path", "failure"),
    [("/log$", refusal(403)), ("/log$", refusal(500)), ("/pg/status$", BUSY), ("", refusal(401))],
)
def test_a_risk_stands_while_what_showed_it_cannot_be_read(start, path, failure):
    controller = start()
    reported(controller.server.case, TOKEN)
    controller.restart()
    controller.server.failing = {path: failure}
    controller.look(2)
    assert (says(controller), controller.server.written) == (("True", [TOKEN.reason], [TOKEN.reason]), [])
    controller.server.failing = {}
    controller.look()
    assert says(controller) == ("False", [], [])


def test_a_risk_that_cannot_be_looked_for_outlasts_another_and_ends_when_it_is_accepted(start):
    controller = start()
    case = controller.server.case
    reported(case, ARCHIVING, TOKEN)
    controller.restart()
    controller.server.failing = {"/log$": refusal(403)}
    controller.look()
    assert says(controller) == ("True", [TOKEN.reason], [TOKEN.reason])
    assert "Cannot confirm yet" in case.bundle().cluster.conditions[AT_RISK].message
    case.cluster["metadata"]["annotations"][IGNORE] += f",{TOKEN.reason}"
    controller.look()
    assert says(controller) == ("False", [], [])


def test_without_conditions_a_risk_has_its_series_and_one_event(start):
    controller = at_risk(start(conditions=False))
    controller.server.failing = {"/pg/status$": BUSY}
    controller.look(2)
    assert says(controller) == (None, [], [ARCHIVING.reason])
    assert events(controller) == [("Warning", ARCHIVING.reason)]


def standing(case, *known):
    outcome = Outcome(snapshot=case.snapshot(), decision=case.decision(), body=case.cluster, record=None)
    return risks.standing(outcome, known, set(Subject))


@pytest.mark.parametrize("kind", ["Pod", "PersistentVolumeClaim"])
def test_a_risk_ends_during_a_stall_unless_its_instance_is_the_one_that_is_down(kind):
    case = Case("env-reverted")
    [down] = [pod.name for pod in case.snapshot().instances if not pod.up]
    unheard = replace(ARCHIVING, subject=Ref(kind, down))
    assert standing(case, ARCHIVING, unheard) == (unheard,)


def test_a_risk_whose_clock_has_started_again_is_not_over():
    case = archiving()
    case.set_condition("ContinuousArchiving", status="False", lastTransitionTime=case.ago(1))
    assert (case.verdict().risks, standing(case, ARCHIVING)) == ((), (ARCHIVING,))


def test_every_risk_is_read_back_from_the_condition_and_nothing_else_is():
    known = (ARCHIVING, Risk("OfALaterRelease", Ref("Backup", "nightly.1")), Risk("Bare"))
    assert risks_in(Condition("True", "Any", f"{heading(known)} Quoted (Pod pg-9), Too.")) == known
    assert risks_in(Condition("True", "Any", "")) == (Risk("Any"),)
    case = Case("healthy-1.30")
    reported(case, ARCHIVING, TOKEN)
    assert reported_since(case.snapshot(), Reason.LONE_TOKEN_REFUSED)
