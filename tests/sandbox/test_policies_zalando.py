"""The no-effect policies for Zalando's postgresql, on a real API server."""

from collections.abc import Iterator

import pytest

from tests.manifests.admission import type_warnings
from tests.manifests.changes import ACCEPTED, OVERRIDE, Databases, ask, crd_files, defined, strict

CRD = "postgresqls.acid.zalan.do"
TEMPLATE = {
    "apiVersion": "acid.zalan.do/v1",
    "kind": "postgresql",
    "spec": {
        "teamId": "shop",
        "numberOfInstances": 2,
        "postgresql": {"version": "16"},
        "volume": {"size": "1Gi"},
    },
}


def version(number: str) -> dict:
    return {"postgresql": {"version": number}}


def volume(**fields: str | None) -> dict:
    return {"volume": fields}


def initdb(**options: str | None) -> dict:
    return {"patroni": {"initdb": options}}


def clone(**fields: object) -> dict:
    return {"clone": {"cluster": "origin"} | fields}


REFUSED = [
    (version("17"), version("16"), 'spec.postgresql.version from "17" to "16"'),
    (volume(size="1Gi"), volume(size="900Mi"), 'spec.volume.size from "1Gi" to "900Mi"'),
    (volume(size="1Gi"), volume(size="1G"), 'spec.volume.size from "1Gi" to "1G"'),
    (initdb(locale="C"), initdb(locale="de_DE"), 'spec.patroni.initdb.locale from "C" to "de_DE"'),
    ({}, initdb(encoding="UTF8"), 'spec.patroni.initdb.encoding from unset to "UTF8"'),
    (initdb(locale="C"), {"patroni": None}, 'spec.patroni.initdb.locale from "C" to unset'),
    (clone(), clone(cluster="other"), 'spec.clone.cluster from "origin" to "other"'),
    ({}, clone(), 'spec.clone.cluster from unset to "origin"'),
    (clone(), clone(s3_force_path_style=True), 'spec.clone.s3_force_path_style from unset to "true"'),
    (
        clone(s3_secret_access_key="old"),
        clone(s3_secret_access_key="new"),
        "spec.clone.s3_secret_access_key from (hidden) to (hidden)",
    ),
]


@pytest.fixture(scope="module", params=crd_files(CRD))
def databases(control_plane, request) -> Iterator[Databases]:
    with defined(control_plane, CRD, request.param, strict("zalando")):
        yield Databases(control_plane, TEMPLATE, {"PostgresClusterStatus": "Running"})


# The real CRDs' own schemas refuse old versions and missing fields before any policy sees them.
on_the_sandbox_crd = pytest.mark.parametrize("databases", [None], ids=["sandbox"], indirect=True)


@pytest.mark.parametrize(("before", "patch", "naming"), REFUSED)
def test_a_change_that_can_never_apply_is_refused_with_the_field_and_both_values(
    databases, before, patch, naming
):
    refusal = databases.change(before, patch).refusal
    assert f"{naming} would have no effect" in refusal
    assert "allow-no-effect=true" in refusal


@pytest.mark.parametrize(("before", "patch"), [case[:2] for case in REFUSED])
def test_the_annotation_lets_it_through(databases, before, patch):
    assert databases.change(before, patch, annotations=OVERRIDE) == ACCEPTED


DOWNGRADE, SHRINK = REFUSED[:2]


@pytest.mark.parametrize(("before", "patch", "naming"), [DOWNGRADE, SHRINK])
@pytest.mark.parametrize(
    "state", ["Updating", "UpdateFailed", "SyncFailed", "Creating", "CreateFailed", "Invalid"]
)
def test_taking_back_a_raise_only_warns_while_a_change_has_failed_or_is_pending(
    databases, before, patch, naming, state
):
    answer = databases.change(before, patch, status={"PostgresClusterStatus": state})
    [warning] = answer.warnings
    assert f"{naming} is let through because the status is {state}" in warning
    assert not answer.refusal


def test_a_failed_upgrade_lets_the_version_be_taken_back_but_not_the_size(databases):
    plane, path = databases.plane, databases.create(version("17"))
    plane.api.patch(
        path, {"metadata": {"annotations": {"last-major-upgrade-failure": "2026-01-01T00:00:00Z"}}}
    )

    answer = ask(plane, "PATCH", path, {"metadata": {"annotations": None}, "spec": version("16")})
    assert not answer.refusal
    assert "because the last major upgrade failed" in answer.warnings[0]
    assert "cannot shrink" in ask(plane, "PATCH", path, {"spec": volume(size="900Mi")}).refusal


@pytest.mark.parametrize(("before", "patch"), [DOWNGRADE[:2], SHRINK[:2]])
def test_the_refusal_says_how_to_take_back_a_raise_that_left_no_trace(databases, before, patch):
    answer = databases.change(before, patch)
    assert "To take back a raise that never took effect, annotate with" in answer.refusal
    assert not answer.warnings


@on_the_sandbox_crd
def test_versions_compare_as_numbers(databases):
    assert 'from "10" to "9.6"' in databases.change(version("10"), version("9.6")).refusal
    assert 'from "9.6" to "9.5"' in databases.change(version("9.6"), version("9.5")).refusal
    assert databases.change(version("9.6"), version("10")) == ACCEPTED


@on_the_sandbox_crd
def test_a_missing_or_unreadable_field_fails_no_rule(databases):
    bare = {"postgresql": None, "volume": None}
    assert databases.change({}, bare) == ACCEPTED
    assert databases.change(bare, version("14") | volume(size="1Mi")) == ACCEPTED
    assert databases.change({}, version("latest") | volume(size="small")) == ACCEPTED


@pytest.mark.parametrize(("before", "shown"), [({}, "unset"), (volume(storageClass="slow"), '"slow"')])
def test_another_storage_class_only_warns(databases, before, shown):
    answer = databases.change(before, volume(storageClass="fast"))
    [warning] = answer.warnings
    assert f'spec.volume.storageClass from {shown} to "fast" has no effect on existing volumes' in warning
    assert not answer.refusal
    assert databases.change(before, volume(storageClass="fast"), annotations=OVERRIDE) == ACCEPTED


@pytest.mark.parametrize(
    ("before", "patch"),
    [
        (version("16"), version("17")),
        (volume(size="900Mi"), volume(size="1Gi")),
        (volume(size="1Gi"), volume(size="1024Mi")),
        (volume(size="10K"), volume(size="20K")),  # the CRD's pattern allows what is no quantity
        ({}, {"patroni": {"initdb": {}, "ttl": 30}}),
        (clone(), {"clone": None}),
        (clone(s3_secret_access_key="old"), clone(s3_secret_access_key=None)),
        (clone() | initdb(locale="C") | volume(storageClass="fast"), {"numberOfInstances": 3}),
    ],
)
def test_a_change_that_applies_is_accepted(databases, before, patch):
    assert databases.change(before, patch) == ACCEPTED


@pytest.mark.parametrize("state", ["Creating", "CreateFailed"])
def test_a_creation_that_has_not_finished_can_be_corrected(databases, state):
    patch = clone(cluster="other") | initdb(locale="C")
    assert databases.change(clone(), patch, status={"PostgresClusterStatus": state}) == ACCEPTED


def test_an_object_that_is_already_wrong_can_be_reapplied_edited_and_deleted(databases):
    plane, path = databases.plane, databases.create(version("17"))
    plane.api.patch(path, {"metadata": {"annotations": OVERRIDE}, "spec": version("16")})
    wrong = plane.api.patch(path, {"metadata": {"annotations": None}})

    assert ask(plane, "PUT", path, wrong) == ACCEPTED
    assert ask(plane, "PATCH", path, {"spec": {"numberOfInstances": 3}}) == ACCEPTED
    assert (
        ask(plane, "PATCH", f"{path}/status", {"status": {"PostgresClusterStatus": "Updating"}}) == ACCEPTED
    )
    assert ask(plane, "DELETE", path) == ACCEPTED


def test_creation_is_accepted(databases):
    manifest = databases.manifest(clone() | initdb(locale="C") | volume(storageClass="fast"))
    assert ask(databases.plane, "POST", databases.collection(), manifest) == ACCEPTED


def test_the_policies_type_check(databases):
    assert type_warnings(databases.plane, strict("zalando")) == {}
