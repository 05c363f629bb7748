"""The file of a session's log. It is written before each call, so this module loads little."""

import json
import os
import re
import sys
from collections.abc import Callable

from upriver._errors import UsageError
from upriver._folders import state_folder
from upriver.guard._claude_code.events import Event

HEADER = b'{"upriver_hook_log":1}\n'


def log_folder() -> str:
    return os.path.join(state_folder(), "claude-code")


def log_path(session: str) -> str:
    if not re.fullmatch(r"[\w-]{1,100}", session, re.ASCII):
        from upriver._ledger.paths import chain_id_for

        session = chain_id_for(session)
    return os.path.join(log_folder(), f"{session}.jsonl")


def append(session: str, lines: Callable[[], list[str]]) -> None:
    """Appends what `lines` gives. It is called while the file is locked."""
    if sys.platform == "win32":
        raise UsageError("the hook's log needs POSIX file locks", remedy="use WSL")
    import fcntl

    os.makedirs(log_folder(), 0o700, exist_ok=True)
    flags = os.O_RDWR | os.O_APPEND | os.O_CREAT
    with open(os.open(log_path(session), flags, 0o600), "ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # until it is closed
        size = os.fstat(file.fileno()).st_size
        is_torn = size and os.pread(file.fileno(), 1, size - 1) != b"\n"
        start = b"\n" if is_torn else b"" if size else HEADER
        file.write(start + "".join(f"{line}\n" for line in lines()).encode())


def note_call(event: Event) -> None:
    """Logs that a call began, so that its result is missed if it never comes.

    The arguments are left out, since they would have to be masked.
    """
    call_id, tool = event.text("tool_use_id"), event.text("tool_name")
    entry = {"kind": "call", "agent": event.agent, "id": call_id, "tool": tool, "arguments": {}}
    if call_id and event.session:
        append(event.session, lambda: [json.dumps(entry)])
