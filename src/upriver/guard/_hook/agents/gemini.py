"""Gemini CLI. Its calls have no id."""

import os
import re

from upriver._text.json_values import as_dict, as_text
from upriver.guard._hook.agents import base
from upriver.guard._hook.agents.base import Agent, Json

_EVENTS = {
    "SessionStart": base.START,
    "BeforeAgent": base.PROMPT,
    "BeforeTool": base.CALL,
    "AfterTool": base.RESULT,
    "AfterAgent": base.STOP,
}
# Gemini CLI adds the files that a prompt names with @ to its text.
_ATTACHED = r"--- Content from referenced files ---|\nContent from @"
_WRAPPED = r"(?s)\s*<untrusted_context>\n?(.*?)\n?</untrusted_context>\s*"


def _translate(fields: Json) -> Json:
    own = as_text(fields.get("hook_event_name"))
    name = _EVENTS.get(own, own)
    event = fields | {"hook_event_name": name}
    if name == base.PROMPT:
        typed, *attached = re.split(_ATTACHED, as_text(fields.get("prompt")), maxsplit=1)
        return event | {"prompt": typed, "attached": "".join(attached)}
    if name == base.RESULT:
        return event | _result(fields)
    return event | {"last_assistant_message": fields.get("prompt_response")}


def _result(fields: Json) -> Json:
    response = as_dict(fields.get("tool_response"))
    content = response.get("llmContent")
    if type(content) is not str:
        return {"tool_response": content}
    text = wrapped[1] if (wrapped := re.fullmatch(_WRAPPED, content)) else content
    if response.get("error"):
        return {"hook_event_name": base.FAILURE, "error": text, "ran": True}
    codes = re.findall(r"(?m)^Exit Code: (\d{1,9})$", text[-2000:])
    is_shell = fields.get("tool_name") == "run_shell_command"
    return base.outcome(text, int(codes[-1]) if codes and is_shell else 0)


def _settings(command: str, before_call: str) -> Json:
    def entry(name: str) -> Json:
        own = before_call if name == base.CALL else command
        return {"hooks": [{"type": "command", "command": own, "timeout": base.TIMEOUT * 1000}]}

    return {"hooks": {own: [entry(name)] for own, name in _EVENTS.items()}}


def _settings_file() -> str:
    home = os.environ.get("GEMINI_CLI_HOME") or os.path.expanduser("~")
    return os.path.join(home, ".gemini", "settings.json")


AGENT = Agent(
    "gemini",
    sent=lambda fields: as_text(fields.get("hook_event_name")).startswith(("Before", "After")),
    translate=_translate,
    can_ask=False,  # with `-p`, `ask` ends the session, and no event tells that mode
    settings_file=_settings_file,
    settings=_settings,
    objection=lambda action, reason: {"decision": action, "reason": reason},
    send_back=lambda reason: {"decision": "deny", "reason": reason},
)
