"""What is said of a volume that does not get filled, whether by a Job or by an init container."""

from dataclasses import dataclass

from cnpg_unstick.model.advice import advise
from cnpg_unstick.model.log import InstanceLine, Sign
from cnpg_unstick.model.text import listed

CHOOSE_ANOTHER_ARCHIVE = advise(
    "This Cluster would archive to a path that already holds WAL, as when it restores from that same path. "
    "Choose a new serverName for its own archive, and create the Cluster again. Never skip that check or "
    "empty the archive: it may be your only backup."
)


@dataclass(frozen=True, slots=True)
class Hang:
    what: str  # completes a sentence that names the work
    cure: str
    is_silent: bool = False


def outlasted_by(containers: tuple[str, ...]) -> Hang:
    return Hang(
        f"has done its work, but container {listed(containers)} runs on and keeps it from finishing.",
        "Discard nothing, and do not delete the Job. Have that container exit with 0, as by a mesh's shutdown call. "
        "For later Jobs, inject it as a native sidecar or not at all. See what it does.",
    )


def hang_of(worker: str, cause: InstanceLine | None, *, is_idle_join: bool, is_brief: bool = False) -> Hang:
    """Of work that runs, and is not seen to advance."""
    if not (cause or is_idle_join or is_brief):
        return Hang(
            "is running, and nothing shows whether it advances. A large restore is silent for hours.",
            "Let it run if its volume is filling. See what it does.",
            is_silent=True,
        )
    if cause and cause.sign is Sign.CANNOT_CONNECT:
        return Hang(
            "cannot connect to the server that it copies, and retries for ever.",
            f"Delete no pod: it would not come back. Fix that connection error, and the {worker} goes on by itself.",
        )
    return Hang(
        f"runs without finishing{', and the primary is sending it nothing' if is_idle_join else ''}.",
        f"Delete no pod: it would not come back. See what the {worker} waits for.",
    )
