"""Cursor, from its manual. It does not enforce `ask`, and gives a reply in an event of its own."""

import os

from upriver._text.json_values import as_list, as_text
from upriver.guard._hook.agents import base
from upriver.guard._hook.agents.base import Agent, Json

_EVENTS = {
    "sessionStart": base.START,
    "beforeSubmitPrompt": base.PROMPT,
    "preToolUse": base.CALL,
    "postToolUse": base.RESULT,
    "postToolUseFailure": base.FAILURE,
    "afterAgentResponse": base.REPLY,
    "stop": base.STOP,
}


def _translate(fields: Json) -> Json:
    name = as_text(fields.get("hook_event_name"))
    roots = as_list(fields.get("workspace_roots"))
    return fields | {
        "hook_event_name": _EVENTS.get(name, name),
        "session_id": fields.get("conversation_id") or fields.get("session_id"),
        "cwd": roots[0] if roots else fields.get("cwd"),
        "source": "startup",
        "tool_response": fields.get("tool_output"),
        "error": fields.get("error_message"),
        "last_assistant_message": fields.get("text"),
        "stop_hook_active": fields.get("loop_count") or fields.get("status") == "aborted",
    }


def _settings(command: str, before_call: str) -> Json:
    hook = {"command": command, "timeout": base.TIMEOUT}
    gate = hook | {"command": before_call, "failClosed": before_call != command}
    hooks = {own: [gate if name == base.CALL else hook] for own, name in _EVENTS.items()}
    return {"version": 1, "hooks": hooks}


def _objection(action: str, reason: str) -> Json:
    return {"permission": action, "user_message": reason, "agent_message": reason}


AGENT = Agent(
    "cursor",
    sent=lambda fields: "conversation_id" in fields or "cursor_version" in fields,
    translate=_translate,
    can_ask=False,
    settings_file=lambda: os.path.expanduser("~/.cursor/hooks.json"),
    settings=_settings,
    objection=_objection,
    send_back=lambda reason: {"followup_message": reason},
)
