"""Reads the files that a session keeps beside its own, and never one outside its folder."""

import mmap
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from upriver._errors import InputError
from upriver._formats.io import streams
from upriver._formats.io.documents import JsonDocument, Unreadable, documents


class SideFiles:
    """The files in and below `folder`. With no folder, as for standard input, there are none.

    Names are relative to the folder. They may come from a trace, so one that leads out of the
    folder, by `..`, an absolute path or a symbolic link, counts as missing.
    """

    def __init__(self, folder: Path | None = None, own_name: str = "") -> None:
        self._folder = folder
        self.own_name = own_name  # the name of the file that is being read

    @classmethod
    def beside(cls, path: str, folder: str = "") -> "SideFiles":
        """The files beside the input `path`, which starts at `folder` if it is relative."""
        if path == "-" or streams.is_url(path):
            return cls()
        file = Path(os.path.realpath(os.path.join(folder, path)))
        return cls(file.parent, file.name)

    def within(self, name: str) -> "SideFiles":
        """The same, confined to the subfolder `name`."""
        return SideFiles(self._resolve(name))

    @property
    def folders(self) -> tuple[str, ...]:
        """The names of the folder and of those above it, outermost first."""
        return self._folder.parts if self._folder else ()

    def own_path(self, magic: bytes) -> Path | None:
        """The file that is being read, if it is a local one that starts with `magic` as it is."""
        if (path := self._file(self.own_name)) is None:
            return None
        with path.open("rb") as stream:
            return path if stream.read(len(magic)) == magic else None

    def above(self, levels: int) -> "SideFiles":
        """The files of an outer folder, for a layout that `folders` shows to start there."""
        return SideFiles(self._folder.parents[levels - 1] if self._folder else None)

    def glob(self, pattern: str) -> list[str]:
        """The sorted names that match `pattern`, which must not come from a trace."""
        if self._folder is None:
            return []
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
        path = Path(os.path.realpath(self._folder / name))
        return path if path.is_relative_to(self._folder) else None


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
