"""Appends to a private file that several processes share. This module loads little."""

import os
import sys
from collections.abc import Callable

from upriver._errors import UsageError


def append_lines(path: str, header: bytes, lines: Callable[[], list[str]]) -> None:
    """Appends what `lines` gives. It is called while the file is locked."""
    if sys.platform == "win32":
        raise UsageError("the guard's log needs POSIX file locks", remedy="use WSL")
    import fcntl

    os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
    with open(os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600), "ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # until it is closed
        size = os.fstat(file.fileno()).st_size
        is_torn = size and os.pread(file.fileno(), 1, size - 1) != b"\n"
        start = b"\n" if is_torn else b"" if size else header
        file.write(start + "".join(f"{line}\n" for line in lines()).encode())
