"""What is known of each CloudNativePG release. To add a release, add its row."""

import re
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from cnpg_unstick.cnpg.parameters import FIXED, FIXED_SINCE_1_27


class Version(NamedTuple):
    major: int
    minor: int
    patch: int

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}.{self.patch}"


class Gate(Enum):
    """What the operator does when pods report different configuration hashes."""

    NONE = auto()
    STRICT = auto()  # waits for ever
    BYPASS = auto()  # goes on, if the pods of each manager version agree among themselves


class ConfigFormat(NamedTuple):
    """How an instance manager writes and hashes custom.conf."""

    reports_hash: bool = True
    writes_sync_metadata: bool = True  # a `cnpg.` line under synchronous replication
    knows_slots_and_extensions: bool = True  # synchronized logical slots, and image volumes
    hashes_cnpg_settings: bool = False
    wide_escapes: bool = False
    fixed_settings: frozenset[str] = FIXED_SINCE_1_27


_BEFORE_1_27 = ConfigFormat(
    writes_sync_metadata=False,
    knows_slots_and_extensions=False,
    hashes_cnpg_settings=True,
    fixed_settings=FIXED,
)


class Family(Enum):
    """The formats, by the letters of the table below."""

    N = _BEFORE_1_27._replace(reports_hash=False)
    A = _BEFORE_1_27
    B = ConfigFormat(hashes_cnpg_settings=True)
    C = ConfigFormat()
    D = ConfigFormat(wide_escapes=True)


@dataclass(frozen=True, slots=True)
class Release:
    version: Version
    commit: str
    family: Family
    gate: Gate

    @property
    def format(self) -> ConfigFormat:
        return self.family.value

    @property
    def has_startup_endpoint(self) -> bool:
        """Its pods' startup probe asks /startupz. Crossing this line replaces them, in-place updates or not."""
        return self.version >= Version(1, 26, 0)


_TABLE = """
    1.24.0  5fe5bb6b  N  NONE
    1.24.1  3f96930d  N  NONE
    1.24.2  56bf4490  N  NONE
    1.24.3  2e8cfc17  N  NONE
    1.24.4  f5e06610  A  STRICT
    1.25.0  bad5a251  N  NONE
    1.25.1  c56e00d4  N  NONE
    1.25.2  2aa4bd48  A  STRICT
    1.25.3  fee323ee  A  STRICT
    1.25.4  f7b4ab96  A  STRICT
    1.26.0  1535f3c1  A  STRICT
    1.26.1  252497fc  A  STRICT
    1.26.2  e88c344c  A  STRICT
    1.26.3  430706b9  A  STRICT
    1.27.0  8b442dcc  B  STRICT
    1.27.1  9daa6813  C  STRICT
    1.27.2  8f4702a2  C  STRICT
    1.27.3  fa83b1e1  C  STRICT
    1.27.4  d36a9a5d  C  STRICT
    1.28.0  a9696201  C  STRICT
    1.28.1  1ecc4834  C  STRICT
    1.28.2  8b59f395  C  BYPASS
    1.28.3  d0ce8ac4  D  BYPASS
    1.28.4  f74344b4  D  BYPASS
    1.29.0  23eae00c  C  BYPASS
    1.29.1  a4060c15  D  BYPASS
    1.29.2  94ee3117  D  BYPASS
    1.30.0  4b5e244a  D  BYPASS
"""

# A suffix may name a base image, as in `1.27.0-ubi9`. A release candidate is not its release.
_VERSION = re.compile(r"v?([0-9]{1,4})\.([0-9]{1,4})\.([0-9]{1,4})(?:[-+](?!rc|dev|alpha|beta)[\w.-]+)?")


@lru_cache(maxsize=256)
def parse_version(text: str | None) -> Version | None:
    """From `1.27.0`, `v1.27.0`, or an image reference with such a tag."""
    match = _VERSION.fullmatch((text or "").strip().partition("@")[0].rpartition(":")[2])
    return Version(*map(int, match.groups())) if match else None


def _read(row: str) -> Release:
    version, commit, family, gate = row.split()
    return Release(Version(*map(int, version.split("."))), commit, Family[family], Gate[gate])


RELEASES = {release.version: release for release in map(_read, _TABLE.strip().splitlines())}
FIRST_BYPASS = min(version for version, release in RELEASES.items() if release.gate is Gate.BYPASS)


def release_of(version: Version | None) -> Release | None:
    return RELEASES.get(version) if version else None


def is_unknown(version: Version | None) -> bool:
    """Whether it came out after the table was written. A patch release can change as much as a minor one."""
    return version is not None and version not in RELEASES and version > min(RELEASES)


def caveat_of(version: object) -> str:
    return (
        f"CloudNativePG {version} is not known to this release of cnpg-unstick. A verdict may be less exact, and a "
        "repair may be held back."
    )


def nearest_known(version: Version | None) -> Version | None:
    """The version itself, or for a newer patch of a known minor release, the last patch known."""
    earlier = (known for known in RELEASES if version and known[:2] == version[:2] and known <= version)
    return max(earlier, default=None)


def judged_as(version: Version | None) -> Release | None:
    """For a forecast only: a patch can change the format, as 1.27.1 did, so no step may rest on this."""
    known = nearest_known(version)
    return replace(RELEASES[known], version=version) if known and version else None


def gate_of(version: Version | None) -> Gate | None:
    """Releases beyond the table are taken to keep the bypass, which has them left alone."""
    if version is None:
        return None
    if version in RELEASES:
        return RELEASES[version].gate
    return Gate.BYPASS if version > FIRST_BYPASS else Gate.NONE if version < min(RELEASES) else None


def version_of_commit(commit: str) -> Version | None:
    if len(commit) < 7:
        return None
    return next((r.version for r in RELEASES.values() if r.commit.startswith(commit[:8])), None)


def recreates_primary_for_archiver(version: Version | None) -> bool:
    """Whether it deletes a primary that lacks the archiver's sidecar, where it would otherwise switch over."""
    return version is None or version >= Version(1, 29, 2) or Version(1, 28, 4) <= version < Version(1, 29, 0)


def recreates_pod_of_resizing_claim(version: Version | None) -> bool:
    return version is not None and (
        version >= Version(1, 29, 1) or Version(1, 28, 3) <= version < Version(1, 29, 0)
    )


def clears_a_failed_upgrade(version: Version | None) -> bool:
    """Whether it deletes the Job of a major upgrade that the spec has taken back."""
    return version is not None and version >= Version(1, 28, 2)


def knows_unrecoverable(version: Version | None) -> bool:
    """The pod annotation."""
    return version is not None and version >= Version(1, 28, 0)


def discards_inactive_pods(version: Version | None) -> bool:
    """Whether that annotation works while a pod is pending or terminating. Past its deadline, it forces one away."""
    return version is not None and version >= Version(1, 31, 0)


def fills_by_init_container(version: Version | None) -> bool:
    return version is not None and version >= Version(1, 31, 0)
