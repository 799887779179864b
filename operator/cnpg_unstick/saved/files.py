"""Finds the files behind each `-f`, and reads them as text."""

import json
import re
import sys
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path, PurePosixPath
from typing import IO

from cnpg_unstick.model.errors import InputError
from cnpg_unstick.saved.forms import LOG_ENDINGS, is_kustomization, is_log, why_not_text
from cnpg_unstick.saved.limits import LOG_TAIL, MOST_BYTES, MOST_FILES

# Within a folder or a zip, files with other endings are passed over. A file that is named is always read.
_ENDINGS = (".yaml", ".yml", ".json", ".status-error.txt", ".custom.conf", ".zip", *LOG_ENDINGS)
_NOT_THE_USERS = (".git", "__MACOSX")
_ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
_HEAD = 4096
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


@dataclass(frozen=True, slots=True)
class File:
    path: PurePosixPath
    text: str  # of a log, the last lines
    is_log: bool = False
    is_named: bool = True  # rather than found in a folder or a zip
    unreadable: str | None = None  # why its text is not to be trusted


class _SizeBudget:
    def __init__(self) -> None:
        self._bytes, self._files = MOST_BYTES, MOST_FILES

    def check(self, where: object, size: int, files: int = 1) -> None:
        if size > self._bytes:
            raise InputError(f"{where}: the input is larger than the limit of {MOST_BYTES // 2**20} MiB.")
        if files > self._files:
            raise InputError(f"{where}: the input has more files than the limit of {MOST_FILES}.")

    def read(self, where: object, stream: IO[bytes], head: bytes = b"") -> bytes:
        """A size that was declared may be false, and a pipe declares none."""
        data = bytearray(head)
        while chunk := stream.read(2**20):
            data += chunk
            self.check(where, len(data))
        self._bytes, self._files = self._bytes - len(data), self._files - 1
        return bytes(data)


def read_files(paths: Iterable[str]) -> Iterator[File]:
    budget = _SizeBudget()
    for given in paths:
        try:
            if given == "-":
                yield from _contents(PurePosixPath("standard input"), sys.stdin.buffer, 0, budget, named=True)
            else:
                yield from _from_disk(Path(given), budget)
        except OSError as error:
            raise InputError(f"{error.filename or given}: {error.strerror or error}.") from error


def file_of(path: PurePosixPath, data: bytes) -> File:
    return _file(path, data[:_HEAD], BytesIO(data[_HEAD:]), 0, _SizeBudget(), named=True)


def _is_wanted(name: str) -> bool:
    is_ours = name.lower().endswith(_ENDINGS) or is_kustomization(name)
    return is_ours and not name.startswith("._") and "(secret)" not in name


def _counted(name: str, size: int) -> int:
    """What a file will take of the allowance, at the least."""
    return 0 if name.lower().endswith((*LOG_ENDINGS, ".zip")) else size


def _walk(folder: Path) -> Iterator[Path]:
    """Unlike `rglob`, it follows links, and does not pass over a folder that it may not read."""
    pending, seen = [folder], set()
    while pending:
        if (real := (current := pending.pop()).resolve()) not in seen:
            seen.add(real)
            entries = sorted(current.iterdir())
            pending += (path for path in entries if path.name not in _NOT_THE_USERS and path.is_dir())
            yield from (path for path in entries if _is_wanted(path.name) and path.is_file())


def _from_disk(given: Path, budget: _SizeBudget) -> Iterator[File]:
    sizes = {}
    for path in _walk(given) if given.is_dir() else [given]:
        sizes[path] = path.stat().st_size
        budget.check(given, 0, len(sizes))
    budget.check(given, sum(_counted(path.name, size) for path, size in sizes.items()))
    for path, size in sorted(sizes.items()):
        with path.open("rb") as stream:
            yield from _contents(PurePosixPath(path.as_posix()), stream, size, budget, named=path == given)


def _contents(
    path: PurePosixPath, stream: IO[bytes], size: int, budget: _SizeBudget, *, named: bool
) -> Iterator[File]:
    """A pipe has no size, and is read whole."""
    head = stream.read(_HEAD)
    if not head.startswith(_ZIP_MAGIC):
        yield _file(path, head, stream, size, budget, named=named)
        return
    try:
        with zipfile.ZipFile(stream if size else BytesIO(budget.read(path, stream, head))) as archive:
            yield from _members(path, archive, budget)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError) as error:
        raise InputError(f"{path}: this zip file cannot be unpacked ({error}).") from error


def _members(path: PurePosixPath, archive: zipfile.ZipFile, budget: _SizeBudget) -> Iterator[File]:
    members = ((m, PurePosixPath(m.filename.replace("\\", "/").lstrip("/"))) for m in archive.infolist())
    wanted = [(m, n) for m, n in members if _is_wanted(n.name) and set(n.parts).isdisjoint(_NOT_THE_USERS)]
    budget.check(path, sum(_counted(name.name, m.file_size) for m, name in wanted), len(wanted))
    for member, name in wanted:
        with archive.open(member) as stream:
            yield _file(path / name, stream.read(_HEAD), stream, member.file_size, budget, named=False)


def _file(
    path: PurePosixPath, head: bytes, rest: IO[bytes], size: int, budget: _SizeBudget, *, named: bool
) -> File:
    if cause := why_not_text(head):
        return File(path, "", path.name.lower().endswith(LOG_ENDINGS), named, unreadable=cause)
    if is_log(path.name, _as_text(head, "replace")):
        return File(path, _tail(path, head, rest, size, budget), is_log=True, is_named=named)
    data = budget.read(path, rest, head)
    try:
        return File(path, _as_text(data, "strict"), is_named=named)
    except UnicodeDecodeError as error:
        line = _as_text(error.object[: error.start], "replace").count("\n") + 1
        cause = f"line {line} is not valid {error.encoding.upper()}. Save the file as UTF-8"
        return File(path, _as_text(data, "replace"), is_named=named, unreadable=cause)


def _tail(path: PurePosixPath, head: bytes, rest: IO[bytes], size: int, budget: _SizeBudget) -> str:
    """A log may hold any bytes at all, and only lines that are known are used."""
    if size <= _HEAD + LOG_TAIL:
        return _as_text(budget.read(path, rest, head), "replace")
    # The first four bytes tell the encoding, and go with the line that is cut. Four is a whole character in any.
    rest.seek((size - LOG_TAIL) // 4 * 4)
    return _as_text(budget.read(path, rest, head[:4]), "replace").partition("\n")[2]


def _as_text(data: bytes, errors: str) -> str:
    text = data.decode(json.detect_encoding(data), errors)
    return _COLOUR.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
