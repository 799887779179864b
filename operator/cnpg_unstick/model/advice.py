"""What to do next. Each value is the released string, and knows which of its words are a command."""

import shlex
from collections.abc import Sequence
from typing import Self

from cnpg_unstick.model.verdict import Step


class Advice(str):
    """Prose and commands in turn. `+` keeps them apart, where an f-string would not."""

    parts: tuple[str, ...]  # each a Command, or plain text

    def __add__(self, other: str) -> "Advice":
        return joined((self, other))

    def __radd__(self, other: str) -> "Advice":
        return joined((other, self))


class Command(Advice):
    """Quoted, so that it runs as printed."""

    argv: tuple[str, ...]
    performs: Step | None  # None: it disturbs no instance

    @classmethod
    def of(cls, argv: Sequence[str], *, performs: Step | None = None, grep: str | None = None) -> Self:
        command = cls(shlex.join(argv) + (f" | grep {shlex.quote(grep)}" if grep else ""))
        command.argv, command.performs, command.parts = tuple(argv), performs, (command,)
        return command


def parts_of(text: str) -> tuple[str, ...]:
    return text.parts if isinstance(text, Advice) else (text,)


def joined(texts: Sequence[str], separator: str = "") -> Advice:
    parts: list[str] = []
    for index, text in enumerate(texts):
        for part in filter(None, (separator * bool(index), *parts_of(text))):
            is_prose = parts and not isinstance(part, Command) and not isinstance(parts[-1], Command)
            parts.append(parts.pop() + part if is_prose else part)
    advice = Advice("".join(parts))
    advice.parts = tuple(parts)
    return advice
