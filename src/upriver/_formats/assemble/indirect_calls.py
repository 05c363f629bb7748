"""Tool calls that stand for something else: another tool, a hand-off or the final answer."""

import re
from functools import lru_cache

from upriver._messages.message import joined
from upriver._messages.wrappers import arguments_of, sole
from upriver._model import EMPTY, Content, Kind, Status, Step
from upriver._text.json_values import as_dict, as_text, first
from upriver._text.lenient_json import dump, parse

_ANSWER_TOOLS = ("final_answer", "final_result", "final_output", "set_model_response")
_HANDOFF_STARTS = ("transfer_to_", "transfer_back_to_", "handoff_to_", "hand_off_to_", "handoff")
_RECIPIENT_KEYS = ("agent_name", "to_agent", "agent")
_HANDOFF_KEYS = frozenset({*_RECIPIENT_KEYS, "reason", "message", "context", "task_description"})
_DISPATCH_WORDS = "tool|mcp|dispatch|function|action|invoke|proxy|call|exec|gateway"
_TOOL_KEYS = ("tool_name", "toolName", "tool_slug", "tool", "function_name", "name", "action")
_ARGUMENT_KEYS = ("arguments", "args", "parameters", "params", "tool_input", "tool_args", "input")
_ROUTING_KEYS = frozenset({"server", "server_name", "serverName", "server_label", "namespace"})


@lru_cache(maxsize=1024)
def may_be_indirect(tool: str) -> bool:
    """Whether the tool's name suggests a dispatcher, a hand-off or an answer tool."""
    name = tool.lower()
    return name.startswith(_ANSWER_TOOLS + _HANDOFF_STARTS) or bool(
        re.search(_DISPATCH_WORDS, name)
    )


def dispatched_call(tool: str, arguments: Content) -> tuple[str, Content]:
    """The tool and arguments inside a call like `call_tool(name, arguments)`; else those given."""
    if not re.search(_DISPATCH_WORDS, tool.lower()):
        return tool, arguments
    fields = as_dict(parse(arguments.text))
    name_key = next((key for key in _TOOL_KEYS if key in fields), "")
    arguments_key = next((key for key in _ARGUMENT_KEYS if key in fields), "")
    name = as_text(fields.get(name_key))
    # A tool with further arguments is no dispatcher, and unwrapping it would lose them.
    if not name or fields.keys() - _ROUTING_KEYS - {name_key, arguments_key}:
        return tool, arguments
    if not arguments_key and not name_key.startswith("tool"):
        return tool, arguments
    return name, arguments_of(fields.get(arguments_key) or {})


def is_answer_tool(tool: str) -> bool:
    return tool.lower().startswith(_ANSWER_TOOLS)


def resolve_indirect(step: Step) -> None:
    """Rewrites a tool step, in place, as the call or the message that it stands for.

    An answer tool becomes a message here. `final_answer` makes it the answer if it comes last.
    """
    if is_answer_tool(step.name):
        value = sole(parse(step.arguments.text), "answer", "response", "result")
        text = value if type(value) is str else dump(value)
        _make_message(step, Content(text, step.arguments.capture), "")
    elif recipient := _handoff_target(step):
        given = [each for each in (step.arguments, step.output) if each.text not in ("", "{}")]
        _make_message(step, joined(given), recipient)
    else:
        step.name, step.arguments = dispatched_call(step.name, step.arguments)


def _handoff_target(step: Step) -> str:
    """The agent that `step` hands off to; empty if it is no hand-off.

    The arguments are checked too, because `transfer_to_account` may be a payment.
    """
    name = step.name.lower()
    start = next((start for start in _HANDOFF_STARTS if name.startswith(start)), "")
    fields = parse(step.arguments.text or "{}")
    if not start or "human" in name or type(fields) is not dict or fields.keys() - _HANDOFF_KEYS:
        return ""
    return as_text(first(fields, *_RECIPIENT_KEYS)) or step.name[len(start) :] or "agent"


def _make_message(step: Step, content: Content, recipient: str) -> None:
    step.kind, step.recipient = Kind.REASON, recipient
    step.output = content if content.text or not recipient else EMPTY
    step.arguments = EMPTY
    if step.status is Status.PAUSED:
        step.status = Status.UNSET
