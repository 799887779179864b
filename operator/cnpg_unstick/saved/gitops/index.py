"""Finds what a kustomization refers to: among the files that were given, or else beside them on the disk."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from cnpg_unstick.model.errors import InputError
from cnpg_unstick.saved.documents import read_documents
from cnpg_unstick.saved.files import read_files
from cnpg_unstick.saved.forms import KUSTOMIZATIONS
from cnpg_unstick.saved.gitops.contents import Contents, contents_of
from cnpg_unstick.saved.gitops.layer import Layer
from cnpg_unstick.sources.fields import BadObjectError


def place_of(path: PurePosixPath) -> PurePosixPath:
    """One spelling for each file, also within a zip."""
    return PurePosixPath(posixpath.abspath(path))


class Index:
    def __init__(self) -> None:
        self.given: dict[PurePosixPath, Contents] = {}
        self._beside: dict[PurePosixPath, Contents | None] = {}
        self._entries: dict[PurePosixPath, dict[PurePosixPath, None]] = defaultdict(dict)  # by folder

    def add(self, contents: Contents) -> None:
        place = place_of(contents.path)
        self.given[place] = contents
        while place != place.parent and place not in self._entries[place.parent]:
            self._entries[place.parent][place] = None
            place = place.parent

    def is_given(self, contents: Contents) -> bool:
        return self.given.get(place_of(contents.path)) is contents

    def find(self, path: PurePosixPath) -> Contents | None:
        """The file, or the folder's kustomization."""
        places = [place_of(path), *(place_of(path) / name for name in KUSTOMIZATIONS)]
        given = (self.given[place] for place in places if place in self.given)
        return next(given, None) or next(filter(None, map(self._read_beside, places)), None)

    def in_folder(self, folder: PurePosixPath, *, recursive: bool) -> Iterator[Contents]:
        """As Flux and Argo CD take a folder: by its kustomization if it has one, else by its files."""
        if found := self.find(folder):
            yield found
            return
        for entry in self._entries.get(folder, ()):
            if recursive or entry in self.given:
                yield from self.in_folder(entry, recursive=recursive)

    def folder_of(self, layer: Layer) -> PurePosixPath | None:
        """Its path starts at a repository's root, which may be any folder above it. None: that is unclear."""
        folder = PurePosixPath(layer.folder.lstrip("/"))
        candidates = []
        for root in place_of(layer.path).parents if folder.parts else ():
            if place_of(root / folder) in self._entries:
                candidates.append(place_of(root / folder))
            if os.path.lexists(root / ".git"):
                return place_of(root / folder) if place_of(root / folder) in candidates else None
        return candidates[0] if len(candidates) == 1 else None

    def _read_beside(self, place: PurePosixPath) -> Contents | None:
        if place not in self._beside:
            try:
                files = read_files([str(place)]) if Path(place).is_file() else ()
                self._beside[place] = next((contents_of(f.path, read_documents(f)) for f in files), None)
            except (InputError, BadObjectError, OSError):
                self._beside[place] = None
        return self._beside[place]
