"""Messages in OpenAI's chat format, to and from the trace model's."""

from collections.abc import Iterable
from typing import Any, Literal

from msgspec import structs

from upriver._model import Call, Content, Message
from upriver._recorder.values import as_text
from upriver._text.lenient_json import dump, parse
from upriver.why._replay.edits import FILLER

Wire = dict[str, Any]

_ROLES: dict[object, Literal["system", "user", "assistant", "tool"]] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "tool": "tool",
}


def to_wire(message: Message) -> Wire:
    wire: Wire = {"role": message.role, "content": message.content.text}
    if message.calls:
        wire["content"] = message.content.text or None
        wire["tool_calls"] = [_call_to_wire(call) for call in message.calls]
    if message.role == "tool":
        wire["tool_call_id"] = message.call_id
    return wire


def _call_to_wire(call: Call) -> Wire:
    extra, arguments = parse(call.extra), parse(call.arguments.text or "{}")
    # Servers that render a template parse the arguments, and refuse anything but an object.
    arguments = arguments if isinstance(arguments, dict) else {"input": arguments}
    return {
        **(extra if isinstance(extra, dict) else {}),
        "id": call.id,
        "type": "function",
        "function": {"name": call.tool, "arguments": dump(arguments)},
    }


def from_wire(wire: Any) -> Message:
    """A message, or a model's reply, which may be bare text. Raises ValueError for the rest."""
    if isinstance(wire, str):
        return Message("assistant", Content(wire))
    try:
        content = wire.get("content") or wire.get("refusal") or ""
        if isinstance(content, list):
            content = "\n".join(part["text"] for part in content if "text" in part)
        return Message(
            _ROLES.get(wire.get("role"), "assistant"),
            Content(as_text(content)),
            tuple(map(_call_from_wire, wire.get("tool_calls") or ())),
            str(wire.get("tool_call_id") or ""),
        )
    except (AttributeError, KeyError, TypeError):
        raise ValueError(f"a {type(wire).__name__} that is no chat message") from None


def _call_from_wire(wire: Wire) -> Call:
    extra = {key: wire[key] for key in wire if key not in ("id", "type", "function", "index")}
    function = wire["function"]
    arguments = Content(as_text(function.get("arguments") or "{}"))
    call_id = str(wire.get("id") or "")
    return Call(call_id, str(function["name"]), arguments, dump(extra) if extra else "")


def well_formed(messages: Iterable[Message]) -> list[Message]:
    """`messages` as servers demand them: each call has an id of its own, and then one result."""
    mended: list[Message] = []
    waiting: list[tuple[str, str]] = []  # each open call's recorded id, and its id from now on
    used: set[str] = set()

    def close_calls() -> None:
        mended.extend(Message("tool", Content(FILLER), call_id=new) for _, new in waiting)
        waiting.clear()

    for message in messages:
        if message.role == "tool" and waiting:
            place = next((i for i, (old, _) in enumerate(waiting) if old == message.call_id), 0)
            mended.append(structs.replace(message, call_id=waiting.pop(place)[1]))
            continue
        close_calls()
        calls = []
        for call in message.calls:
            new = call.id if call.id and call.id not in used else f"call{len(used):05}"
            used.add(new)
            waiting.append((call.id, new))
            calls.append(structs.replace(call, id=new))
        role = "user" if message.role == "tool" else message.role  # a result that nobody asked for
        mended.append(Message(role, message.content, tuple(calls)))
    close_calls()
    return mended
