"""Locks, and writes that survive a crash."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from upriver._errors import UpriverError, UsageError

if sys.platform != "win32":
    import fcntl


class WriteError(UpriverError):
    """The disk refused a write. Nothing was acknowledged, and a later try may work."""


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns a failure of the disk into a WriteError."""
    try:
        yield
    except OSError as error:
        raise WriteError(f"cannot write: {error.strerror or error}", file=str(path)) from error


@contextmanager
def locked(descriptor: int, *, shared: bool = False) -> Iterator[None]:
    """Locks a file against other threads and processes. The lock ends if its holder is killed."""
    if sys.platform == "win32":
        if not shared:
            raise UsageError("writing a chain needs POSIX file locks", remedy="use WSL")
        yield
        return
    fcntl.flock(descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
    try:
        yield
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)


def settled_size(file: BinaryIO) -> int:
    """The file's size, taken while no append is under way, so that no line looks torn."""
    with locked(file.fileno(), shared=True):
        return os.fstat(file.fileno()).st_size


def sync(descriptor: int) -> None:
    if sys.platform == "darwin":  # its fsync leaves the data in the drive's cache
        fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    else:
        os.fsync(descriptor)


@contextmanager
def opened(path: Path, flags: int = os.O_RDONLY, mode: int = 0o666) -> Iterator[int]:
    descriptor = os.open(path, flags, mode)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def sync_path(path: Path) -> None:
    """Makes a file's content, or a folder's list of names, durable."""
    with opened(path) as descriptor:
        sync(descriptor)


def make_folder(folder: Path, mode: int = 0o777) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(mode, exist_ok=True)
        sync_path(folder.parent)


def make_private_folder(folder: Path) -> None:
    """Makes a folder for its owner alone, with a `.gitignore` that keeps it out of commits."""
    make_folder(folder, 0o700)
    if not (ignore := folder / ".gitignore").exists():
        ignore.write_text("*\n")


def write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]


@contextmanager
def drafted(path: Path, data: bytes, mode: int) -> Iterator[Path]:
    """A hidden file beside `path` that durably holds `data`, to be renamed or linked to it."""
    make_folder(path.parent)
    draft = path.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        with opened(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode) as descriptor:
            write_all(descriptor, data)
            sync(descriptor)
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def publish(path: Path, data: bytes, *, mode: int = 0o666, replace: bool = True) -> None:
    """Writes `path` atomically and durably. Without `replace`, may raise FileExistsError."""
    with drafted(path, data, mode) as draft:
        (os.replace if replace else os.link)(draft, path)
    sync_path(path.parent)


class SharedSync:
    """Group commit: threads that wait to sync the same file share one sync."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._begun = 0
        self._done = 0

    def __call__(self, descriptor: int) -> None:
        # A sync that is running now may have missed the caller's write. Any later one covers it.
        too_early = self._begun
        with self._lock:
            if self._done <= too_early:
                self._begun += 1
                sync(descriptor)
                self._done = self._begun
