"""The no-effect policies for CloudNativePG's Cluster, on a real API server."""

import json
from collections.abc import Iterator

import pytest

from tests.manifests.admission import eventually, type_warnings
from tests.manifests.changes import ACCEPTED, OVERRIDE, Databases, ask, crd_files, defined, merged, strict

CRD = "clusters.postgresql.cnpg.io"
TEMPLATE = {"apiVersion": "postgresql.cnpg.io/v1", "kind": "Cluster", "spec": {"instances": 3}}
DEFAULTS = {"database": "app", "owner": "app", "encoding": "UTF8", "localeCollate": "C", "localeCType": "C"}


def initdb(**options: object) -> dict:
    return {"bootstrap": {"initdb": options}}


def recovery(**options: object) -> dict:
    return {"bootstrap": {"recovery": options}}


def snapshot(name: str) -> dict:
    return recovery(volumeSnapshots={"storage": {"kind": "VolumeSnapshot", "name": name}})


def storage(**fields: object) -> dict:
    return {"storage": fields}


def tablespaces(**storages: dict) -> dict:
    return {"tablespaces": [{"name": name, "storage": fields} for name, fields in storages.items()]}


def alter_system(value: str | None, **fields: bool) -> dict:
    return {"postgresql": {"parameters": {"allow_alter_system": value}, **fields}}


def requesting(size: str | int) -> dict:
    return {"resources": {"requests": {"storage": size}}}


NO_RESIZE = storage(size="1Gi", resizeInUseVolumes=False)
COPY = {"pg_basebackup": {"source": "a"}}
TARGET = {"recoveryTarget": {"targetName": "x"}}

REFUSED = [
    ({}, recovery(source="origin"), "spec.bootstrap from initdb to recovery"),
    (recovery(source="a"), {"bootstrap": {"recovery": None} | COPY}, "from recovery to pg_basebackup"),
    ({"bootstrap": COPY}, {"bootstrap": {"pg_basebackup": {"source": "b"}}}, 'source from "a" to "b"'),
    (initdb(**DEFAULTS), initdb(encoding="LATIN1"), 'spec.bootstrap.initdb.encoding from "UTF8" to "LATIN1"'),
    (initdb(encoding="LATIN1"), initdb(encoding="UTF8"), 'initdb.encoding from "LATIN1" to "UTF8"'),
    ({}, initdb(dataChecksums=True), "initdb.dataChecksums from unset to true"),
    (initdb(walSegmentSize=32), initdb(walSegmentSize=None), "initdb.walSegmentSize from 32 to unset"),
    (initdb(postInitSQL=["SELECT 1"]), initdb(postInitSQL=["SELECT\n2" * 999]), "initdb.postInitSQL from ["),
    (recovery(source="a", **TARGET), recovery(recoveryTarget=None), "} to unset"),
    (recovery(source="a"), recovery(**TARGET), "recoveryTarget from unset to {"),
    ({}, alter_system("on"), 'spec.postgresql.parameters.allow_alter_system from unset to "on"'),
    (alter_system("on", enableAlterSystem=True), alter_system("off"), 'from "on" to "off"'),
]
WARNED = [
    (storage(storageClass="a"), storage(storageClass="b"), 'spec.storage.storageClass from "a" to "b"'),
    (storage(size="1Gi"), storage(pvcTemplate={"storageClassName": "b"}), 'storageClass from unset to "b"'),
    (
        {"walStorage": {"storageClass": "a"}},
        {"walStorage": {"storageClass": "b"}},
        'spec.walStorage.storageClass from "a" to "b"',
    ),
    (
        tablespaces(cold={"storageClass": "a"}),
        tablespaces(hot={"storageClass": "c"}, cold={"storageClass": "b"}),
        ': spec.tablespaces[cold].storage.storageClass from "a" to "b" has',
    ),
    (
        storage(size="1Gi"),
        storage(pvcTemplate={"accessModes": ["ReadWriteOncePod"]}),
        "spec.storage.pvcTemplate.accessModes from ReadWriteOnce to ReadWriteOncePod",
    ),
    (NO_RESIZE, storage(size="2Gi"), 'spec.storage.size from "1Gi" to "2Gi"'),
    (
        NO_RESIZE | {"walStorage": {"pvcTemplate": requesting(1000)}},
        {"walStorage": {"pvcTemplate": requesting("1Gi")}},
        'spec.walStorage.size from "1000" to "1Gi"',
    ),
    (snapshot("a"), snapshot("b"), 'spec.bootstrap.recovery.volumeSnapshots from "a" to "b"'),
    (recovery(source="a"), recovery(source="b"), 'spec.bootstrap.recovery.source from "a" to "b"'),
    (recovery(source="a"), recovery(source=None, backup={"name": "b"}), 'recovery.backup from unset to "b"'),
]


@pytest.fixture(scope="module", params=crd_files(CRD))
def clusters(control_plane, request) -> Iterator[Databases]:
    with defined(control_plane, CRD, request.param, strict("cnpg")):
        yield Databases(control_plane, TEMPLATE, {"currentPrimary": "pg-1"})


@pytest.mark.parametrize(("before", "patch", "naming"), REFUSED, ids=[case[2] for case in REFUSED])
def test_a_change_that_can_never_apply_is_refused_with_the_field_and_both_values(
    clusters, before, patch, naming
):
    refusal = clusters.change(before, patch).refusal
    assert naming in refusal
    assert "would have no effect" in refusal


@pytest.mark.parametrize(("before", "patch", "naming"), WARNED, ids=[case[2] for case in WARNED])
def test_a_change_that_leaves_todays_data_alone_but_has_a_later_use_only_warns(
    clusters, before, patch, naming
):
    answer = clusters.change(before, patch)
    [warning] = answer.warnings
    assert naming in warning
    assert not answer.refusal


@pytest.mark.parametrize(("before", "patch"), [case[:2] for case in REFUSED + WARNED])
def test_the_annotation_lets_either_through(clusters, before, patch):
    assert clusters.change(before, patch, annotations=OVERRIDE) == ACCEPTED


def test_a_namespace_can_override_for_all_and_a_cluster_can_take_that_back(clusters):
    loose = {"name": "loose", "annotations": {"cnpg-unstick.io/Allow-No-Effect": " True "}}
    clusters.plane.api.ensure("/api/v1/namespaces", {"metadata": loose})
    eventually(lambda: clusters.change({}, alter_system("on"), namespace="loose") == ACCEPTED, timeout=10)

    taken_back = {"cnpg-unstick.io/allow-no-effect": "false"}
    assert clusters.change({}, alter_system("on"), namespace="loose", annotations=taken_back).refusal


@pytest.mark.parametrize(
    ("before", "patch"),
    [
        (initdb(**DEFAULTS), initdb(database="shop", owner="shop", secret={"name": "shop"})),
        (snapshot("a"), recovery(volumeSnapshots=None)),
        (storage(size="1Gi"), storage(size="2Gi")),
        (NO_RESIZE, storage(size="2Gi", resizeInUseVolumes=True)),
        (NO_RESIZE, storage(size="1024Mi")),
        ({"walStorage": NO_RESIZE["storage"]}, {"walStorage": {"size": "2Gi"}}),
        (NO_RESIZE, {"walStorage": {"size": "2Gi", "storageClass": "fast"}}),
        (storage(storageClass="a"), storage(storageClass=None, pvcTemplate={"storageClassName": "a"})),
        (storage(size="1Gi"), storage(pvcTemplate={"accessModes": ["ReadWriteOnce"]})),
        ({}, alter_system("On", enableAlterSystem=True)),
        ({}, alter_system("off")),
        (alter_system("on"), alter_system(None)),
        (alter_system("off"), {"postgresql": {"enableAlterSystem": True}}),
    ],
)
def test_a_change_that_applies_or_means_the_same_is_accepted(clusters, before, patch):
    assert clusters.change(before, patch) == ACCEPTED


@pytest.mark.parametrize(
    ("before", "patch"),
    [
        (recovery(source="a"), recovery(source=None)),
        (recovery(backup={"name": "a"}), recovery(backup=None)),
        (recovery(source="a", **TARGET), recovery(source=None, recoveryTarget=None)),
        (recovery(source="a", **TARGET), {"bootstrap": None}),
        (
            recovery(source="a"),
            {"bootstrap": {"recovery": None, "initdb": DEFAULTS | {"dataChecksums": True}}},
        ),
        ({"bootstrap": COPY}, {"bootstrap": None}),
    ],
)
def test_the_source_of_a_finished_restore_can_be_retired(clusters, before, patch):
    assert clusters.change(before, patch) == ACCEPTED


def test_what_the_operators_webhook_refuses_is_left_to_it(clusters):
    assert clusters.change(NO_RESIZE, storage(size="1Mi")) == ACCEPTED


@pytest.mark.parametrize(
    ("before", "patch"),
    [
        ({}, initdb(**DEFAULTS)),
        (initdb(**DEFAULTS), {"bootstrap": None}),
        (initdb(postInitSQL=[], locale=""), initdb(postInitSQL=None, locale=None, **DEFAULTS)),
        (recovery(source="a"), recovery(database="app", owner="app")),
    ],
)
def test_the_operators_defaulting_is_accepted(clusters, before, patch):
    assert clusters.change(before, patch) == ACCEPTED


def test_a_bootstrap_that_has_made_no_primary_can_be_corrected(clusters):
    waiting = {"phase": "Setting up primary"}
    assert clusters.change(recovery(source="a"), recovery(source="b"), status=waiting) == ACCEPTED
    assert clusters.change(recovery(source="a"), recovery(**TARGET), status=waiting) == ACCEPTED
    assert clusters.change({}, snapshot("a"), status=waiting) == ACCEPTED


def test_a_wrong_cluster_can_be_created_reapplied_edited_and_deleted(clusters):
    plane, spec = clusters.plane, alter_system("on") | NO_RESIZE | initdb(postInitSQL=["SELECT 1"])
    assert ask(plane, "POST", clusters.collection(), clusters.manifest(spec)) == ACCEPTED

    path = clusters.create(spec)
    assert ask(plane, "PUT", path, plane.api.get(path)) == ACCEPTED
    assert ask(plane, "PATCH", path, {"spec": {"instances": 5}}) == ACCEPTED
    assert ask(plane, "PATCH", f"{path}/status", {"status": {"currentPrimary": "pg-2"}}) == ACCEPTED
    assert ask(plane, "DELETE", path) == ACCEPTED


def test_a_server_side_dry_run_fails_a_pipeline_on_a_refusal_and_if_asked_on_a_warning(clusters):
    live = clusters.manifest(storage(storageClass="a"))
    clusters.plane.kubectl("apply", "-f", "-", stdin=json.dumps(live))

    def check(spec: dict, *options: str) -> int:
        command = ("apply", "--dry-run=server", *options, "-f", "-")
        manifest = json.dumps(merged(live, {"spec": spec}))
        return clusters.plane.kubectl(*command, stdin=manifest, check=False).returncode

    assert check(alter_system("on")) == 1
    assert check(storage(storageClass="b")) == 0
    assert check(storage(storageClass="b"), "--warnings-as-errors") == 1


def test_the_policies_type_check(clusters):
    assert type_warnings(clusters.plane, strict("cnpg")) == {}
