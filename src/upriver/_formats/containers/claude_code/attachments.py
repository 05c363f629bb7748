"""Reads `attachment` records: what Claude Code adds to a prompt beside the user's message."""

from collections.abc import Iterator
from typing import Any

from upriver._messages.message import ChatMessage, Origin
from upriver._messages.reading import read_message
from upriver._messages.unread import may_hold_step
from upriver._model import Content
from upriver._text.json_values import Json, as_dict, as_text

# Instructions from Claude Code itself, or from the user's own instruction files.
_INSTRUCTIONS = frozenset(
    {
        *("prompt_snapshot", "environment", "nested_memory", "instructions", "session_context"),
        *("output_style", "plan_mode", "critical_system_reminder", "remote_session_change"),
        "invoked_skills",
    }
)
_STATE_ENDINGS = (
    *("_reminder", "_delta", "_listing", "_usage", "_mode", "_exit", "_reentry", "_permissions"),
    *("date", "date_change", "model", "todo", "budget_usd", "_effort", "hook_cancelled"),
    *(
        "hook_permission_decision",
        "max_turns_reached",
        "structured_output",
        "compact_file_reference",
    ),
)
_LABELS = ("type", "hookName", "hookEvent", "toolUseID", "command", "base64")


def messages_in(attachment: Json) -> list[ChatMessage]:
    """The messages in an attachment. One of an unknown type is read as pasted text.

    That covers a file named with `@`, a hook's output, an MCP resource and a recalled memory.
    """
    kind = as_text(attachment.get("type"))
    if kind == "queued_command":  # typed while the agent was working
        found = read_message({"role": "user", "content": attachment.get("prompt")}, "user")
        sender = as_dict(attachment.get("origin")).get("kind", "human")
        if sender != "human" or attachment.get("commandMode") == "task-notification":
            mark_as_report(found)
        return found
    if kind in _INSTRUCTIONS:
        return [ChatMessage("user", _text(attachment), origin=Origin.HARNESS)]
    if kind.endswith(_STATE_ENDINGS) or not may_hold_step(attachment):
        return []
    return [ChatMessage("user", _text(attachment), name="attachment", origin=Origin.PASTED)]


def mark_as_report(messages: list[ChatMessage]) -> None:
    """Marks messages as a task's or another agent's, with the call that their text names."""
    for message in messages:
        if message.role == "user":
            named = message.content.text[:2000].partition("<tool-use-id>")[2]
            message.origin, message.call_id = Origin.AGENT, named.partition("<")[0]


def _text(attachment: Json) -> Content:
    return Content("\n".join(_strings(attachment)))


def _strings(value: Any) -> Iterator[str]:
    if type(value) is str and value:
        yield value
    elif type(value) is list:
        for item in value:
            yield from _strings(item)
    elif type(value) is dict:
        yield from _strings([item for key, item in value.items() if key not in _LABELS])
