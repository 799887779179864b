"""What the files may deploy, but do not spell out."""

from dataclasses import dataclass
from pathlib import PurePosixPath


@dataclass(frozen=True, slots=True)
class NotChecked:
    path: PurePosixPath
    message: str  # names the file, and says how to check it
    cluster: tuple[str, str] | None = None  # namespace and name, if it is known to be one Cluster
