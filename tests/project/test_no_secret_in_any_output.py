"""Each form of a secret or a row, in each place that text comes from, reaches none of our outputs."""

import json
import logging
import time

import pytest
import structlog

from cnpg_unstick.cli.explanation import show_explanation
from cnpg_unstick.cli.output import verdict_as_json
from cnpg_unstick.cli.reports import Report
from cnpg_unstick.cli.terminal import Screen
from cnpg_unstick.controller import conditions, risks
from cnpg_unstick.controller.logs import configure_logging
from cnpg_unstick.diagnosis.reported import Risk
from cnpg_unstick.execution.events import PendingEvent
from cnpg_unstick.model.shell import PLAIN_SHELL
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.model.text import excerpt
from cnpg_unstick.repair.admission import pod_to_come, read_answer
from cnpg_unstick.repair.decide import decide
from cnpg_unstick.saved.load import load
from cnpg_unstick.saved.save import save
from cnpg_unstick.sources.logs import operator_lines
from cnpg_unstick.sources.record import NOTE
from cnpg_unstick.sources.summary import STALLED
from tests.cases import RECORDINGS, Case, job, log_line, manager_line, words_of

SECRET = "hunter2"
FORMS = [
    form.replace("…", SECRET)
    for form in (
        '{"name":"PGPASSWORD","value":"…"}',
        'v1.EnvVar{Name:"DB_PASSWORD", Value:"…"}',
        "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJ4In0.…",
        "PASSWORD $$…$$",
        "https://…@host/",
        "client_secret: …",
        "DETAIL: Key (email)=(…)",
        "VALUES ('…')",
        # Others of the same kinds.
        '{\\"value\\":\\"…\\",\\"name\\":\\"LICENCE\\"}',
        "env:\n- name: LICENCE\n  value: …",
        "[map[name:LICENCE value:…]]",
        "[{LICENCE … nil}]",
        "LICENCE=…",
        "--licence=…",
        'spec.hostname: Invalid value: "…": is too short',
        "- value: 9…",
        "DB_PW: …",
        'client-secret "…" is refused',
        "ghp_A1b2C3d4…E5f6G7h8",
        "alter role app password $pw$two words …$pw$",
        "insert into people values (7, …)",
        "UPDATE people SET name = …",
        'Get "https://host/hook?code=…": EOF',
        "redis://:…@host",
        "clientSecret: |\n  two words …",
        "secret: …",
        "\x1b[31mAuthorization: Token …",
        "near E'…'",
        "Schlüssel »(email)=(…)« existiert bereits",
        "Failing row contains (7, …).",
        'invalid input syntax for type integer: "Ann "…" Lee"',
        "\nCONTEXT:  COPY people, line 1: …",
    )
]
REFUSAL = 'admission webhook "policy.example.com" denied the request'


def event(case, about, reason, message):
    told = {"involvedObject": {"name": about}, "reason": reason, "message": message}
    body = {"metadata": {"name": "told", "namespace": case.cluster["metadata"]["namespace"]}, **told}
    case.objects.setdefault(Subject.EVENTS, []).append({**body, "lastTimestamp": case.ago(1)})


def event_of_a_pod(case, message):
    case.make_unready("pg-2", since=900, state={"waiting": {"reason": "ContainerCreating"}})
    case.pod("pg-2")["status"]["phase"] = "Pending"
    event(case, "pg-2", "FailedMount", message)


def event_of_a_job(case, message):
    case.objects[Subject.JOBS] = [job("pg-4-join")]
    case.objects[Subject.JOBS][0]["metadata"]["creationTimestamp"] = case.ago(900)
    event(case, "pg-4-join", "FailedCreate", message)


def condition(case, message):
    case.set_condition("ContinuousArchiving", status="False", message=message)


def phase_reason(case, message):
    case.status.update(phase="Unable to create required cluster objects", phaseReason=message)


def waiting(case, message):
    state = {"waiting": {"reason": "CreateContainerConfigError", "message": message}}
    case.make_unready("pg-2", since=900, state=state)


def unscheduled(case, message):
    case.make_unready("pg-2", since=900)
    case.pod("pg-2")["status"]["conditions"].insert(
        0, {"type": "PodScheduled", "status": "False", "message": message}
    )


def dry_run(case, message):
    snapshot = case.snapshot()
    case.extras["admission"]["pg-3"] = read_answer(snapshot, pod_to_come(snapshot, "pg-3"), 403, message)


def operator_log(case, message):
    line = {"controller": "cluster", "namespace": "any", "name": "pg", "ts": case.ago(1)}
    line |= {"msg": "Reconciler error", "error": f"unable to create Pod: {message}"}
    case.objects[Subject.OPERATOR_LOG] = operator_lines(json.dumps(line))["any/pg"]


def pg_status(case, message):
    case.answers["pg-2"] = message


def instance_log(case, message):
    case.make_unready("pg-2", since=900)
    case.logs(
        log_line("pg-2", case.ago(2), f"could not connect to the primary server: {message}", detail=message),
        manager_line("pg-2", case.ago(1), "while refreshing secrets", error=message),
    )


def never_quoted(case, message):
    ended = {"terminated": {"exitCode": 1, "reason": "Error", "message": message}}
    case.pod("pg-1")["status"]["containerStatuses"][0]["lastState"] = ended
    case.pod("pg-1")["status"]["conditions"][0]["message"] = message
    case.answers["pg-1"] |= {"newField": f"failed: {message}", "pod": {"spec": {"hostname": message}}}
    backup = {"spec": {"cluster": {"name": "pg"}}, "status": {"phase": "failed", "error": message}}
    case.objects[Subject.BACKUPS] = [{"metadata": {"name": "nightly"}, **backup}]
    event(case, "pg-1", "Unhealthy", message)
    event(case, "somebody-elses", "FailedMount", message)


# How the text gets there, the recording, and the cause that must still be named.
PLACES = [
    (event_of_a_pod, "healthy", 'MountVolume.SetUp failed for volume "tls" : secret "pg-tls" not found'),
    (event_of_a_job, "healthy", REFUSAL),
    (condition, "demoted-primary-cannot-archive", "unexpected failure invoking barman-cloud-wal-archive"),
    (phase_reason, "healthy", REFUSAL),
    (waiting, "healthy", "couldn't find key licence in Secret shop/app"),
    (unscheduled, "healthy", "0/3 nodes are available: 3 node(s) had untolerated taint {dedicated: db}"),
    (dry_run, "refused-mid-rollout", REFUSAL),
    (operator_log, "refused-mid-rollout", "exceeded quota: small, requested: pods=1, used: pods=2"),
    (pg_status, "healthy", "HTTP 500: sql: database is closed"),
    (instance_log, "healthy", "connection refused"),
]
each_place = pytest.mark.parametrize(
    ("put", "recording", "cause"), PLACES, ids=[p[0].__name__ for p in PLACES]
)


def told_by_the_controller(verdict, now):
    written = conditions.wanted(verdict, {}, now)
    events = conditions.events(verdict, None, {}, written) if written else ()
    at_risk = risks.wanted(verdict, [Risk(each.reason, each.subject) for each in verdict.risks], None)
    of_risks = (at_risk, *risks.events(verdict, None, at_risk)) if at_risk else ()
    return [each.message for each in (*written.values(), *events, *of_risks)]


def saved_text(case, folder):
    save(folder, [(case.bundle(), case.snapshot())])
    return "".join(path.read_text() for path in folder.rglob("*") if path.is_file())


@each_place
def test_the_cause_is_named_and_what_came_with_it_is_not(put, recording, cause, capsys):
    for form in FORMS:
        case = Case(recording)
        put(case, f"{cause}: {form}")
        bundle, snapshot = case.bundle(), case.snapshot()
        verdict = decide(snapshot).verdict
        show_explanation(Screen(), Report.of(bundle, snapshot, verdict), live=True)
        outputs = (
            repr(snapshot),  # all that any detector, guard or line of our log can quote
            capsys.readouterr().out,
            json.dumps(verdict_as_json(verdict, PLAIN_SHELL)),
            *told_by_the_controller(verdict, case.now),
        )
        assert cause in words_of(verdict), form
        assert not any(SECRET in output for output in outputs), form


@pytest.mark.parametrize("form", FORMS)
def test_no_bundle_holds_it(form, tmp_path):
    case = Case("refused-mid-rollout")
    case.status["conditions"].append({"type": "ContinuousArchiving"})
    for put, _, cause in (*PLACES, (never_quoted, "", "failed")):
        put(case, f"{cause}: {form}")
    assert SECRET not in saved_text(case, tmp_path)


@each_place
def test_a_bundle_without_it_gives_the_same_verdict(put, recording, cause, tmp_path):
    case = Case(recording)
    put(case, f"{cause}: {' '.join(reversed(FORMS))}")
    assert SECRET not in saved_text(case, tmp_path)
    assert decide(load([str(tmp_path)])[0].snapshot()).verdict == case.verdict()


def test_a_message_that_no_verdict_quotes_is_not_saved_whatever_it_says(tmp_path):
    case = Case("healthy")
    never_quoted(case, SECRET)
    del case.answers["pg-1"]["newField"]
    case.status["conditions"].append({"type": STALLED, "status": "False", "message": SECRET})
    assert SECRET not in saved_text(case, tmp_path)


def test_what_an_earlier_release_quoted_in_a_record_is_not_saved(tmp_path):
    lease = json.loads((RECORDINGS.parent / "record-v1.json").read_text())
    notes = lease["metadata"]["annotations"]
    notes[NOTE] = json.dumps(json.loads(notes[NOTE]) | {"failure": f"{REFUSAL}: {FORMS[0]}"})
    case = Case("healthy")
    case.objects[Subject.RECORD] = [lease]
    text = saved_text(case, tmp_path)
    assert "policy.example.com" in text
    assert SECRET not in text


@pytest.fixture
def own_logging(monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    levels = {logger: logger.level for logger in map(logging.getLogger, (None, "cnpg-unstick", "kopf"))}
    settings = structlog.get_config()
    yield
    structlog.configure(**settings)
    logging.captureWarnings(False)
    for logger, level in levels.items():
        logger.setLevel(level)


@pytest.mark.usefixtures("own_logging")
def test_our_log_holds_it_neither_from_a_library_nor_from_an_exception(capsys):
    configure_logging("debug")
    for form in FORMS:
        error = RuntimeError("gave up")
        error.__cause__ = ValueError(f"{REFUSAL}: {form}")
        logging.getLogger("kopf").error("%s: %s", REFUSAL, form, exc_info=error)
        structlog.get_logger("cnpg-unstick").error("crashed", exc_info=error)
        lines = capsys.readouterr().err
        assert [REFUSAL in json.loads(line)["exception"] for line in lines.splitlines()] == [True, True]
        assert SECRET not in lines, form


def test_no_control_character_reaches_an_event_or_a_condition():
    hostile = "pg\x1b[2J\r\n\x00\u202e\x9b"
    case = Case("healthy")
    waiting(case, "refused")
    case.pod("pg-2")["status"]["containerStatuses"][0]["name"] = hostile
    messages = [*told_by_the_controller(case.verdict(), case.now), PendingEvent("", "", hostile).message]
    assert sum("pg\\x1b[2J" in message for message in messages) == 3
    assert all(map(str.isprintable, messages))


@pytest.mark.parametrize(
    "message",
    [
        'pods "pg-3" is forbidden: User "system:serviceaccount:a:b" cannot create resource "pods" in API group ""',
        'pods "pg-3" is forbidden: violates PodSecurity "restricted:latest": unrestricted capabilities (containers '
        '"bootstrap-controller", "postgres" must set securityContext.capabilities.drop=["ALL"])',
        "ValidatingAdmissionPolicy 'teams' with binding 'teams' denied request: a label is missing",
        f"{REFUSAL}: require-team: 'validation error: label 'team' is required. rule failed at path /metadata/'",
        'failed calling webhook "x.example.com": Post "https://x.y.svc:443/mutate?timeout=10s": EOF',
        "exceeded quota: q, requested: requests.cpu=2,limits.memory=1Gi, used: pods=3, limited: pods=3",
        'Back-off pulling image "ghcr.io/a/postgresql:17@sha256:' + "0a" * 32 + '": not found',
        'rpc error: code = Unknown desc = objectstores.barmancloud.cnpg.io "backups" not found',
        'connection error: desc = "transport: Error while dialing: dial tcp 10.0.0.1:9090: i/o timeout"',
        'an error on the server ("failed to connect to `user=postgres database=postgres`: it is shutting down")',
        "Cannot connect to host db:443 ssl:default [Connect call failed ('10.0.0.1', 443)]",
        "requested WAL segment 00000001000000000000000A has already been removed",
        "An error occurred (InvalidAccessKeyId) when calling the ListObjectsV2 operation",
        'cannot get secret: secrets "app" not found',
        'error getting PVC "shop/pg-2": could not find v1.PersistentVolumeClaim "shop/pg-2"',
        'The step "evict pg-2" made no progress for 10m.',
    ],
)
def test_a_message_without_data_is_quoted_whole(message):
    assert excerpt(message) == message


def test_postgresql_is_still_seen_to_answer_when_its_words_are_cut():
    case = Case("healthy")
    case.answers["pg-2"] = f"HTTP 500: FATAL: Rolle »{SECRET}« existiert nicht (SQLSTATE 28000)"
    assert case.snapshot().instance("pg-2").postgres_answers


@pytest.mark.parametrize("form", FORMS)
def test_an_excerpt_of_an_excerpt_is_the_same(form):
    once = excerpt(f"{REFUSAL}: {form} and so on")
    assert excerpt(once) == once


@pytest.mark.parametrize(
    "piece", ['pod "a" ', "a=", "a.", "://", "@", '"', "$a", "where ", "\\", "eyJ", "aB1"]
)
def test_a_huge_message_is_reduced_quickly(piece):
    began = time.process_time()
    for length in (9_000, 5_000_000):
        excerpt(piece * (length // len(piece)))
    assert time.process_time() - began < 1
