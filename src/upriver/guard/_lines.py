"""Files of lines that grow, and that several processes share. This module loads little."""

import os
import sys
from collections.abc import Callable
from io import BufferedReader

from upriver._errors import UsageError

_PIECE = 1 << 17  # bytes, few enough to stay in the processor's cache


def skip_known(file: BufferedReader, known: bytearray) -> bool:
    """Moves past `known` if `file` starts with it, and says whether it does."""
    starts = range(0, len(known), _PIECE)
    agrees = all(known.startswith(file.read(min(_PIECE, len(known) - at)), at) for at in starts)
    if agrees and file.tell() == len(known):
        return True
    file.seek(0)
    return False


def append_lines(path: str, header: bytes, lines: Callable[[], list[str]]) -> None:
    """Appends what `lines` gives to a private file. It is called while the file is locked."""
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
