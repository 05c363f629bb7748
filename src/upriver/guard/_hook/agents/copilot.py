"""Copilot CLI. It uses Claude Code's keys if the settings spell events as Claude Code does.

Its calls have no id, and only its transcript has the reply that ends a turn.
"""

import json
import os
import re
import time
from functools import partial

from upriver._text.json_values import as_dict, as_text
from upriver.guard._hook.agents import base
from upriver.guard._hook.agents.base import Agent, Json

_EVENTS = (base.START, base.PROMPT, base.CALL, base.RESULT, base.FAILURE, base.STOP)
_MESSAGE = rb'"type": ?"(?:assistant|user)\.message"'
_PAUSES = (0, 0.1, 0.3, 0.6, 1)  # seconds
_EXIT = r"<(?:exited|[^<>\n]{0,80} completed) with exit code (\d{1,9})>\s*$"


def _translate(fields: Json) -> Json:
    name = fields.get("hook_event_name")
    text = as_dict(fields.get("tool_result")).get("text_result_for_llm")
    if name == base.RESULT and type(text) is str:
        exited = re.search(_EXIT, text[-200:])
        return fields | base.outcome(text, int(exited[1]) if exited else 0)
    if name == base.STOP and os.path.isfile(path := as_text(fields.get("transcript_path"))):
        return fields | {"last_assistant_message": _last_reply(path)}
    return fields


def _last_reply(transcript: str) -> str:
    """The text of the reply that ends the transcript, which is written a moment after the event."""
    for pause in _PAUSES:
        time.sleep(pause)
        with open(transcript, "rb") as file:
            lines = [line for line in file if re.search(_MESSAGE, line) and line.endswith(b"\n")]
        last = json.loads(lines[-1]) if lines else {}
        data = as_dict(last.get("data"))
        if last.get("type") == "assistant.message" and not data.get("toolRequests"):
            return as_text(data.get("content"))
    return ""


def _settings(command: str, before_call: str) -> Json:
    def entry(name: str) -> Json:
        own = before_call if name == base.CALL else command
        return {"type": "command", "bash": own, "timeoutSec": base.TIMEOUT}

    return {"version": 1, "hooks": {name: [entry(name)] for name in _EVENTS}}


AGENT = Agent(
    "copilot",
    sent=lambda fields: "timestamp" in fields and "permission_mode" not in fields,
    translate=_translate,
    can_ask=True,
    settings_file=partial(base.in_home, "COPILOT_HOME", ".copilot", "hooks/upriver.json"),
    settings=_settings,
)
