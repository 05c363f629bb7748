"""Reads the files that a session keeps beside its own, and never one outside its folder."""

import os
from collections.abc import Iterator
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

    def _file(self, name: str) -> Path | None:
        path = self._resolve(name)
        return path if path is not None and os.path.isfile(path) else None

    def _resolve(self, name: str) -> Path | None:
        if self._folder is None or "\0" in name:
            return None
        path = Path(os.path.realpath(self._folder / name))
        return path if path.is_relative_to(self._folder) else None
