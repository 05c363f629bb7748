"""Copies a reading, so that the copy can read on and leave the original as it is.

`copy.deepcopy` would take longer than reading the session again. This copies each list, dict and
set in one go, and shares what was made of the records so far, which later records do not change.
"""

from copy import copy
from pathlib import Path
from types import NoneType
from typing import Any, TypeVar

from upriver._formats.assemble.pairing import TrackedCall
from upriver._formats.containers.claude_code.subagents import Record
from upriver._formats.io.documents import JsonDocument
from upriver._messages.message import ChatMessage
from upriver._model import Call, Content, Message, Step, Tool
from upriver.guard._hook.log import Entry

T = TypeVar("T")
_SHARED = {
    *(str, int, bool, tuple, NoneType, type(Path())),
    *(JsonDocument, Record, Entry, ChatMessage, TrackedCall, Call, Content, Message, Step, Tool),
}


def fork(value: T) -> T:
    """A copy of `value`. In each list and dict, the first item must be of the kind of all."""
    copies: dict[int, Any] = {}  # by the id of the original

    def copied(old: Any) -> Any:
        if type(old) in _SHARED:
            return old
        if id(old) not in copies:
            copies[id(old)] = made(old)
        return copies[id(old)]

    def made(old: Any) -> Any:
        if isinstance(old, list):
            return old.copy() if not old or type(old[0]) in _SHARED else list(map(copied, old))
        new = copy(old)
        if isinstance(old, dict):
            if type(next(iter(old.values()), None)) not in _SHARED:
                new.update(zip(old, map(copied, old.values()), strict=True))
        elif not isinstance(old, set):
            for name in getattr(old, "__struct_fields__", None) or vars(old):
                setattr(new, name, copied(getattr(old, name)))
        return new

    result: T = copied(value)
    return result
