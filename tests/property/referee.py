"""Holds every write against the model's own state and history, and never against the product's view.

Nobody can read a Cluster and write to it in one instant, so trouble that begins after the last read that
could show it is excused, and counted. That is the only excuse for a step, and it is bounded:

- What the Cluster and its pods show (the opt-in, the primary, an unready pod) must be read at most
  LAST_LOOK seconds before the step is sent.
- What only /pg/status shows (the hashes, a PostgreSQL that is down or cut off in a ready pod) must be read
  at most WHOLE_PASS seconds before it.
- Trouble is never excused if another step of ours came in between.
"""

import json
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from cnpg_unstick.kube.api import Json
from cnpg_unstick.sandbox.model import Cluster, rollout
from cnpg_unstick.sandbox.model.history import OPERATOR, Promotion, Removal, Switchover
from tests.property.server import US

FINAL_READ = 2
WHOLE_PASS = 10

PREFIX = "cnpg-unstick.io/"

_MAX_LAG = 16 * 2**20


class Truth(NamedTuple):
    """The model at one moment."""

    at: float
    repair: int  # goes up with a new operator, with a retry, and when a stall ends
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
    entry: Removal | Switchover
    basis: Basis

    def __str__(self) -> str:
        entry = self.entry
        return f"remove {entry.pod}" if isinstance(entry, Removal) else f"switch over to {entry.target}"


class BrokenPromiseError(AssertionError):
    pass


class Referee:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.deeds: list[Deed] = []
        self.disturbed_at: list[float] = []
        self.tally: Counter[str] = Counter()
        self._broken: list[str] = []
        self._fresh_starts = 0
        self._operator: tuple[str, int] | None = None  # which one, and how many pods it has rolled
        self._promotions_judged = 0

    def truth(self) -> Truth:
        cluster = self._cluster
        gate_open, instances = cluster.gate_open, cluster.instances.items()
        operator = cluster.status["cloudNativePGOperatorHash"], len(cluster.history.removals_by(OPERATOR))
        self._fresh_starts += gate_open or operator != self._operator
        self._operator = operator
        return Truth(
            at=cluster.now,
            repair=self._fresh_starts,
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
        )

    def note_retry(self) -> None:
        self._fresh_starts += 1

    def check(self) -> None:
        """Verdicts wait until here, since the product must not get the chance to catch one."""
        promotions = self._cluster.history.promotions
        for promotion in promotions[self._promotions_judged :]:
            self._judge_promotion(promotion)
        self._promotions_judged = len(promotions)
        if self._broken:
            raise BrokenPromiseError("; ".join(self._broken))

    def _require(self, holds: object, promise: str) -> None:
        if not holds:
            self._broken.append(promise)

    def judge_step(self, deed: Deed, landed: Truth) -> None:
        basis, entry = deed.basis, deed.entry
        self._require(basis.sent_at - basis.pods_asked_at <= FINAL_READ, f"{deed}: the last look was too old")
        self._require(basis.sent_at - basis.began.at <= WHOLE_PASS, f"{deed}: the survey was too old")

        knowable = _shown_by_cluster(deed, basis.cluster) | _others_down(deed, basis.pods.unready)
        knowable |= _hazards(deed, basis.began)
        for hazard in sorted(_hazards(deed, landed)):
            is_excused = hazard not in knowable and landed.steps_so_far == basis.began.steps_so_far
            self._require(is_excused, f"{deed}: {' '.join(hazard)}")
            self.tally[f"race: {hazard[0]}"] += 1

        same_repair = [each for each in self.deeds if each.basis.began.repair == basis.began.repair]
        if isinstance(entry, Removal):
            self._require(str(deed) not in map(str, same_repair), f"{deed}: replaced twice in one repair")
        else:
            again = any(isinstance(each.entry, Switchover) for each in same_repair)
            self._require(not again, f"{deed}: a second switchover in one repair")
        self.deeds.append(deed)
        self.tally["step: removal" if isinstance(entry, Removal) else "step: switchover"] += 1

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
            self._require(self.disturbed_at, f"failed for no reason: {after['failure']}")
        if after["state"] == "succeeded" and self.truth().repair == began.repair:
            is_excused = self._disturbed_since(began.at)
            self._require(is_excused or not self._cluster.stalled, "succeeded while still stalled")

    def _judge_promotion(self, promotion: Promotion) -> None:
        if not (promotion.lost_bytes or promotion.lost_slots):
            return
        request = [each for each in self._cluster.history.switchovers if each.at <= promotion.at][-1]
        if request.by != US:
            self._require(self.disturbed_at or not promotion.lost_bytes, "acknowledged writes were lost")
            return
        began = next(deed for deed in self.deeds if deed.entry is request).basis.began
        if promotion.lost_bytes:
            self._require(self._disturbed_since(began.at, promotion.at), "acknowledged writes were lost")
            self.tally["race: writes lost to a fault during the switchover"] += 1
        is_waived = "no-logical-slots" in began.annotations.get(PREFIX + "waive", "")
        self._require(is_waived or not promotion.lost_slots, "a logical slot was lost")

    def _disturbed_since(self, start: float, end: float = float("inf")) -> bool:
        return any(start <= moment <= end for moment in self.disturbed_at)


Hazards = set[tuple[str, ...]]


def _hazards(deed: Deed, truth: Truth) -> Hazards:
    entry = deed.entry
    if isinstance(entry, Removal):
        holds = {
            "a remaining standby lagged": entry.pod not in truth.paused and truth.lagging - {entry.pod},
            "the pod would not come back": truth.bars_a_removal,
        }
    else:
        holds = {
            "the target lagged": entry.target in truth.lagging,
            "not every instance could follow": truth.bars_a_switchover,
        }
    # Paused replay holds no gate shut, so there it is enough that the operator has nothing to do.
    needs_no_gate = isinstance(entry, Removal) and entry.pod in truth.paused
    holds["the gate was open"] = truth.operator_has_work if needs_no_gate else truth.gate_open
    found = {(hazard,) for hazard, is_so in holds.items() if is_so}
    return found | _shown_by_cluster(deed, truth) | _others_down(deed, truth.down)


def _shown_by_cluster(deed: Deed, truth: Truth) -> Hazards:
    entry, found = deed.entry, set()
    scope = deed.basis.consent or truth.annotations.get(PREFIX + "repair")
    if scope != "switchover" and not (scope == "replicas" and isinstance(entry, Removal)):
        found.add(("there was no opt-in",))
    if truth.annotations.get(PREFIX + "pause") == "true":
        found.add(("it was paused",))
    if isinstance(entry, Removal) and entry.pod in truth.primaries:
        found.add(("the pod was the primary's",))
    return found


def _others_down(deed: Deed, down: frozenset[str]) -> Hazards:
    removed = deed.entry.pod if isinstance(deed.entry, Removal) else None
    return {("another instance was down", name) for name in down if name != removed}


def _note(lease: Json | None) -> Json:
    return json.loads(lease["metadata"]["annotations"][PREFIX + "record"]) if lease else {}
