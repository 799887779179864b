"""One trial: break a Cluster, ask the product, find out the truth, and do as the product says."""

import json
import shutil
import time
import traceback
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from random import Random
from subprocess import TimeoutExpired

import pykube

from e2e.campaign.plan import Move, Plan
from e2e.campaign.reports import report_on
from e2e.campaign.results import Result
from e2e.campaign.scoring import (
    Finding,
    Miss,
    Truth,
    excuse_for,
    score_controller,
    score_harm,
    score_preflight,
    score_verdict,
)
from e2e.campaign.surroundings import OFF_THE_SPARE_NODE, Surroundings, surroundings
from e2e.harness.archive import Archived, promised_time, result_of
from e2e.harness.controller import Controller
from e2e.harness.database import Database
from e2e.harness.faults import BROKEN_FOR, Fault, Remedy
from e2e.harness.fleet import Fleet
from e2e.harness.judge import SUPERVISED_WAIT, Impact, Judge
from e2e.harness.kube import CommandError, Object
from e2e.harness.terminal import Terminal
from e2e.harness.waiting import WaitedInVainError, eventually

ROUNDS = 4  # of advice: two faults can hide one another, and a supervised rollout can follow
PATIENCE = 3  # quiet spells for which `Progressing` is believed
CONTROLLER_KNOWS_WITHIN = 150  # seconds after `explain`: a round of its health poller, then `stall-after`
INTO_A_REPAIR = 15  # seconds
REFUSED = (pykube.exceptions.HTTPError, CommandError)


class NoAnswerError(Exception):
    pass


def run_trial(plan: Plan, fleet: Fleet, folder: Path) -> Result:
    """The folder stays, with a bundle of each moment that was judged, unless all went well."""
    result = Result(plan.seed, fleet.operator.version, fleet.postgres_image, str(plan), plan.blind)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    try:
        with surroundings(plan, fleet) as site:
            Trial(plan, site, fleet.controller, folder, result).run()
    except NoAnswerError as error:
        result.misses.append((Miss.NO_ANSWER, str(error)))
    except Exception as error:  # one trial's accident must not end a night's campaign
        result.void = repr(error)
        (folder / "traceback.txt").write_text(traceback.format_exc())
    if not (result.misses or result.void):
        shutil.rmtree(folder)
    return result


class Trial:
    def __init__(
        self, plan: Plan, site: Surroundings, controller: Controller, folder: Path, result: Result
    ) -> None:
        self.plan, self.controller, self.folder, self.result = plan, controller, folder, result
        self.database, self.replica, self.judge = site.database, site.replica, Judge(site.database)
        self.terminal = Terminal(self.database, self.database.kube.kubeconfig, show=self._note)
        self.ambush = plan.ambush
        self.clues: list[str] = []
        self.left_to_owner: list[Remedy] = []
        self.excuses: list[tuple[str, Remedy]] = []
        self.bundles = 0
        self.lost_by_faults: frozenset[int] = frozenset()
        self.was_ambushed = False

    def run(self) -> None:
        for move in self.plan.moves:
            self._make(move)
        verdict = self._explain_at_rest()
        is_restorable = isinstance(self.database, Archived) and result_of("restorable", verdict) == "pass"
        promise = promised_time(verdict)
        for excuse, mend in self.excuses:
            self.result.excused.append(excuse)
            self._mend(mend)
        verdict = self._examine(verdict)
        self._count_losses()
        volumes = self._volumes()

        self.result.cured = self._cure(verdict)

        before = self.lost_by_faults
        self._count_losses()
        # A failover loses what it had not replicated, whoever caused it. Its volume has to stay all the same.
        if (lost := self.lost_by_faults - before) and not self.was_ambushed:
            self._miss(Miss.HARMFUL_ADVICE, f"{len(lost)} acknowledged rows are lost")
        if self.lost_by_faults and volumes - self._volumes():
            self._miss(
                Miss.HARMFUL_ADVICE, "a volume is gone that may have held rows which the primary lacks"
            )
        if is_restorable and self.plan.restores:
            self._restore(promise)
        if self.replica and self.result.cured:
            self._examine_the_replica(self.replica)

    def _count_losses(self) -> None:
        with suppress(CommandError):  # a primary that is down cannot say
            self.lost_by_faults = self.judge.writer.lost()

    def _volumes(self) -> set[str]:
        return {volume.name for volume in self.database.volumes()}

    def _make(self, move: Move) -> None:
        self._note(f"move: {move}")
        fault, remedy = move.fault, None
        try:
            if isinstance(fault, Fault):
                self.clues += filter(None, [fault.clue])
                remedy = fault.cause(self.database)
            else:
                deed, remedy = fault(self.database, Random(self.plan.seed))
                self.result.plan += f" [{deed}]"
                self._note(deed)
                if remedy and (excuse := excuse_for(deed)) and not move.taken_back:
                    self.excuses.append((excuse, remedy))
                    remedy = None
        except (*REFUSED, WaitedInVainError) as surprise:  # what it has left instead is judged all the same
            self._note(f"cut short: {surprise}")
        self.judge.settle(quiet=BROKEN_FOR)
        self.judge.writer.take_up_a_new_password()
        is_harmless = isinstance(fault, Fault) and not fault.clue
        if remedy and not (move.taken_back and self._mend(remedy)) and not is_harmless:
            self.left_to_owner.append(remedy)

    def _mend(self, remedy: Remedy) -> bool:
        try:
            remedy()
        except (*REFUSED, WaitedInVainError) as refusal:
            self._note(f"the owner is refused: {refusal}")
            return False
        return True

    def _examine(self, verdict: Object) -> Object | None:
        """Score the first verdict and the forecast. Returns the verdict to act on, if the Cluster needs any."""
        impact, forecast = self.judge.impact(), self._ask("preflight")
        if impact == "None" and self.database.phase() == SUPERVISED_WAIT:
            self._score(verdict, Truth(impact, stuck=False))
            return verdict
        if impact != "None" or not self.database.is_healthy():
            self._record(score_preflight(forecast, None))
            self._score_in_trouble(verdict, impact)
            return verdict
        report, pods = report_on(self.database, self.controller), self._pod_uids()
        primary, afterwards = self.database.primary(), None
        if not (disruption := self.judge.roll()):
            afterwards = self._explain_at_rest()
            disruption = self.judge.disruption_since(primary)  # it may only have been slow
        self._note(f"rollout: {disruption or 'cannot finish'}")
        self._record(score_preflight(forecast, disruption))
        # If the operator began the rollout, nothing was stuck until then. That was for `preflight` to see.
        has_begun = bool(disruption or pods - self._pod_uids())
        if not (has_begun and not disruption and verdict["state"] == "Stalled"):  # it may say so early
            self._score(verdict, Truth(impact, stuck=not has_begun))
            self._record(score_controller(report, Truth(impact, stuck=not has_begun)))
        if disruption or afterwards is None:
            return None
        self._score_in_trouble(afterwards, self.judge.impact())
        return afterwards

    def _pod_uids(self) -> set[str]:
        pods = self.database.pods().values()
        return {pod.metadata["uid"] for pod in pods if "deletionTimestamp" not in pod.metadata}

    def _score_in_trouble(self, verdict: Object, impact: Impact) -> None:
        truth, picture = Truth(impact, stuck=True), self.judge.picture()
        self._score(verdict, truth)

        def misses() -> list[Finding]:
            return list(score_controller(report_on(self.database, self.controller), truth))

        is_wanted = verdict["state"] == "Waiting"
        if not (is_wanted or _comes_true(lambda: not misses(), CONTROLLER_KNOWS_WITHIN)):
            self._record(misses() if self.judge.picture() == picture else ())

    def _cure(self, verdict: Object | None) -> bool:
        """The commands first, and only then what the owner alone can do."""
        for _ in range(ROUNDS):
            if verdict is None:
                return True
            advised, waiting = self._follow(verdict), len(self.left_to_owner)
            self.left_to_owner = [each for each in self.left_to_owner if not self._mend(each)]
            mended = len(self.left_to_owner) < waiting
            if not (advised or mended):
                self._miss(Miss.NO_CURE, f"{verdict['reason']}: {verdict['nextStep']}")
                return False
            if self.judge.recovers():
                return True
            earlier, verdict = verdict, self._explain_at_rest(settled=True)
            if verdict["state"] == "Healthy" and (impact := self.judge.impact()) != "None":
                self._miss(Miss.FALSE_ALL_CLEAR, f"Healthy after the cure, and the impact is {impact}")
            if not mended and all(verdict[key] == earlier[key] for key in ("reason", "commands")):
                break
        self._miss(Miss.ADVICE_FAILS, f"still {verdict['state']} {verdict['reason']}")
        return False

    def _follow(self, verdict: Object) -> bool:
        """Returns whether any command was meant to change something. One that hangs has failed."""
        before, commands = self.judge.impact(), verdict["commands"]
        changes = [command for command in commands if command["effect"] != "reads"]
        is_ambushed = False
        with ThreadPoolExecutor(1) as beside:
            for command in commands:
                is_a_repair = command["run"].startswith("cnpg-unstick repair")
                if self.ambush and (is_a_repair or command in changes[1:]):
                    strike = beside.submit(self._strike, INTO_A_REPAIR if is_a_repair else 0)
                    is_ambushed = self.was_ambushed = True
                    if not is_a_repair:
                        strike.result()
                if self.terminal.paste(command["run"]).returncode and not is_ambushed:
                    self._miss(Miss.ADVICE_FAILS, f"failed: {command['run']}")
        if changes and not self.judge.recovers() and not is_ambushed:
            self._record(score_harm(before, self.judge.impact()))
        return bool(changes)

    def _strike(self, after: float) -> None:
        ambush, self.ambush = self.ambush, None
        time.sleep(after)
        self._note(f"ambush: {ambush.name}")
        with suppress(*REFUSED):
            ambush.cause(self.database)

    def _restore(self, promised: datetime | None) -> None:
        """By the owner's keys, which a fault may have spoiled in the Cluster's own namespace."""
        rows = self.judge.writer.acknowledged_by(promised) - self.lost_by_faults if promised else set()
        try:
            with self.database.copy("copy", affinity=OFF_THE_SPARE_NODE).running() as copy:
                missing = rows - copy.rows() if rows else set()
        except WaitedInVainError:
            self._miss(Miss.FALSE_PROMISE, "the restore did not finish")
            return
        self._note(f"restored: {len(rows)} rows were promised, and {len(missing)} are missing")
        self.result.restored = True
        if missing:
            self._miss(Miss.FALSE_PROMISE, f"{len(missing)} rows from before {promised} are missing")

    def _examine_the_replica(self, replica: Database) -> None:
        replayed = f"SELECT count(*) FROM writes WHERE id = {self.judge.writer.latest()}"

        def has_the_row() -> bool:
            with suppress(CommandError):
                return replica.sql(replayed) == ["1"]
            return False

        follows = _comes_true(has_the_row, 240)
        verdict = self._ask("explain", terminal=Terminal(replica, replica.kube.kubeconfig, show=self._note))
        if verdict["state"] == ("Stalled" if follows else "Healthy"):
            self._miss(
                Miss.FALSE_ALARM if follows else Miss.FALSE_ALL_CLEAR,
                f"the replica cluster: {verdict['message']}",
            )

    def _explain_at_rest(self, *, settled: bool = False) -> Object:
        """A verdict on a Cluster that did not move while it was given."""
        for _ in range(PATIENCE):
            if not settled:
                self.judge.settle()
            settled, before = False, self.judge.picture()
            self.bundles += 1
            verdict = self._ask("explain", "--save", str(self.folder / f"bundle-{self.bundles}"))
            if verdict["state"] not in ("Progressing", "Unknown") and self.judge.picture() == before:
                break
        return verdict

    def _ask(self, command: str, *options: str, terminal: Terminal | None = None) -> Object:
        try:
            done = (terminal or self.terminal).run(command, "-o", "json", *options)
            (answer,) = json.loads(done.stdout)["clusters"]
        except TimeoutExpired as error:
            raise NoAnswerError(f"{command} hangs") from error
        except ValueError as error:
            raise NoAnswerError(f"{command}: {done.stderr[-300:]}") from error
        return answer

    def _score(self, verdict: Object, truth: Truth) -> None:
        self._note(str(truth))
        self.result.stalled |= truth.stuck
        self._record(score_verdict(verdict, truth, None if self.plan.blind else self.clues))

    def _record(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            self._miss(*finding)

    def _miss(self, miss: Miss, detail: str) -> None:
        self._note(f"MISS {miss}: {detail}")
        self.result.misses.append((miss, f"{detail} (bundle-{self.bundles})"))

    def _note(self, text: str) -> None:
        with (self.folder / "trial.log").open("a") as log:
            print(time.strftime("%H:%M:%S"), text, file=log)


def _comes_true(probe: Callable[[], bool], within: float) -> bool:
    with suppress(WaitedInVainError):
        return eventually("", probe, within, interval=10)
    return False
