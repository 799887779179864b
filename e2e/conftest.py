"""Fixtures. A scenario names its Cluster with the `cluster` mark, and gets it as the upgrade left it."""

from collections.abc import Generator, Iterator

import pytest

from e2e.harness import evidence
from e2e.harness.database import Database
from e2e.harness.fleet import Fleet, Need
from e2e.harness.invariants import violations
from e2e.harness.judge import Judge
from e2e.harness.repair import Outcome, Repair
from e2e.harness.settings import Settings
from e2e.harness.shapes import NO_UPGRADE, Upgrade
from e2e.harness.target import RefusedError, target
from e2e.harness.terminal import Terminal

OUTCOMES = pytest.StashKey[dict[str, Outcome]]()


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "cluster(shape): the Cluster that the scenario needs")
    config.stash[OUTCOMES] = {}


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    items.sort(key=_upgrade_of)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Function) -> Generator[None]:
    """Every scenario also has to keep the invariants, and one that fails leaves its evidence."""
    database = item.funcargs.get("database")
    if not isinstance(database, Database):
        return (yield)
    try:
        yield
        assert not database.history.failures
        assert not list(violations(database.history.product_steps(), behind_gate=database.shape.stalls))
    except Exception as error:
        fleet, folders = item.funcargs["fleet"], item.funcargs["tmp_path_factory"]
        folder = folders.mktemp(database.shape.name)
        evidence.save(folder, database, fleet.operator, fleet.controller)
        error.add_note(f"objects and logs are in {folder}")
        raise


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter, config: pytest.Config) -> None:
    if outcomes := config.stash[OUTCOMES]:
        terminalreporter.section("repairs")
        for line in evidence.table(outcomes):
            terminalreporter.line(line)


def _upgrade_of(item: pytest.Item) -> Upgrade:
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return parameters.get("upgrade", NO_UPGRADE)


def _needs_from(item: pytest.Item) -> list[Need]:
    """What this test needs, then each test after it."""
    remaining = item.session.items[item.session.items.index(item) :]
    marks = ((each, each.get_closest_marker("cluster")) for each in remaining)
    return [Need(_upgrade_of(each), *mark.args) for each, mark in marks if mark]


@pytest.fixture(scope="session")
def fleet(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Fleet]:
    settings = Settings.from_environment()
    try:
        with target(settings, tmp_path_factory.mktemp("target")) as kube:
            fleet = Fleet(kube, settings)
            fleet.refuse_strangers()
            yield fleet
            fleet.clear()
    except RefusedError as refusal:
        pytest.exit(str(refusal), pytest.ExitCode.USAGE_ERROR)


@pytest.fixture
def upgrade() -> Upgrade:
    """Parametrize it to go through one."""
    return NO_UPGRADE


@pytest.fixture
def database(request: pytest.FixtureRequest, fleet: Fleet, upgrade: Upgrade) -> Iterator[Database]:
    need, *later = _needs_from(request.node)
    database = fleet.provide(need, later)
    yield database
    if later[:1] != [need]:
        fleet.discard(database)


@pytest.fixture
def repair(request: pytest.FixtureRequest, database: Database, upgrade: Upgrade) -> Iterator[Repair]:
    """Starts the writing client."""
    repair = Repair(database, upgrade.new)
    yield repair
    if repair.outcome:
        request.config.stash[OUTCOMES][f"{database.shape.name} {upgrade}"] = repair.outcome


@pytest.fixture
def terminal(database: Database) -> Terminal:
    return Terminal(database, database.kube.kubeconfig)


@pytest.fixture
def judge(database: Database) -> Judge:
    database.history.take_over()
    return Judge(database)
