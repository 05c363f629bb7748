"""The event that Claude Code writes to a hook's standard input. Unknown keys are ignored."""

import json
from typing import Any

from upriver._errors import InputError

PRE_TOOL_USE = "PreToolUse"
# Cursor and Codex can run the same hook. They take `ask` for no objection.
_KEYS_OF_OTHER_AGENTS = ("conversation_id", "cursor_version", "turn_id")


class Event:
    def __init__(self, fields: dict[str, Any]) -> None:
        self.fields = fields
        name = self.text("hook_event_name")
        self.name = name[:1].upper() + name[1:]  # Cursor writes `preToolUse`
        self.session = self.text("session_id") or self.text("conversation_id")
        self.agent = self.text("agent_id")  # of a subagent
        # Nor does Claude Code promise to prompt in the mode that bypasses permissions.
        prompts = self.text("permission_mode") != "bypassPermissions"
        self.can_ask = prompts and fields.keys().isdisjoint(_KEYS_OF_OTHER_AGENTS)

    def text(self, key: str) -> str:
        value = self.fields.get(key)
        return value if isinstance(value, str) else ""


def read_event(data: bytes) -> Event:
    try:
        fields = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise _invalid(f"it is not JSON ({error})") from None
    event = Event(fields if isinstance(fields, dict) else {})
    if not event.name:
        raise _invalid("it has no 'hook_event_name'")
    if event.name == PRE_TOOL_USE and not (event.text("tool_name") and "tool_input" in fields):
        raise _invalid("it has no 'tool_name' or no 'tool_input'")
    if "\0" in event.text("transcript_path") + event.text("cwd"):
        raise _invalid("a path in it has a NUL character")
    return event


def _invalid(cause: str) -> InputError:
    remedy = "see `upriver hook claude-code --print-settings`"
    return InputError(f"not a hook's event: {cause}", file="standard input", remedy=remedy)
