"""The annotation policy agrees with the controller's parser, on a real API server."""

import random

import pytest

from cnpg_unstick.model.policy import PREFIX, parse_policy
from cnpg_unstick.repair.guards.table import WAIVABLE
from cnpg_unstick.sandbox.control_plane import ControlPlane
from tests.manifests.admission import apply, type_warnings
from tests.manifests.changes import ACCEPTED, OVERRIDE, Answer, ask, strict
from tests.manifests.rendering import overlay

CLUSTERS = "/apis/postgresql.cnpg.io/v1/namespaces/default/clusters"
POSTGRESQLS = "/apis/acid.zalan.do/v1/namespaces/default/postgresqls"
NAMESPACE = "/api/v1/namespaces/default"
TYPO = {f"{PREFIX}repair": "swichover"}

# Good and bad alike: the parser says which is which.
VALUES = {
    "repair": [
        "none",
        "off",
        "false",
        "replicas",
        "switchover",
        "true",
        "replica",
        "none|off",
        "outage",
        "replicas , Supervised,outage",
        "none,outage",
        "outage,",
        "outage supervised",
    ],
    "method": ["evict", "restart", "delete"],
    "allow-no-effect": ["false", "true", "yes", "1"],
    "ignore": ["LoneTokenRefused", "BackupAwaitsSwitchover , LastArchivingFailed", "*"],
    "retry": ["1", "after the fix"],
    "pause": [
        *("true", "false", "tomorrow", "2027-01-31", "2027-01-31T18:00:00", "2027-01-31T18:00Z"),
        *("2027-01-31T18:00:00Z", "2027-01-31 23:59:59.123456789-08:00", "2027-01-31T18:00:00+24:00"),
        *("2027-01-31T25:00:00Z", "2027-01-31T18:00:60Z", "2027-13-01T00:00:00Z", "2027-04-31T00:00:00Z"),
        *(f"{year}-02-{day}T00:00:00Z" for year in (2000, 2027, 2028, 2100) for day in (28, 29, 30)),
    ],
    "window": [
        *(
            "always",
            "never",
            "22:00-04:00",
            "2:00-4:00",
            "00:00-24:00",
            "24:00-04:00",
            "22:60-23:00",
            "22-04",
        ),
        *("04:00-04:00", "4:00-04:00", "Sat", "Sat 22:00-04:00", "Saturday 22:00-04:00", "Sat, 22:00-04:00"),
        *("Fri-Mon , Wed  01:00-02:00", "Sat,Sun 22:00-04:00 Europe/Berlin", "22:00-04:00 Etc/GMT+1"),
        *("22:00-04:00 UTC", "22:00-04:00 +01:00", "22:00 - 04:00"),
    ],
    "max-lag": [
        "0",
        "16Mi",
        "1.5G",
        "64k",
        "2Ti",
        "16MB",
        "16MiB",
        "1Pi",
        "-1",
        "1e3",
        ".5Mi",
        "16 Mi",
        "9" * 21,
    ],
    "stall-after": ["5m", "1h30m", "1.5h", "500ms", "0s", "0h0.0m", "0h1s", "5", "1d", "-5m", "1h1m1s1ms1s"],
    "waive": [*sorted(WAIVABLE), " , ".join(sorted(WAIVABLE)), "handback-safe,", "not-primary", "all"],
}


def variants(values: list[str]) -> list[str]:
    """Each value as it is, shouted, padded, and with seeded slips of the keyboard."""
    chance = random.Random(0)

    def slip(value: str) -> str:
        at = chance.randrange(len(value))
        return value[:at] + chance.choice(["", *"0139:-., \nms"]) + value[at + chance.randrange(2) :]

    slips = [slip(value) for value in values for _ in range(3)]
    return ["", " ", *values, *(f"\t{value.upper()} \n" for value in values), *slips]


def problems(annotations: dict[str, str]) -> tuple[str, ...]:
    return parse_policy(annotations, {}, waivable=WAIVABLE).problems


def annotate(plane: ControlPlane, annotations: dict, path: str = f"{CLUSTERS}/pg") -> Answer:
    return ask(plane, "PATCH", path, {"metadata": {"annotations": annotations}})


def cluster(name: str, annotations: dict | None = None) -> dict:
    metadata = {"name": name, "annotations": annotations}
    return {
        "apiVersion": "postgresql.cnpg.io/v1",
        "kind": "Cluster",
        "metadata": metadata,
        "spec": {"instances": 1},
    }


@pytest.fixture(scope="module")
def plane(control_plane: ControlPlane) -> ControlPlane:
    spec = {"teamId": "a", "numberOfInstances": 1, "postgresql": {"version": "16"}, "volume": {"size": "1Gi"}}
    zalando = {
        "apiVersion": "acid.zalan.do/v1",
        "kind": "postgresql",
        "metadata": {"name": "pg"},
        "spec": spec,
    }
    control_plane.api.post(POSTGRESQLS, zalando)
    control_plane.api.post(CLUSTERS, cluster("pg"))
    apply(control_plane, strict("annotations"))
    return control_plane


@pytest.mark.parametrize("key", VALUES)
def test_a_value_is_refused_exactly_when_the_controller_cannot_read_it(plane, key):
    for value in variants(VALUES[key]):
        annotations = {PREFIX + key: value}
        refusal = annotate(plane, annotations, NAMESPACE).refusal
        match problems(annotations):
            case []:
                assert not refusal, value
            case [problem] if "time zone is unknown" in problem:
                assert not refusal, "docs/policies.md says that only the controller knows the zones"
            case [problem]:
                assert refusal.endswith(problem[problem.index(" Allowed: ") :]), value


@pytest.mark.parametrize("key", [f"{PREFIX}repairs", f"{PREFIX}max_lag", "CNPG-Unstick.io/state"])
def test_an_unknown_key_is_refused_with_the_keys_that_the_controller_knows(plane, key):
    [problem] = problems({key: "true"})
    refusal = annotate(plane, {key: "true"}).refusal
    assert f"annotation {key} is unknown" in refusal
    assert refusal.endswith(problem[problem.index(" Allowed: ") :])
    assert set(VALUES) == set(refusal.rpartition("Allowed: ")[2].rstrip(".").split(", "))


@pytest.mark.parametrize(
    ("annotations", "refused"),
    [
        ({"CNPG-Unstick.io/Repair": "replicas"}, False),
        ({"CNPG-Unstick.io/Repair": "all"}, True),
        ({f"{PREFIX}Repair": "replicas", f"{PREFIX}repair": "replicas"}, False),
        ({f"{PREFIX}Repair": "replicas", f"{PREFIX}repair": "none"}, True),
        ({"my.cnpg-unstick.io/repair": "all", "repair": "all"}, False),
    ],
)
def test_both_read_the_spelling_of_a_key_alike(plane, annotations, refused):
    assert bool(problems(annotations)) == refused
    assert bool(annotate(plane, annotations).refusal) == refused


@pytest.mark.parametrize("path", [f"{CLUSTERS}/pg", f"{POSTGRESQLS}/pg", NAMESPACE])
def test_it_guards_every_kind_that_carries_the_annotations(plane, path):
    assert f'{PREFIX}repair from unset to "swichover" cannot be read' in annotate(plane, TYPO, path).refusal
    assert annotate(plane, {f"{PREFIX}repair": "switchover"}, path) == ACCEPTED
    assert annotate(plane, TYPO | OVERRIDE, path) == ACCEPTED


def test_creation_only_warns(plane):
    answer = ask(plane, "POST", CLUSTERS, cluster("restored", TYPO))
    assert not answer.refusal
    assert "swichover" in answer.warnings[0]
    assert ask(plane, "POST", "/api/v1/namespaces", {"metadata": {"name": "plain"}}) == ACCEPTED


def test_an_old_mistake_holds_up_nothing_else(plane):
    wrong, path = plane.api.post(CLUSTERS, cluster("wrong", TYPO)), f"{CLUSTERS}/wrong"
    assert ask(plane, "PUT", path, wrong) == ACCEPTED
    assert annotate(plane, {f"{PREFIX}pause": "true"}, path) == ACCEPTED
    assert annotate(plane, dict.fromkeys(TYPO), path) == ACCEPTED
    assert ask(plane, "PATCH", f"{path}/status", {"status": {"phase": "Any"}}) == ACCEPTED
    assert ask(plane, "DELETE", path) == ACCEPTED


def test_the_policy_type_checks(plane):
    assert type_warnings(plane, strict("annotations")) == {}


def test_warn_only_turns_a_refusal_into_a_warning(plane):
    apply(plane, overlay("../policies/warn-only", resources=("policies/annotations",)))
    answer = annotate(plane, TYPO)
    apply(plane, strict("annotations"))

    assert not answer.refusal
    assert "swichover" in answer.warnings[0]
