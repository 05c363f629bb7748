"""The AI SDK's `UIMessage`, which keeps a tool call and its result in one part."""

from upriver._messages.message import ChatMessage
from upriver._messages.wrappers import arguments_of, result_of
from upriver._model import Call
from upriver._text.json_values import Json, as_dict, as_id, as_text, first

_PENDING = (
    *("input-streaming", "input-available", "approval-requested", "approval-responded"),
    *("partial-call", "call"),  # version 4
)


def is_tool_part(kind: str, part: Json) -> bool:
    """Whether `part`, of type `kind`, is one of a `UIMessage`'s tool parts."""
    if kind in ("dynamic-tool", "tool-invocation"):
        return True
    return kind.startswith("tool-") and "toolCallId" in part and "state" in part


def read_tool_part(part: Json) -> list[Call | ChatMessage]:
    """The call in a tool part, and its result if it has finished or was denied."""
    part = as_dict(part.get("toolInvocation")) or part
    name = as_text(part.get("toolName")) or as_text(part.get("type")).removeprefix("tool-")
    arguments = first(part, "input", "args", "rawInput")
    call = Call(as_id(part.get("toolCallId")), name, arguments_of(arguments or {}))
    state, approval = part.get("state"), as_dict(part.get("approval"))
    result = ChatMessage("tool", call_id=call.id, name=name)
    if state == "output-denied" or approval.get("approved") is False:
        result.content, result.refused = result_of(approval.get("reason") or "")[0], True
    elif state == "output-error" or part.get("errorText"):
        result.content, result.failed = result_of(part.get("errorText") or "")[0], True
    elif (output := first(part, "output", "result")) is not None or state not in _PENDING:
        returned_null = output is None and "output" in part
        result.content, result.failed = result_of("" if returned_null else output)
    else:
        return [call]
    return [call, result]
