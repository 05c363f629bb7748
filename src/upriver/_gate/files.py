"""Turns the paths on a command line into the files to read."""

import os
from collections.abc import Iterator, Sequence

from upriver._errors import InputError
from upriver._formats.containers import is_side_file
from upriver._formats.io.streams import is_url, storage_at, storage_errors
from upriver._model import FileError

_TRACE_ENDINGS = (
    *(".json", ".jsonl", ".ndjson", ".gz", ".pb", ".binpb", ".bin", ".protobuf", ".otlp"),
    *(".txt", ".log", ".out", ".trace", ".traj", ".eval"),
)
_OTHER_NAMES = ("readme", "license", "licence", "notice", "changelog", "requirements", "makefile")
_OTHER_FOLDERS = ("__pycache__", "node_modules")


def expand(paths: Sequence[str]) -> tuple[list[str], list[FileError]]:
    """The files to read for `paths`, sorted and each once, and errors for what cannot be listed.

    A file that is named is always read. In a folder, files that cannot be traces are skipped.
    """
    files: dict[str, str] = {}
    errors: list[FileError] = []
    for path in paths:
        known_errors = len(errors)
        found = list(_remote(path, errors) if is_url(path) else _local(path, errors))
        if not found and len(errors) == known_errors:
            errors.append(FileError(path, "no trace files here"))
        for file in found:
            files.setdefault(file if is_url(file) or file == "-" else os.path.abspath(file), file)
    return sorted(files.values()), errors


def _local(path: str, errors: list[FileError]) -> Iterator[str]:
    if path == "-" or not os.path.isdir(path):
        yield path
        return

    def note(error: OSError) -> None:
        errors.append(FileError(error.filename, (error.strerror or str(error)).lower()))

    for folder, folders, names in os.walk(path, onerror=note):
        folders[:] = sorted(name for name in folders if not _is_hidden(name))
        files = (os.path.join(folder, name) for name in names if _may_be_trace(name))
        yield from (file for file in files if not is_side_file(file))


def _remote(url: str, errors: list[FileError]) -> list[str]:
    """The files that `url` names: itself, those below it, or those that match it as a glob."""
    try:
        system, root = storage_at(url)
        with storage_errors():
            if "*" in root:
                return [system.unstrip_protocol(p) for p in system.glob(root) if system.isfile(p)]
            if system.isfile(root) or not system.isdir(root):
                return [url]
            below = [found[len(root) :].strip("/").split("/") for found in system.find(root)]
    except InputError as error:
        errors.append(FileError(url, error.detail))
        return []
    return [
        "/".join((url.rstrip("/"), *parts))
        for parts in below
        if _may_be_trace(parts[-1]) and not any(map(_is_hidden, parts))
    ]


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _OTHER_FOLDERS


def _may_be_trace(name: str) -> bool:
    """Whether a file in a folder should be read, to judge by its name."""
    lowered = name.lower()
    stem, ending = os.path.splitext(lowered)
    if _is_hidden(name) or lowered == "report.json":
        return False
    if ending in ("", ".txt") and stem.startswith(_OTHER_NAMES):
        return False
    # A rotated file ends in a number or a date, and the Collector's may have no ending at all.
    return not ending or ending in _TRACE_ENDINGS or ending[1:2].isdigit()
