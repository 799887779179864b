"""`make bench`. Linux only. docs/performance.md has the figures and what they mean."""

import argparse
import asyncio

from bench.commands import commands
from bench.files import files
from bench.healthy import healthy
from bench.measure import Options
from bench.preflight import preflight
from bench.silent import silent
from bench.stalled import stalled

PARTS = {part.__name__: part for part in (commands, files, healthy, preflight, silent, stalled)}

parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; default: all")
parser.add_argument("--rest", type=int, default=600, help="seconds to watch a fleet at rest")
parser.add_argument("--clusters", type=int, default=2000, help="in the fleet of the part silent")
parser.add_argument(
    "--baseline", metavar="PROGRAM", help="another release's cnpg-unstick, for the part silent"
)
arguments = parser.parse_args()
if unknown := set(arguments.parts) - set(PARTS):
    parser.error(f"there is no part called {min(unknown)}")
for name in arguments.parts or PARTS:
    asyncio.run(PARTS[name](Options(arguments.rest, arguments.clusters, arguments.baseline)))
