"""The parts of the benchmark, by name."""

from bench.beside import beside
from bench.commands import commands
from bench.files import files
from bench.healthy import healthy
from bench.preflight import preflight
from bench.scheduled import scheduled
from bench.silent import silent
from bench.stalled import stalled
from bench.surroundings import backups, nodes, outage

PARTS = {
    part.__name__: part
    for part in (
        commands,
        files,
        healthy,
        preflight,
        silent,
        scheduled,
        stalled,
        nodes,
        backups,
        outage,
        beside,
    )
}
