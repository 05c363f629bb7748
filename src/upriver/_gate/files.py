"""Turns the paths on a command line into the files to read."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from upriver._errors import InputError
from upriver._formats.containers import is_side_file
from upriver._formats.io.streams import is_url, storage_at, storage_errors
from upriver._model import FileError

_TRACE_ENDINGS = (
    *(".json", ".jsonl", ".ndjson", ".gz", ".pb", ".binpb", ".bin", ".protobuf", ".otlp"),
    *(".txt", ".log", ".out", ".trace", ".traj", ".eval", ".zst", ".xz", ".bz2"),
)
_OTHER_NAMES = ("readme", "license", "licence", "notice", "changelog", "requirements", "makefile")
_OTHER_FOLDERS = ("__pycache__", "node_modules")


class _Listing(NamedTuple):
    """What one path on the command line stands for."""

    files: list[str]
    skipped: list[str]  # by their names; a folder's ends in a slash
    errors: list[FileError]


def expand(paths: Sequence[str]) -> tuple[list[str], list[FileError]]:
    """The files to read for `paths`, sorted and each once, and errors for what cannot be listed.

    A file that is named is always read. In a folder, files that cannot be traces are skipped.
    """
    files: dict[str, str] = {}
    errors: list[FileError] = []
    for path in paths:
        listing = _list(path)
        errors += listing.errors
        if not listing.files and not listing.errors:
            errors.append(FileError(path, "no trace files here"))
        for file in listing.files:
            files.setdefault(_identity(file), file)
    return sorted(files.values()), errors


def skipped_files(paths: Sequence[str]) -> tuple[str, ...]:
    """The files and folders that `expand` leaves out.

    The files that belong to a session or a chain are not among them. A seal without its chain is.
    """
    named = set(map(_identity, paths))
    skipped = {file for path in paths for file in _list(path).skipped if not _is_of_chain(file)}
    return tuple(sorted(file for file in skipped if _identity(file) not in named))


def lost_chains(skipped: Sequence[str]) -> tuple[FileError, ...]:
    """An error for each seal among the `skipped` files: it shows that its chain existed."""
    seals = (file for file in skipped if file.endswith(".seal") and not is_url(file))
    chains = (f"{seal.removesuffix('.seal')}.jsonl" for seal in seals)
    return tuple(FileError(file, "it is gone, though its seal is there") for file in chains)


def _is_of_chain(file: str) -> bool:
    stem, ending = os.path.splitext(file)
    if ending == ".seal":
        return os.path.isfile(f"{stem}.jsonl")
    return file.endswith(f"{os.sep}.upriver{os.sep}")


def _identity(file: str) -> str:
    return file if is_url(file) or file == "-" else os.path.abspath(file)


def _list(path: str) -> _Listing:
    if is_url(path):
        return _remote(path)
    return _local(path) if path != "-" and os.path.isdir(path) else _Listing([path], [], [])


def _local(path: str) -> _Listing:
    files: list[str] = []
    skipped: list[str] = []
    errors: list[FileError] = []

    root = os.path.realpath(path)

    def note(error: OSError) -> None:
        errors.append(FileError(error.filename, (error.strerror or str(error)).lower()))

    seen: set[str] = set()  # so that a link cannot lead round in a circle
    for folder, folders, names in os.walk(path, onerror=note, followlinks=True):
        real = os.path.realpath(folder)
        # A link to a folder above would bring in all that lies beside the one that was named.
        if real in seen or (seen and os.path.commonpath([real, root]) == real):
            folders.clear()
            continue
        seen.add(real)
        left_out = set(filter(_is_hidden, folders))
        skipped += (os.path.join(folder, name, "") for name in left_out)
        # Links come last, so that a folder is read under its own name and not as `latest`.
        by_kind = ((os.path.islink(os.path.join(folder, name)), name) for name in folders)
        folders[:] = [name for _, name in sorted(by_kind) if name not in left_out]
        for name in names:
            (files if _may_be_trace(name) else skipped).append(os.path.join(folder, name))
    own = [file for file in files if not is_side_file(file)]
    # If all are side files, the folder is below their session, and they were meant.
    return _Listing(own or [file for file in files if file.endswith(".jsonl")], skipped, errors)


def _remote(url: str) -> _Listing:
    """The files that `url` names: itself, those below it, or those that match it as a glob."""
    if "?" in url:  # a query, as in a signed URL, belongs to one file
        return _Listing([url], [], [])
    # In a chain, the first link that has a path is the one with the files.
    start, mark, rest = url.partition("://")
    path, link, outer = rest.partition("::")
    try:
        system, root = storage_at(url)
        with storage_errors():
            if "*" in root:
                fixed = root[: root.index("*")].rpartition("/")[0]
                matches = [
                    found[len(fixed) :] for found in system.glob(root) if system.isfile(found)
                ]
                base = start + mark + path[: path.index("*")].rpartition("/")[0]
                return _Listing([f"{base}/{m.lstrip('/')}{link}{outer}" for m in matches], [], [])
            if system.isfile(root) or not system.isdir(root):
                return _Listing([url], [], [])
            below = [found[len(root) :].strip("/").split("/") for found in system.find(root)]
    except InputError as error:
        return _Listing([], [], [FileError(url, error.detail)])
    listing = _Listing([], [], [])
    for parts in below:
        is_read = _may_be_trace(parts[-1]) and not any(map(_is_hidden, parts))
        file = start + mark + "/".join((path.rstrip("/"), *parts)) + link + outer
        (listing.files if is_read else listing.skipped).append(file)
    return listing


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _OTHER_FOLDERS


def _may_be_trace(name: str) -> bool:
    """Whether a file in a folder should be read, to judge by its name."""
    lowered = name.lower()
    stem, ending = os.path.splitext(lowered)
    if _is_hidden(name) or lowered in ("report.json", "retest.json"):
        return False
    if ending == ".db":
        return stem.startswith("opencode")
    if ending in ("", ".txt") and stem.startswith(_OTHER_NAMES):
        return False
    # A rotated file ends in a number or a date, and the Collector's may have no ending at all.
    return not ending or ending in _TRACE_ENDINGS or ending[1:2].isdigit()
