"""Reads the files that a session keeps beside its own, and never one outside its folder."""

import mmap
import os
import re
from collections.abc import Collection, Iterator
from hashlib import file_digest
from pathlib import Path
from typing import Literal, NamedTuple

from upriver._errors import InputError
from upriver._formats.io import streams
from upriver._formats.io.documents import JsonDocument, Unreadable, documents


class Lookup(NamedTuple):
    """A question that a reader asked of a folder: what a name is, or what matches a glob."""

    kind: Literal["name", "glob"]
    folder: str
    name: str

    def answer(self) -> str:
        """Today's answer. For a name it has the place that links lead to, and a file's digest."""
        files = SideFiles(Path(self.folder))
        if self.kind == "glob":
            return "\0".join(files.glob(self.name))
        path = files._resolve(self.name)
        return f"{path}\0{digest_of(path)}" if path else ""


Lookups = dict[Lookup, str]  # each with the answer that it had when it was first asked


def are_current(lookups: Lookups) -> bool:
    return all(lookup.answer() == answer for lookup, answer in lookups.items())


def digest_of(path: Path) -> str:
    """The SHA-256 of a file, or why it cannot be read. Empty for what is no regular file."""
    if not os.path.isfile(path):
        return ""
    try:
        with path.open("rb") as stream:
            return file_digest(stream, "sha256").hexdigest()
    except OSError as error:
        return str(error.strerror)


class SideFiles:
    """The files in and below `folder`. With no folder, as for standard input, there are none.

    Names are relative to the folder. They may come from a trace, so one that leads out of the
    folder, by `..`, an absolute path or a symbolic link, counts as missing.

    All that is asked of the disk is noted in `lookups`, by which the cache tells that a result
    still holds. So a reader must reach other files through this class alone.
    """

    def __init__(
        self, folder: Path | None = None, own_name: str = "", lookups: Lookups | None = None
    ) -> None:
        self._folder = folder
        self._lookups = lookups
        self.own_name = own_name  # the name of the file that is being read

    @classmethod
    def beside(cls, path: str, folder: str = "", lookups: Lookups | None = None) -> "SideFiles":
        """The files beside the input `path`, which starts at `folder` if it is relative."""
        if path == "-" or streams.is_url(path):
            return cls()
        file = Path(os.path.realpath(os.path.join(folder, path)))
        files = cls(file.parent, file.name, lookups)
        files._note("name", file.name)
        return files

    def within(self, name: str) -> "SideFiles":
        """The same, confined to the subfolder `name`."""
        return SideFiles(self._resolve(name), lookups=self._lookups)

    @property
    def folders(self) -> tuple[str, ...]:
        """The names of the folder and of those above it, outermost first."""
        return self._folder.parts if self._folder else ()

    def own_path(self, magic: bytes) -> Path | None:
        """The file that is being read, if it is a local one that starts with `magic` as it is."""
        if (path := self._file(self.own_name)) is None:
            return None
        self._note("name", f"{self.own_name}-wal")  # SQLite reads it with the file
        with path.open("rb") as stream:
            return path if stream.read(len(magic)) == magic else None

    def above(self, levels: int) -> "SideFiles":
        """The files of an outer folder, for a layout that `folders` shows to start there."""
        outer = self._folder.parents[levels - 1] if self._folder else None
        return SideFiles(outer, lookups=self._lookups)

    def glob(self, pattern: str) -> list[str]:
        """The sorted names that match `pattern`, which must not come from a trace."""
        if self._folder is None:
            return []
        self._note("glob", pattern)
        return sorted(
            path.relative_to(self._folder).as_posix() for path in self._folder.glob(pattern)
        )

    def text(self, name: str) -> str | None:
        """The text of the file `name`; None if it is missing or cannot be read."""
        if (path := self._file(name)) is None:
            return None
        try:
            with streams.opened(str(path)) as stream:
                return streams.read_rest(stream).decode(errors="replace")
        except (OSError, InputError, UnicodeError):
            return None

    def documents(self, name: str) -> Iterator[JsonDocument | Unreadable]:
        """The JSON documents in the file `name`. A file that fails gives an `Unreadable`."""
        if (path := self._file(name)) is None:
            yield Unreadable(1, "no such file in the session's folder")
            return
        try:
            with streams.opened(str(path)) as stream:
                yield from documents(stream)
        except InputError as error:
            yield Unreadable(1, error.detail)
        except (OSError, UnicodeError) as error:
            yield Unreadable(1, str(getattr(error, "strerror", "not UTF-8")).lower())

    def has(self, name: str) -> bool:
        return self._file(name) is not None

    def _file(self, name: str) -> Path | None:
        path = self._resolve(name)
        return path if path is not None and os.path.isfile(path) else None

    def _resolve(self, name: str) -> Path | None:
        if self._folder is None or "\0" in name:
            return None
        self._note("name", name)
        path = Path(os.path.realpath(self._folder / name))
        return path if path.is_relative_to(self._folder) else None

    def _note(self, kind: Literal["name", "glob"], name: str) -> None:
        lookup = Lookup(kind, str(self._folder), name)
        if self._lookups is not None and lookup not in self._lookups:
            self._lookups[lookup] = lookup.answer()


def lies_beside(file: Path, names: Collection[str], *markers: str) -> bool:
    """Whether `file`, or a folder that it is in, has one of `names` and lies beside a marker.

    `markers` are globs for files that only one agent writes.
    """
    parts = file.parts
    return any(
        next(Path(*parts[:at]).glob(marker), None)
        for at, name in enumerate(parts)
        if name in names
        for marker in markers
    )


def search(file: Path, pattern: bytes) -> bytes | None:
    """The group of the first match in `file`; None if there is none, or it cannot be read."""
    try:
        if not file.is_file():
            return None
        with (
            file.open("rb") as stream,
            mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):
            found = re.search(pattern, data)
            return found[1] if found else None
    except (OSError, ValueError):
        return None
