"""Refuses a bundle that was cut short: what is missing from it would read as missing from the Cluster."""

import json
import re
from collections.abc import Mapping
from pathlib import PurePosixPath

from cnpg_unstick.model.errors import InputError
from cnpg_unstick.saved.files import File
from cnpg_unstick.saved.limits import reading
from cnpg_unstick.sources.fields import Fields

NOTE, OBJECTS = "bundle.json", "objects.yaml"
# The first line of OBJECTS, so that a note that is lost is missed.
HEADING = f"# Part of a cnpg-unstick bundle. {NOTE} lists its files.\n"

_LIST_START, _LIST_END = "apiVersion: v1\nitems:", re.compile("^kind: List$", re.MULTILINE)


def length_of(text: str) -> int:
    """In lines. Unlike a hash, that survives other line ends, and names that were hidden by hand."""
    return text.count("\n")


class Wholeness:
    def __init__(self) -> None:
        self._lengths: dict[PurePosixPath, int] = {}
        self._notes: dict[PurePosixPath, Fields] = {}
        self._headed: dict[PurePosixPath, bool] = {}  # and whether it was named
        self._unfinished: list[PurePosixPath] = []

    def add(self, file: File) -> None:
        # An editor may drop the last line break. Only a list shows that nothing else went with it.
        self._lengths[file.path] = length_of(file.text) + file.text.endswith("\nkind: List")
        if _is_unfinished(file):
            self._unfinished.append(file.path)
        if file.text.startswith(HEADING):
            self._headed[file.path] = file.is_named

    def add_note(self, path: PurePosixPath, note: Fields) -> None:
        self._notes[path] = note

    def is_from_a_bundle(self, path: PurePosixPath) -> bool:
        return path in self._headed or (path.name == OBJECTS and path.with_name(NOTE) in self._notes)

    def check(self) -> None:
        folders = {path.parent for path in self._notes}
        for path, is_named in self._headed.items():
            if path.parent not in folders and not is_named:
                lost = path.with_name(NOTE)
                raise _refusal(lost, "is cut short" if lost in self._lengths else "is missing")
            if path in self._unfinished:
                raise _refusal(path, "is cut short")
        for path in self._unfinished:  # earlier releases wrote no heading
            if path.name == NOTE and path.with_name(OBJECTS) in self._lengths:
                raise _refusal(path, "is cut short")
        for path, note in self._notes.items():
            with reading(path):
                lengths = {name: note["files"].integer(name) for name in note["files"].data}
            if lengths:
                self._check_lengths(path.parent, lengths)
            elif cut := next((each for each in self._unfinished if each.parent == path.parent), None):
                raise _refusal(cut, "is cut short")  # earlier releases list no files

    def _check_lengths(self, folder: PurePosixPath, lengths: Mapping[str, int]) -> None:
        for name, saved in lengths.items():
            found = self._lengths.get(folder / name)
            if found is None:
                raise _refusal(folder / name, "is missing")
            # JSON that parses is whole, on however many lines.
            if found < saved and (folder / name in self._unfinished or not name.endswith(".json")):
                raise _refusal(folder / name, f"is cut short: it has {found} of its {saved} lines")


def _is_unfinished(file: File) -> bool:
    """Every release has ended its lists with their kind."""
    text = file.text.removeprefix(HEADING)
    if file.path.name.endswith(".status.json") or file.path.name == NOTE:
        try:
            json.loads(text)
        except (ValueError, RecursionError):
            return True
    is_list = file.path.suffix == ".yaml" and _LIST_START.startswith(text[: len(_LIST_START)])
    return is_list and not _LIST_END.search(text)


def _refusal(path: PurePosixPath, fault: str) -> InputError:
    return InputError(
        f"{path} {fault}, so this bundle is not whole. Copy all of it again, or save a new one."
    )
