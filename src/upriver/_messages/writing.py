"""Writes messages in a provider's format, for sending to a model.

A reasoning block is written only in the format of the provider that made it.
"""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from msgspec import structs

from upriver._model import Call, Content, Message
from upriver._text.json_leaves import leaf_texts
from upriver._text.json_values import Json, as_dict, as_text
from upriver._text.lenient_json import dump, parse

_THINKING = ("thinking", "redacted_thinking")


def to_chat(message: Message) -> Json:
    """`message` in the format of OpenAI's Chat Completions API."""
    written: Json = {"role": message.role, "content": message.content.text}
    if message.calls:
        written["content"] = message.content.text or None
        written["tool_calls"] = [_chat_call(call) for call in message.calls]
    if message.role == "tool":
        written["tool_call_id"] = message.call_id
    for block in _reasoning(message, "reasoning_content"):
        written["reasoning_content"] = block.get("text", "")
    return written


def _chat_call(call: Call) -> Json:
    function = {"name": call.tool, "arguments": dump(_arguments(call))}
    extra = {key: value for key, value in as_dict(parse(call.extra)).items() if key != "namespace"}
    return {**extra, "id": call.id, "type": "function", "function": function}


def namespace_of(call: Call) -> str:
    """The group that the call's tool was offered in, which only the Responses API knows."""
    return as_text(as_dict(parse(call.extra)).get("namespace"))


def to_responses(messages: Iterable[Message]) -> list[Json]:
    """`messages` as the input items of OpenAI's Responses API."""
    return [item for message in messages for item in _items(message)]


def _items(message: Message) -> Iterator[Json]:
    text = message.content.text
    if message.role == "tool":
        yield {"type": "function_call_output", "call_id": message.call_id, "output": text}
        return
    if text or message.calls:  # a reasoning item is refused unless an item follows it
        for block in _reasoning(message, "reasoning")[-1:]:
            kept = {key: block[key] for key in ("type", "id", "encrypted_content") if key in block}
            yield kept | {"summary": block.get("summary") or []}
    if text or message.role == "user":
        phases = _reasoning(message, "phase")
        phase = {"phase": phases[-1].get("phase")} if phases else {}
        yield {"role": message.role, "content": text, **phase}
    for call in message.calls:  # with no `id`, which would require the call's reasoning item
        arguments, namespace = dump(_arguments(call)), namespace_of(call)
        yield {
            "type": "function_call",
            "call_id": call.id,
            "name": call.tool,
            "arguments": arguments,
            **({"namespace": namespace} if namespace else {}),
        }


def to_anthropic(messages: Iterable[Message]) -> tuple[str, list[Json]]:
    """The system prompt and the messages for Anthropic's Messages API.

    A system message in mid-conversation becomes the user's, since older models refuse that role.
    """
    system: list[str] = []
    blocks: list[tuple[str, Json]] = []
    for message in messages:
        if message.role == "system" and not blocks:
            system.append(message.content.text)
        else:
            role = "assistant" if message.role == "assistant" else "user"
            blocks += ((role, block) for block in _blocks(message))
    turns = groupby(blocks, key=lambda each: each[0])
    written = [{"role": role, "content": [block for _, block in turn]} for role, turn in turns]
    return "\n\n".join(system).strip(), written


def _blocks(message: Message) -> Iterator[Json]:
    text = message.content.text
    if message.role == "tool":
        content = {"content": text} if text.strip() else {}
        error = {"is_error": True} if message.failed and content else {}  # refused without content
        yield {"type": "tool_result", "tool_use_id": message.call_id, **content, **error}
        return
    if text.strip() or message.calls:
        for block in _reasoning(message, *_THINKING):
            yield {k: block[k] for k in ("type", "thinking", "signature", "data") if k in block}
    if text.strip():
        yield {"type": "text", "text": text}
    for call in message.calls:
        yield {"type": "tool_use", "id": call.id, "name": call.tool, "input": _arguments(call)}


def _arguments(call: Call) -> Json:
    """The call's arguments as a JSON object. Servers reject any other value."""
    arguments: Any = parse(call.arguments.text or "{}")
    return arguments if isinstance(arguments, dict) else {"input": arguments}


def _reasoning(message: Message, *types: str) -> list[Json]:
    blocks = (as_dict(parse(block)) for block in message.reasoning)
    return [block for block in blocks if block.get("type") in types]


def readable_reasoning(message: Message) -> Iterator[str]:
    """The text of the reasoning blocks of `message`, without signatures and encrypted content."""
    for block in _reasoning(message, *_THINKING, "reasoning", "reasoning_content"):
        yield from leaf_texts([block.get(key) for key in ("thinking", "text", "summary")])


def without_signed_reasoning(message: Message) -> Message:
    """`message` without the reasoning blocks that are valid only in their own conversation."""
    plain = tuple(map(dump, _reasoning(message, "reasoning_content", "phase")))
    return structs.replace(message, reasoning=plain)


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
        paired.append(Message(role, message.content, tuple(calls), reasoning=message.reasoning))
    close_calls()
    return paired
