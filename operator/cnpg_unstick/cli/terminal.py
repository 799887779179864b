"""Writes to the terminal. Whatever passes through here stays text: no markup, no escapes."""

import sys
import textwrap
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import zip_longest

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from cnpg_unstick.cli.output import Whereabouts
from cnpg_unstick.model.advice import Vetted
from cnpg_unstick.model.shell import PLAIN_SHELL, Shell
from cnpg_unstick.model.text import printable
from cnpg_unstick.model.verdict import State

Row = Sequence[Text]

STYLES = {
    State.STALLED: "bold red",
    State.UNKNOWN: "bold magenta",
    State.WAITING: "yellow",
    State.PROGRESSING: "cyan",
    State.HEALTHY: "green",
}

_WIDEST = 110
_UNLIMITED = 100_000
_GAP = "  "


def console(*, stderr: bool = False) -> Console:
    """Rich itself uses colour only on a terminal, and honours NO_COLOR."""
    stream = sys.stderr if stderr else sys.stdout
    if hasattr(stream, "reconfigure"):
        stream.reconfigure(errors="replace")
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def text(words: object, style: str = "") -> Text:
    return Text(printable(str(words)), style=style)


def age(since: datetime | None, now: datetime) -> str:
    if since is None:
        return ""
    seconds = max(int((now - since).total_seconds()), 0)
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length}{unit}"
    return f"{seconds}s"


class Screen:
    def __init__(self, shell: Shell = PLAIN_SHELL, place: Whereabouts | None = None) -> None:
        """It begins by saying where a live answer came from."""
        self._console, self._shell = console(), shell
        if place:
            self.line(text(place, "dim"))

    def line(self, *parts: Text) -> None:
        self._console.print(Text.assemble(*parts), soft_wrap=True)

    def heading(self, title: str) -> None:
        self.line()
        self.line(text(title, "bold"))

    def section(self, title: str, items: Sequence[Vetted | str]) -> None:
        """Nothing without items."""
        if items:
            self.heading(title)
        for item in items:
            self.say(item, indent=2)

    def say(self, words: Vetted | str, *, indent: int = 0, label: str = "", style: str = "") -> None:
        """Wraps prose, and gives a command a line to itself, unbroken, so that it can be copied."""
        margin, first = " " * (indent + len(label)), " " * indent + label
        width = max(min(self._console.width, _WIDEST) - len(margin), 20)
        parts = (
            [(words, "")]
            if isinstance(words, str)
            else [(x.lead_in, x.run) for x in self._shell.lines(words)]
        )
        for prose, command in parts:
            for row in textwrap.wrap(
                printable(prose.strip()), width, break_long_words=False, break_on_hyphens=False
            ):
                self.line(text(first), text(row, style))
                first = margin
            if command:
                self.line(text(margin + "  "), text(command, "bold cyan"))

    def table(
        self, headers: Sequence[str], rows: Iterable[Row], *, wraps: Sequence[str] = (), fit: bool = True
    ) -> None:
        """No word is ever split or cut, since it may be a name.

        On a terminal, the columns named in `wraps` give way. If that is not enough, each row is a paragraph.
        """
        widths: Sequence[int | None] = [None] * len(headers)
        if fit and self._console.is_terminal:
            rows = list(rows)
            widths = _widths(headers, rows, wraps, self._console.width)
        if widths:
            self._columns(headers, rows, widths)
        else:
            for row in rows:
                self._paragraph(headers, row)

    def _columns(self, headers: Sequence[str], rows: Iterable[Row], widths: Sequence[int | None]) -> None:
        table = Table(box=None, pad_edge=False, padding=(0, len(_GAP), 0, 0), header_style="bold")
        for header, width in zip(headers, widths, strict=True):
            table.add_column(header, overflow="fold", max_width=width)
        for row in rows:
            table.add_row(*row)
        options = self._console.options.update_width(_UNLIMITED)
        for segments in self._console.render_lines(table, options, pad=False):
            line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
            line.rstrip()
            self.line(line)

    def _paragraph(self, headers: Sequence[str], row: Row) -> None:
        """Each cell after its header. A line breaks between cells, and within one only if that is too long."""
        room = self._console.width - len(_GAP)
        lines: list[Text] = []
        for header, cell in zip(headers, row, strict=False):
            labelled = Text.assemble((f"{header} ", "dim"), cell)
            gap = _GAP
            for piece in ([labelled] if labelled.cell_len <= room else labelled.split(" ")) if cell else ():
                if lines and lines[-1].cell_len + len(gap) + piece.cell_len <= self._console.width:
                    lines[-1].append(gap).append(piece)
                else:
                    lines.append(Text.assemble(_GAP if lines else "", piece))
                gap = " "
        for line in lines:
            self.line(line)


def _widths(headers: Sequence[str], rows: Sequence[Row], wraps: Sequence[str], room: int) -> list[int]:
    """Of columns that fit into `room`, or none if they cannot."""
    columns = list(zip_longest(headers, *([cell.plain for cell in row] for row in rows), fillvalue=""))
    widths = [max(map(cell_len, column)) for column in columns]
    excess = sum(widths) + len(_GAP) * (len(widths) - 1) - room
    for number, column in enumerate(columns):
        if excess > 0 and column[0] in wraps:
            longest_word = max(map(cell_len, " ".join(column).split()))
            given = min(excess, widths[number] - longest_word)
            widths[number] -= given
            excess -= given
    return widths if excess <= 0 else []
