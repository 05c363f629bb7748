"""The process that answers the hook's events, so that code and the engines' state stay loaded.

- It holds nothing that the transcript and the log do not, so it may end at any moment.
- If anything fails it gives no answer. The command then does the same work, and reports the error.
- It reads the policies for each event.
- It ends when it is idle, when Upriver's files change, or when its socket is gone or another's.
"""

import gc
import os
import socket
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from upriver.guard._hook import output_for
from upriver.guard._hook.agents.base import STOP
from upriver.guard._hook.events import Event, read_fields
from upriver.guard._hook_client import READY, address, idle_seconds

_POLL_SECONDS = 1


def serve() -> None:
    # Installing or upgrading a library changes the folder that holds it.
    code = [*map(str, Path(__file__).parents[2].rglob("*.*")), *sys.path]
    code = [path for path in code if "__pycache__" not in path and os.path.exists(path)]
    path, version = address(), _version(code)
    with socket.socket(socket.AF_UNIX) as listener:
        Path(path).unlink(missing_ok=True)  # of a server that is dead or hangs
        listener.bind(path)
        listener.listen()
        listener.settimeout(_POLL_SECONDS)
        own, last_event = _version([path]), time.monotonic()
        # An `OSError` here, as for a file that was deleted, ends the process too.
        while _version([path]) == own:
            try:
                client, _ = listener.accept()
            except TimeoutError:
                if time.monotonic() - last_event >= idle_seconds():
                    os.unlink(path)
                    return
                continue
            if _version(code) != version:
                return
            last_event = time.monotonic()
            # A call may wait for a result, which comes in another event.
            threading.Thread(target=_reply, args=[client], daemon=True).start()


def _version(paths: list[str]) -> list[tuple[int, int, int]]:
    return [(each.st_ino, each.st_mtime_ns, each.st_size) for each in map(os.stat, paths)]


def _reply(client: socket.socket) -> None:
    with client, client.makefile("rb") as request, suppress(Exception):
        client.sendall(READY)
        *words, data = request.read().split(b"\0", 4)
        agent, policy_file, observe, token = map(os.fsdecode, words)
        event = Event(read_fields(data), agent, observed=bool(observe), token=token)
        # A relative path starts at the command's folder. And a reply is sent back only once,
        # so that answer would be lost if this process ended after logging it.
        paths = [event.folder, *filter(None, [policy_file, event.text("transcript_path")])]
        if all(map(os.path.isabs, paths)) and event.name != STOP:
            client.sendall(f"{output_for(event, policy_file or None)}\n".encode())


if __name__ == "__main__":
    os.setsid()  # or Ctrl-C in the agent would end it
    os.chdir("/")
    os.closerange(3, 1024)  # the agent may wait until its pipes are closed
    gc.set_threshold(100_000)
    serve()
