"""Draws explain.svg: what `explain` prints for a lost node, recorded on CloudNativePG 1.30."""

import io
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

DOCS = Path(__file__).parent
RECORDINGS = DOCS.parent / "tests/data/production.tar.xz"
RECORDING = "standby-node-notready"
COLUMNS = 108


def draw() -> str:
    environment = {"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": str(COLUMNS), "PATH": os.defpath}
    with tempfile.TemporaryDirectory() as folder:
        shutil.unpack_archive(RECORDINGS, folder, filter="data")
        saved_at = Path(folder, RECORDING, "now.txt").read_text().strip()
        command = [
            sys.executable,
            "-m",
            "cnpg_unstick",
            "explain",
            "-f",
            f"{folder}/{RECORDING}",
            f"--now={saved_at}",
            "--stall-after=1m",
        ]
        printed = subprocess.run(command, env=environment, capture_output=True, text=True, check=False).stdout
    console = Console(record=True, width=COLUMNS, file=io.StringIO())
    console.print(Text.from_ansi(printed.rstrip()))
    svg = console.export_svg(title="cnpg-unstick explain", theme=MONOKAI, unique_id="explain")
    # Rich names web fonts, which a README's image may not load.
    return svg[: svg.index("@font-face")] + svg[svg.index(".explain-matrix") :]


if __name__ == "__main__":
    (DOCS / "explain.svg").write_text(draw())
