"""Writes messages in a provider's format, for sending to a model."""

from collections.abc import Iterable

from msgspec import structs

from upriver._model import Call, Content, Message
from upriver._text.json_values import Json
from upriver._text.lenient_json import dump, parse


def to_chat(message: Message) -> Json:
    """`message` in the format of OpenAI's Chat Completions API."""
    written: Json = {"role": message.role, "content": message.content.text}
    if message.calls:
        written["content"] = message.content.text or None
        written["tool_calls"] = [_chat_call(call) for call in message.calls]
    if message.role == "tool":
        written["tool_call_id"] = message.call_id
    return written


def _chat_call(call: Call) -> Json:
    extra, arguments = parse(call.extra), parse(call.arguments.text or "{}")
    # Servers that apply a chat template reject arguments that are not a JSON object.
    arguments = arguments if isinstance(arguments, dict) else {"input": arguments}
    return {
        **(extra if isinstance(extra, dict) else {}),
        "id": call.id,
        "type": "function",
        "function": {"name": call.tool, "arguments": dump(arguments)},
    }


def pair_calls(messages: Iterable[Message], filler: str) -> list[Message]:
    """`messages` as servers require them: each call has a unique id and exactly one result.

    A call with no result gets `filler`. A result with no call becomes a user message.
    """
    paired: list[Message] = []
    waiting: list[tuple[str, str]] = []  # (recorded id, new id) of each call with no result yet
    used: set[str] = set()

    def close_calls() -> None:
        paired.extend(Message("tool", Content(filler), call_id=new) for _, new in waiting)
        waiting.clear()

    for message in messages:
        if message.role == "tool" and waiting:
            place = next((i for i, (old, _) in enumerate(waiting) if old == message.call_id), 0)
            paired.append(structs.replace(message, call_id=waiting.pop(place)[1]))
            continue
        close_calls()
        calls = []
        for call in message.calls:
            new = call.id if call.id and call.id not in used else f"call{len(used):05}"
            used.add(new)
            waiting.append((call.id, new))
            calls.append(structs.replace(call, id=new))
        role = "user" if message.role == "tool" else message.role  # a result with no call
        paired.append(Message(role, message.content, tuple(calls)))
    close_calls()
    return paired
