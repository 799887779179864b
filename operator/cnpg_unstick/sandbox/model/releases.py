"""What differs between releases of CloudNativePG."""

from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from functools import cache

from cnpg_unstick.sandbox.model.documents import digest

_COMMITS = {
    "1.24.4": "f5e06610",
    "1.25.2": "2aa4bd48",
    "1.25.3": "fee323ee",
    "1.25.4": "f7b4ab96",
    "1.26.0": "1535f3c1",
    "1.26.1": "252497fc",
    "1.26.2": "e88c344c",
    "1.26.3": "430706b9",
    "1.27.0": "8b442dcc",
    "1.27.1": "9daa6813",
    "1.27.2": "8f4702a2",
    "1.27.3": "fa83b1e1",
    "1.27.4": "d36a9a5d",
    "1.28.0": "a9696201",
    "1.28.1": "1ecc4834",
    "1.28.2": "8b59f395",
}


class Family(IntEnum):
    """Instance managers that write and hash their configuration alike."""

    N = auto()  # reports no hash
    A = auto()  # hashes every line
    B = auto()  # the same, and writes a new line about synchronous standbys
    C = auto()  # leaves the cnpg.* lines out of the hash
    D = auto()  # the same, and escapes more


class Uniformity(Enum):
    """What the operator demands of the hashes before it goes on with a rollout."""

    NONE = auto()
    STRICT = auto()
    BYPASS = auto()  # pods need only agree with those of their own version


@dataclass(frozen=True, eq=False)
class Release:
    version: str
    number: tuple[int, ...]
    family: Family
    uniformity: Uniformity
    image: str
    executable_hash: str
    commit: str


@cache
def release(version: str) -> Release:
    number = tuple(int(part) for part in version.split("."))
    family = _family(number)
    uniformity = Uniformity.BYPASS if number >= (1, 28, 2) else Uniformity.STRICT
    executable_hash = digest(f"manager {version}")
    return Release(
        version=version,
        number=number,
        family=family,
        uniformity=Uniformity.NONE if family is Family.N else uniformity,
        image=f"ghcr.io/cloudnative-pg/cloudnative-pg:{version}",
        executable_hash=executable_hash,
        commit=_COMMITS.get(version, executable_hash[:8]),
    )


def _family(number: tuple[int, ...]) -> Family:
    if number < (1, 25, 2) and number != (1, 24, 4):
        return Family.N
    if number < (1, 27, 0):
        return Family.A
    if number == (1, 27, 0):
        return Family.B
    if number < (1, 28, 3) or number == (1, 29, 0):
        return Family.C
    return Family.D
