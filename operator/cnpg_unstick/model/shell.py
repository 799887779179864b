"""Turns vetted advice into lines to paste. Nothing else spells a command out."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from cnpg_unstick.model.advice import Command, Effect, Vetted


@dataclass(frozen=True, slots=True)
class Line:
    why: str
    run: str  # empty: there are only words
    effect: Effect
    needs_owner: bool

    @property
    def lead_in(self) -> str:
        return self.why.removesuffix(".") + ":" if self.run else self.why


@dataclass(frozen=True, slots=True)
class Shell:
    """What a pasted command needs to reach the same cluster, as the same user."""

    flags: tuple[str, ...] = ()
    repair_flags: tuple[str, ...] = ()  # without which `repair` would not see what this command saw

    def lines(self, advice: Vetted) -> Iterator[Line]:
        """Words with no command of their own lead up to the next one."""
        words: list[str] = []
        for suggestion in advice.suggestions:
            words.append(suggestion.why)
            if suggestion.commands:
                run = " && ".join(self._spell(command, advice.namespace) for command in suggestion.commands)
                yield Line(" ".join(words), run, suggestion.effect, suggestion.needs_owner)
                words = []
        if words:
            yield Line(" ".join(words), "", Effect.READS, needs_owner=False)

    def commands(self, advice: Vetted) -> list[Line]:
        """What to run, in order. Later lines build on earlier ones, so it stops at one that needs the owner."""
        lines = [line for line in self.lines(advice) if line.run]
        return lines[: next((n for n, line in enumerate(lines) if line.needs_owner), len(lines))]

    def text(self, advice: Vetted | str) -> str:
        """A line break follows each command, so that nobody takes the next words for an argument."""
        if isinstance(advice, str):
            return advice
        return "\n".join(f"{line.lead_in} {line.run}".rstrip() for line in self.lines(advice))

    def _spell(self, command: Command, namespace: str) -> str:
        flags = ("-n", command.namespace or namespace, *self.flags)
        if command.argv[:2] == ("cnpg-unstick", "repair"):
            flags += self.repair_flags
        end = command.argv.index("--") if "--" in command.argv else len(command.argv)
        spelled = shlex.join((*command.argv[:end], *flags, *command.argv[end:]))
        return f"{spelled} | grep {shlex.quote(command.grep)}" if command.grep else spelled


PLAIN_SHELL = Shell()
