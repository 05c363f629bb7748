"""Passes an event to the hook's server, and starts one if there is none. This module loads little.

The server sends `READY`. The request is the agent, the policy's file, `observe` or nothing, the
event's token and the event, with NUL between them. The answer is the hook's output and a newline.
"""

import os
import socket
import sys
from contextlib import suppress
from hashlib import sha256

from upriver._folders import config_folder, state_folder

READY = b"+"
_READY_SECONDS, _ANSWER_SECONDS = 1, 4
_IDLE_SECONDS = 900


def idle_seconds() -> int:
    """How long a server waits for an event. With 0, none is used."""
    stated = os.environ.get("UPRIVER_IDLE_SECONDS", "")
    return int(stated) if stated.isdecimal() else _IDLE_SECONDS


def address() -> str:
    """The server's socket. Its name stands for all in a process that an answer depends on."""
    project = os.environ.get("CLAUDE_PROJECT_DIR")
    setting = sys.prefix, __file__, config_folder(), os.path.expanduser("~"), project
    return os.path.join(state_folder(), "run", sha256(ascii(setting).encode()).hexdigest()[:16])


def ask(words: list[str], event: bytes) -> str | None:
    """The hook's output for `event`, or None if the caller has to work it out."""
    if sys.platform == "win32" or not idle_seconds():
        return None
    with suppress(OSError), socket.socket(socket.AF_UNIX) as server:
        path = address()
        if not _is_private(os.path.dirname(path)):
            return None
        if not _is_ready(server, path):
            _start()
            return None
        server.settimeout(_ANSWER_SECONDS)
        server.sendall(b"\0".join([*map(os.fsencode, words), event]))
        server.shutdown(socket.SHUT_WR)
        with server.makefile("rb") as reply:
            output = reply.readline()
        return output[:-1].decode() if output.endswith(b"\n") else None
    return None


def _is_private(folder: str) -> bool:
    """Makes `folder` if it is missing. Whoever can write in it can answer for the hook."""
    os.makedirs(folder, 0o700, exist_ok=True)
    found = os.stat(folder)
    return found.st_uid == os.getuid() and not found.st_mode & 0o077


def _is_ready(server: socket.socket, path: str) -> bool:
    """Connects. Raises `OSError` if a new server would not help, as when `path` is too long."""
    server.settimeout(_READY_SECONDS)
    try:
        server.connect(path)
        return server.recv(1) == READY
    except (FileNotFoundError, ConnectionError, TimeoutError, BlockingIOError):
        return False


def _start() -> None:
    """Starts a server that holds none of the agent's pipes, and does not wait for it."""
    quiet = [(os.POSIX_SPAWN_OPEN, number, os.devnull, os.O_RDWR, 0) for number in range(3)]
    # -P keeps the agent's working folder, in which it can write modules, off the import path.
    command = [sys.executable, "-P", "-m", "upriver.guard._hook.server"]
    os.posix_spawn(sys.executable, command, os.environ, file_actions=quiet)
