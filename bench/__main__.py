"""`make bench`. Linux only. docs/performance.md has the figures and what they mean."""

import argparse
import asyncio

from bench.measure import Options
from bench.parts import PARTS

parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; default: all")
parser.add_argument("--rest", type=int, default=Options.rest, help="seconds to watch a fleet at rest")
parser.add_argument("--clusters", type=int, default=Options.clusters, help="in the largest fleet")
parser.add_argument(
    "--nodes", type=int, default=Options.nodes, help="around the Clusters, with three times as many Backups"
)
parser.add_argument(
    "--baseline", nargs=1, default=(), metavar="PROGRAM", help="another cnpg-unstick, for `beside`"
)
arguments = parser.parse_args()
if unknown := set(arguments.parts) - set(PARTS):
    parser.error(f"there is no part called {min(unknown)}")
options = Options(
    rest=arguments.rest,
    clusters=arguments.clusters,
    nodes=arguments.nodes,
    baseline=tuple(arguments.baseline),
)
for name in arguments.parts or PARTS:
    asyncio.run(PARTS[name](options))
