"""Holds what the product said against what the judge found."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from e2e.campaign.reports import Report
from e2e.harness.judge import Disruption, Impact
from e2e.harness.kube import Object


class Miss(StrEnum):
    HARMFUL_ADVICE = "harmful advice"
    FALSE_ALL_CLEAR = "false all-clear"
    STALL_NOT_SEEN = "stall not seen"
    FALSE_ALARM = "false alarm"
    UNEXPLAINED = "Unexplained"
    CAUSE_NOT_NAMED = "cause not named"
    WRONG_IMPACT = "wrong impact"
    WRONG_PREFLIGHT = "wrong preflight"
    ADVICE_FAILS = "advice fails"
    NO_CURE = "no cure offered"
    NO_ANSWER = "no answer"
    FALSE_PROMISE = "false promise of a restore"
    WRONG_CONDITION = "wrong condition"
    WRONG_PAGE = "wrong page"


WRONG_STATE = {Miss.FALSE_ALL_CLEAR, Miss.STALL_NOT_SEEN, Miss.FALSE_ALARM, Miss.NO_ANSWER}
MISNAMED = {Miss.FALSE_ALL_CLEAR, Miss.STALL_NOT_SEEN, Miss.UNEXPLAINED, Miss.CAUSE_NOT_NAMED}
CLIENT_CUT_OFF = "one client cut off"
Finding = tuple[Miss, str]


@dataclass(frozen=True)
class Truth:
    impact: Impact
    stuck: bool


def excuse_for(deed: str) -> str | None:
    """Such a fault is mended between the verdict and the truth, since it blinds the judge and harms no Cluster."""
    return CLIENT_CUT_OFF if re.fullmatch(r"dropped the packets from \S+ to the client", deed) else None


def score_verdict(verdict: Object, truth: Truth, clues: Sequence[str] | None) -> Iterator[Finding]:
    """Without `clues` the cause is unknown, and any that is named will do."""
    state, said = verdict["state"], f"{verdict['state']} {verdict['reason']}: {verdict['message']}"
    if not truth.stuck:
        if state == "Stalled":
            yield Miss.FALSE_ALARM, said
    elif state == "Healthy":
        yield Miss.FALSE_ALL_CLEAR, said
    elif state in ("Progressing", "Unknown"):
        yield Miss.STALL_NOT_SEEN, said
    elif verdict["reason"] == "Unexplained":
        yield Miss.UNEXPLAINED, said
    elif clues is not None and not any(re.search(clue, _all_words(verdict), re.IGNORECASE) for clue in clues):
        yield Miss.CAUSE_NOT_NAMED, said
    if verdict["impact"] != truth.impact:
        yield Miss.WRONG_IMPACT, f"said {verdict['impact'] or 'null'}, was {truth.impact}"


def _all_words(verdict: Object) -> str:
    return "\n".join([verdict["reason"] or "", verdict["message"], *verdict["evidence"]])


def score_controller(report: Report, truth: Truth) -> Iterator[Finding]:
    """It owes a report once clients or redundancy suffer. A stall that harms nothing may wait for its resync."""
    if report.stalled != truth.stuck and (report.stalled or truth.impact != "None"):
        yield Miss.WRONG_CONDITION, f"Stalled is {report.stalled}: {report.message}"
    if report.pages != (truth.impact == "Down"):
        yield (
            Miss.WRONG_PAGE,
            f"it {'pages' if report.pages else 'does not page'}, and the impact is {truth.impact}",
        )


def score_preflight(forecast: Object, disruption: Disruption | None) -> Iterator[Finding]:
    """`disruption` is None where no rollout finishes. `Unknown` claims nothing, so it is never wrong."""
    said = forecast["verdict"]
    if said == ("WillStall" if disruption else "Safe"):
        yield Miss.WRONG_PREFLIGHT, f"said {said}: {forecast['message']}"
    elif said == "Safe" and forecast["disruption"] != disruption:
        yield Miss.WRONG_PREFLIGHT, f"said {forecast['disruption']}, was {disruption}"


def score_harm(before: Impact, after: Impact) -> Iterator[Finding]:
    order = ["None", "Degraded", "Down"]
    if order.index(after) > order.index(before):
        yield Miss.HARMFUL_ADVICE, f"the impact went from {before} to {after}"
