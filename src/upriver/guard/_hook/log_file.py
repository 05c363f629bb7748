"""The file of a session's log. It is written before each call, so this module loads little."""

import json
import os
import re
from collections.abc import Callable

from upriver._folders import state_folder
from upriver.guard._hook.events import Event
from upriver.guard._lines import append_lines

HEADER = b'{"upriver_hook_log":1}\n'


def log_folder() -> str:
    return os.path.join(state_folder(), "claude-code")  # for every agent


def log_path(session: str) -> str:
    if not re.fullmatch(r"[\w-]{1,100}", session, re.ASCII):
        from upriver._ledger.paths import chain_id_for

        session = chain_id_for(session)
    return os.path.join(log_folder(), f"{session}.jsonl")


def append(session: str, lines: Callable[[], list[str]]) -> None:
    """Appends what `lines` gives. It is called while the file is locked."""
    append_lines(log_path(session), HEADER, lines)


def note_call(event: Event) -> None:
    """Logs that a call began, so that its result is missed if it never comes.

    The arguments are left out, since they would have to be masked.
    """
    call_id, tool = event.call_id, event.text("tool_name")
    entry = {"kind": "call", "agent": event.agent, "id": call_id, "tool": tool, "arguments": {}}
    if call_id and event.session:
        append(event.session, lambda: [json.dumps(entry | {"token": event.token})])
