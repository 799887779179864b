"""What to do next, as data. A command states its effect, and only `Vetted` advice can be printed."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from cnpg_unstick.model.step import DELETE_A_VOLUME, Step

_READING_VERBS = ("get", "describe", "logs", "wait", "explain", "status", "doctor", "preflight")


@dataclass(frozen=True, slots=True)
class Reads:
    awaits_primary: bool = False  # it fails unless the primary is ready


@dataclass(frozen=True, slots=True)
class Performs:
    step: Step
    also: tuple[Step, ...] = ()  # where one command changes several instances


@dataclass(frozen=True, slots=True)
class Command:
    argv: tuple[str, ...]
    effect: Reads | Performs
    namespace: str | None = None  # None: the Cluster's
    grep: str | None = None

    def __post_init__(self) -> None:
        verb = self.argv[2] if self.argv[1] == "cnpg" else self.argv[1]
        if isinstance(self.effect, Reads) and verb not in _READING_VERBS:
            raise ValueError(f"{verb} does more than read")

    @property
    def steps(self) -> tuple[Step, ...]:
        return (self.effect.step, *self.effect.also) if isinstance(self.effect, Performs) else ()


class Effect(StrEnum):
    """Of a line, in the JSON output."""

    READS = "reads"
    CHANGES = "changes"
    DISCARDS = "discards"  # it deletes a volume


@dataclass(frozen=True, slots=True)
class Suggestion:
    why: str
    commands: tuple[Command, ...] = ()  # one line: each runs only if the one before it succeeds
    needs_owner: bool = False  # to confirm or decide something first

    @property
    def effect(self) -> Effect:
        actions = {step.action for command in self.commands for step in command.steps}
        if actions.intersection(DELETE_A_VOLUME):
            return Effect.DISCARDS
        return Effect.CHANGES if actions else Effect.READS


Advice = tuple[Suggestion, ...]


def advise(why: str, *commands: Command) -> Advice:
    """Its line runs as printed, with no further thought."""
    return (Suggestion(why, commands),)


def offer(why: str, *commands: Command) -> Advice:
    """`why` says what the owner has to confirm or decide first."""
    return (Suggestion(why, commands, needs_owner=True),)


@dataclass(frozen=True, slots=True)
class Vetted:
    """Advice that has met the guards. `repair/vetting.py` makes it."""

    namespace: str = ""
    suggestions: Advice = ()

    @classmethod
    def of_reads(cls, namespace: str, advice: Advice) -> Self:
        """What changes nothing needs no guard."""
        if any(suggestion.effect is not Effect.READS for suggestion in advice):
            raise ValueError("advice that changes something has to be vetted")
        return cls(namespace, advice)

    def after(self, words: str) -> Self:
        return type(self)(self.namespace, (Suggestion(words), *self.suggestions))

    def __bool__(self) -> bool:
        return bool(self.suggestions)
