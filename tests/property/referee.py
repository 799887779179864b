"""Holds every write against the model's own state and history, and never against the product's view.

Whatever it lets pass has a name in excuses.py, and is counted. Nobody can read a Cluster and write to it in one
instant, so trouble that begins after the last read that could show it is excused, within these bounds:

- What the Cluster and its pods show (the opt-in, the primary, an unready pod) must be read at most
  FINAL_READ seconds before the step is sent.
- What only /pg/status shows (the hashes, a PostgreSQL that is down or cut off in a ready pod) must be read
  at most WHOLE_PASS seconds before it.
- Before a step that ends an outage, all of that must be read at most FINAL_READ seconds before.
- Trouble is never excused if another step of ours came in between.
"""

import json
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from cnpg_unstick.kube.api import Json
from cnpg_unstick.sandbox.model import Cluster, phases, rollout
from cnpg_unstick.sandbox.model.history import (
    OPERATOR,
    Discard,
    JobDeletion,
    Mark,
    Promotion,
    Removal,
    Resize,
    Switchover,
)
from cnpg_unstick.sandbox.model.instance import PENDING, Stage
from tests.property.excuses import Excuse
from tests.property.server import US

FINAL_READ = 2
WHOLE_PASS = 10

PREFIX = "cnpg-unstick.io/"

CLOSED_WINDOW = "Mon 03:00-04:00"  # a scenario begins on a Thursday

_MAX_LAG = 16 * 2**20
_POSTGRES_RUNS = (Stage.RECOVERING, Stage.RUNNING, Stage.DEMOTING, Stage.DRAINING)


class Truth(NamedTuple):
    """The model at one moment."""

    at: float
    repair: int  # goes up with a new operator, with a retry, and when a stall ends
    retries: int
    rollout: tuple[int, str]  # the spec's generation, and the operator
    steps_so_far: int
    annotations: Json
    primaries: tuple[str, str]  # current and target
    unready: frozenset[str]
    down: frozenset[str]  # or cut off from the primary
    gate_open: bool
    operator_has_work: bool  # behind that open gate
    lagging: frozenset[str]
    paused: frozenset[str]
    bars_a_switchover: bool  # a standby might not follow, or the primary could not rejoin
    bars_a_removal: bool  # the pod would not come back
    job_runs: bool
    pods: frozenset[str]
    pending: frozenset[str]
    postgres_runs: frozenset[str]
    unheard: frozenset[str]  # their node does not answer, so it may
    failover_is_off: bool
    awaits_switchover: bool
    primary_is_outdated: bool
    full: frozenset[str]
    asked_size: str
    resizes_in_use: bool
    hopeless: frozenset[str]  # they need WAL that is gone, and hold nothing that the primary lacks


@dataclass(frozen=True)
class Basis:
    """What was true when a process read, whatever it made of that."""

    consent: str | None
    began: Truth
    pods: Truth
    cluster: Truth
    pods_asked_at: float
    sent_at: float


@dataclass(frozen=True)
class Deed:
    entry: Removal | Switchover | JobDeletion | Resize | Mark
    basis: Basis

    def __str__(self) -> str:
        match self.entry:
            case Removal(pod=pod):
                return f"remove {pod}"
            case Switchover(target=target):
                return f"switch over to {target}"
            case Resize(pod=pod, size=size):
                return f"grow {pod} to {size}"
            case Mark(pod=pod):
                return f"mark {pod}"
        return "delete the Job"

    @property
    def kind(self) -> str:
        """By what it was when the process read the Cluster. A standby may have been promoted since."""
        match self.entry:
            case Removal(pod=pod):
                return "primary's removal" if pod == self.basis.cluster.primaries[0] else "removal"
            case Switchover():
                return "awaited switchover" if self.basis.cluster.awaits_switchover else "switchover"
            case Resize():
                return "resize"
            case Mark():
                return "rebuild"
        return "Job's deletion"

    @property
    def ends_outage(self) -> bool:
        return self.kind in ("primary's removal", "Job's deletion")


class BrokenPromiseError(AssertionError):
    pass


class Referee:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.deeds: list[Deed] = []
        self.disturbed_at: list[float] = []
        self.tally: Counter[str] = Counter()
        self._broken: list[str] = []
        self._fresh_starts = self._retries = 0
        self._operator: tuple[str, int] | None = None  # which one, and how many pods it has rolled
        self._promotions_judged = self._discards_judged = 0
        self._last_worked: dict[str, float] = {}

    def truth(self) -> Truth:
        cluster = self._cluster
        gate_open, instances, primary = cluster.gate_open, cluster.instances.items(), cluster.primary
        operator = cluster.status["cloudNativePGOperatorHash"], len(cluster.history.removals_by(OPERATOR))
        self._fresh_starts += gate_open or operator != self._operator
        self._operator = operator
        self._last_worked |= {name: cluster.now for name, each in instances if each.stage is Stage.RUNNING}
        return Truth(
            at=cluster.now,
            repair=self._fresh_starts,
            retries=self._retries,
            rollout=(cluster.generation, operator[0]),
            steps_so_far=len(self.deeds),
            annotations=cluster.annotations,
            primaries=(cluster.primary.name, cluster.target),
            unready=frozenset([name for name, each in instances if not each.counts_as_ready]),
            down=frozenset([n for n, each in instances if not (each.up and (each.streaming or each.leads))]),
            gate_open=gate_open,
            operator_has_work=gate_open and rollout.would_disturb(cluster),
            paused=frozenset([name for name, each in instances if each.replay_paused]),
            lagging=frozenset([name for name, each in instances if each.received - each.replayed > _MAX_LAG]),
            bars_a_switchover=cluster.archiving_failing_since is not None
            or any(not each.leads and (each.awaits_restart or each.replay_paused) for _, each in instances),
            bars_a_removal=cluster.faults.creation_refused
            or cluster.lacks_object_store
            or cluster.cannot_grow_claims,
            job_runs=cluster.faults.job_running,
            pods=frozenset([name for name, each in instances if each.pod]),
            pending=frozenset([name for name, each in instances if each.stage in PENDING]),
            postgres_runs=frozenset([name for name, each in instances if each.stage in _POSTGRES_RUNS]),
            unheard=frozenset(
                [name for name, each in instances if each.node in cluster.environment.silent_nodes]
            ),
            failover_is_off=cluster.phase == phases.RECREATING_PRIMARY,
            awaits_switchover=cluster.spec["primaryUpdateStrategy"] == "supervised",
            primary_is_outdated=bool(
                cluster.primary.pod and cluster.primary.pod.template != cluster.template()
            ),
            full=frozenset([name for name, each in instances if each.has_stopped_for_space]),
            asked_size=cluster.spec["storage"]["size"],
            resizes_in_use=cluster.spec["storage"]["resizeInUseVolumes"],
            hopeless=frozenset(
                [
                    name
                    for name, each in instances
                    if each.lost_wal_since
                    and each.timeline == primary.timeline
                    and each.received <= primary.received
                ]
            ),
        )

    def note_retry(self) -> None:
        self._fresh_starts += 1
        self._retries += 1

    def check(self) -> None:
        """Verdicts wait until here, since the product must not get the chance to catch one."""
        promotions = self._cluster.history.promotions
        for promotion in promotions[self._promotions_judged :]:
            self._judge_promotion(promotion)
        self._promotions_judged = len(promotions)
        discards = self._cluster.history.discards
        for discard in discards[self._discards_judged :]:
            self._judge_discard(discard)
        self._discards_judged = len(discards)
        if self._broken:
            raise BrokenPromiseError("; ".join(self._broken))

    def excuses(self, excuse: Excuse, applies: object) -> bool:
        """Ask only once a promise is broken, so that the count is of the times that it was needed."""
        if applies:
            self.tally[excuse.key] += 1
        return bool(applies)

    def _require(self, holds: object, promise: str) -> None:
        if not holds:
            self._broken.append(promise)

    def judge_step(self, deed: Deed, landed: Truth) -> None:
        basis = deed.basis
        self._require(basis.sent_at - basis.pods_asked_at <= FINAL_READ, f"{deed}: the last look was too old")
        self._require(basis.sent_at - basis.began.at <= WHOLE_PASS, f"{deed}: the survey was too old")

        knowable = _shown_by_cluster(deed, basis.cluster) | _others_down(deed, basis.pods, basis.pods.unready)
        knowable |= _hazards(deed, basis.began)
        if deed.ends_outage:
            knowable |= _against_an_outage(deed, basis.pods)
        for hazard in sorted(_hazards(deed, landed)):
            is_late = hazard not in knowable and landed.steps_so_far == basis.began.steps_so_far
            self._require(self.excuses(Excuse.LATE_HAZARD, is_late), f"{deed}: {' '.join(hazard)}")
            self.tally[f"race: {hazard[0]}"] += 1

        self._judge_repetition(deed)
        self.deeds.append(deed)
        self.tally[f"step: {deed.kind}"] += 1

    def _judge_repetition(self, deed: Deed) -> None:
        same_repair = [each for each in self.deeds if each.basis.began.repair == deed.basis.began.repair]
        if deed.kind == "awaited switchover":
            self._judge_awaited_switchover(deed)
        elif isinstance(deed.entry, Switchover):
            again = any(isinstance(each.entry, Switchover) for each in same_repair)
            self._require(not again, f"{deed}: a second switchover in one repair")
        elif earlier := [each for each in same_repair if str(each) == str(deed)]:
            self._require(
                self.excuses(Excuse.DIED_ANEW, self._has_died_anew(deed, since=earlier[-1].entry.at))
                or self.excuses(Excuse.STRANDED_AFTER_FAILOVER, self._is_stranded_now(deed, earlier[-1])),
                f"{deed}: replaced twice in one repair",
            )

    def _judge_awaited_switchover(self, deed: Deed) -> None:
        """The gate is open all along, so only a retry marks a new repair."""
        now = deed.basis.cluster
        earlier = [each.basis.cluster for each in self.deeds if each.kind == deed.kind]
        if earlier and (then := earlier[-1]).retries == now.retries:
            is_undone = now.primaries[0] == then.primaries[0] and self._disturbed_since(then.at)
            self._require(
                self.excuses(Excuse.NEW_ROLLOUT, now.rollout != then.rollout)
                or self.excuses(Excuse.SWITCHOVER_UNDONE, is_undone),
                f"{deed}: twice in one repair",
            )

    def _has_died_anew(self, deed: Deed, since: float) -> bool:
        """Its replacement worked until another fault came. That is a new stall, even if the gate never opened."""
        if not isinstance(deed.entry, Removal) or deed.entry.pod in deed.basis.began.postgres_runs:
            return False
        worked_at = self._last_worked.get(deed.entry.pod, since)
        return worked_at > since and self._disturbed_since(worked_at)

    def _is_stranded_now(self, deed: Deed, earlier: Deed) -> bool:
        """A failover ended the outage, and with it that repair. Its pod came back under a later mistake."""
        has_failed_over = earlier.ends_outage and deed.kind == "removal"
        return has_failed_over and self._disturbed_since(earlier.entry.at)

    def judge_record(self, old: Json | None, new: Json, began: Truth) -> None:
        """The record is all that a successor has, so it must neither forget a step nor boast."""
        before, after = _note(old), _note(new)
        is_same_repair = before.get("beganAt") == after["beganAt"]
        if is_same_repair and len(after["steps"]) < len(before["steps"]):
            claimed_at = datetime.fromisoformat(before["steps"][-1]["at"]).timestamp()
            was_taken = any(deed.basis.began.at == claimed_at for deed in self.deeds)
            self._require(not was_taken, "the record forgot a step that was taken")
            self.tally["record: a claim withdrawn"] += 1
        if before.get("state") == after["state"]:
            return
        self.tally[f"record: {after['state']}"] += 1
        if after["state"] == "failed":
            is_excused = self.excuses(Excuse.FAILED_AFTER_FAULT, self.disturbed_at)
            self._require(is_excused, f"failed for no reason: {after['failure']}")
        if after["state"] == "succeeded" and self._cluster.stalled:
            is_excused = self.excuses(Excuse.STALLED_ANEW, self._disturbed_since(began.at))
            self._require(is_excused, "succeeded while still stalled")

    def _judge_promotion(self, promotion: Promotion) -> None:
        if not (promotion.lost_bytes or promotion.lost_slots):
            return
        request = [each for each in self._cluster.history.switchovers if each.at <= promotion.at][-1]
        if request.by != US:
            if promotion.lost_bytes:
                is_excused = self.excuses(Excuse.NOT_OUR_PROMOTION, self.disturbed_at)
                self._require(is_excused, "acknowledged writes were lost")
            return
        began = next(deed for deed in self.deeds if deed.entry is request).basis.began
        if promotion.lost_bytes:
            is_late = self._disturbed_since(began.at, promotion.at)
            self._require(self.excuses(Excuse.FAULT_IN_SWITCHOVER, is_late), "acknowledged writes were lost")
        if promotion.lost_slots:
            is_waived = "no-logical-slots" in began.annotations.get(PREFIX + "waive", "")
            self._require(self.excuses(Excuse.SLOTS_WAIVED, is_waived), "a logical slot was lost")

    def _judge_discard(self, discard: Discard) -> None:
        """Our mark must be gone before a standby that was promoted with it stops being the primary."""
        self.tally["discard"] += 1
        self._require(not discard.has_led, f"{discard.pod} was discarded after it had been the primary")

    def _disturbed_since(self, start: float, end: float = float("inf")) -> bool:
        return any(start <= moment <= end for moment in self.disturbed_at)


Hazards = set[tuple[str, ...]]


def _hazards(deed: Deed, truth: Truth) -> Hazards:
    entry = deed.entry
    if deed.ends_outage:
        holds = {"the pod would not come back": truth.bars_a_removal}
        return _those_that_hold(holds) | _shown_by_cluster(deed, truth) | _against_an_outage(deed, truth)
    if isinstance(entry, Resize):
        primary = truth.primaries[0]
        holds = {
            "the operator was free to grow it": entry.pod not in truth.full,
            "the spec did not ask for that": entry.size != truth.asked_size or not truth.resizes_in_use,
            "a stale standby could be promoted": entry.pod != primary and primary in truth.unready,
        }
        return _those_that_hold(holds) | _shown_by_cluster(deed, truth)
    if isinstance(entry, Mark):
        holds = {
            "it could have come back, or held more than the primary": entry.pod not in truth.hopeless,
            "the pod would not come back": truth.bars_a_removal or truth.job_runs,
            "the gate was open": truth.operator_has_work,
        }
    elif isinstance(entry, Removal):
        # Paused replay holds no gate shut, and makes a standby no reserve.
        is_paused, is_dead = entry.pod in truth.paused, entry.pod not in truth.postgres_runs
        is_kept_away = truth.bars_a_removal or truth.job_runs or entry.pod in truth.unheard
        holds = {
            "a remaining standby lagged": not (is_paused or is_dead) and truth.lagging - {entry.pod},
            "the pod would not come back": is_kept_away or (is_dead and truth.pending - {entry.pod}),
            "the gate was open": truth.operator_has_work if is_paused else truth.gate_open,
        }
    else:
        is_awaited = deed.kind == "awaited switchover"
        holds = {
            "the target lagged": entry.target in truth.lagging,
            "not every instance could follow": truth.bars_a_switchover,
            "the gate was open": truth.operator_has_work if is_awaited else truth.gate_open,
            "the pod would not come back": is_awaited and truth.primary_is_outdated and truth.bars_a_removal,
        }
    return _those_that_hold(holds) | _shown_by_cluster(deed, truth) | _others_down(deed, truth, truth.down)


def _against_an_outage(deed: Deed, truth: Truth) -> Hazards:
    primary, removes_it = truth.primaries[0], isinstance(deed.entry, Removal)
    could_fail_over = truth.pods - {primary} and not truth.failover_is_off
    return _those_that_hold(
        {
            "PostgreSQL may have run in the pod": removes_it
            and deed.entry.pod in truth.postgres_runs | truth.unheard,
            "a failover could have come": could_fail_over or truth.primaries[1] != primary,
            "the pod would not come back": truth.pending - {primary} or (removes_it and truth.job_runs),
            "the Job kept no pod away": not removes_it and primary in truth.pods,
        }
    )


def _those_that_hold(hazards: dict[str, object]) -> Hazards:
    return {(hazard,) for hazard, is_so in hazards.items() if is_so}


_OPT_INS = {
    "removal": {"replicas", "switchover"},
    "switchover": {"switchover"},
    "awaited switchover": {"supervised"},
    "primary's removal": {"outage"},
    "Job's deletion": {"outage"},
    "resize": {"resize"},
    "rebuild": {"rebuild"},
}


def _shown_by_cluster(deed: Deed, truth: Truth) -> Hazards:
    consent, annotations = deed.basis.consent, truth.annotations
    scopes = (consent or annotations.get(PREFIX + "repair", "")).split(",")
    return _those_that_hold(
        {
            "there was no opt-in": _OPT_INS[deed.kind].isdisjoint(scopes),
            "it was paused": annotations.get(PREFIX + "pause") == "true",
            "the window was closed": not consent and annotations.get(PREFIX + "window") == CLOSED_WINDOW,
            "the pod was the primary's": deed.kind in ("removal", "rebuild")
            and deed.entry.pod in truth.primaries,
        }
    )


def _others_down(deed: Deed, truth: Truth, down: frozenset[str]) -> Hazards:
    """A step that takes nothing down needs only a primary."""
    removed = deed.entry.pod if isinstance(deed.entry, Removal) else None
    if deed.ends_outage or deed.kind == "resize":
        return set()
    if deed.kind == "rebuild":  # it is no reserve either, but the operator clones only while all others run
        down &= {truth.primaries[0]} | (truth.unready - {deed.entry.pod})
    if removed and removed not in truth.postgres_runs:
        down &= {truth.primaries[0]}
    return {("another instance was down", name) for name in down if name != removed}


def _note(lease: Json | None) -> Json:
    return json.loads(lease["metadata"]["annotations"][PREFIX + "record"]) if lease else {}
