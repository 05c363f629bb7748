"""Reads the messages that a running program sends and that a live model returns.

`_messages` knows their shapes. But a live message has passed through no tracer, so its text is
kept exactly: nothing in it is taken for a wrapper, a placeholder or a tool call.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec import structs

from upriver._messages.message import reasoning_of
from upriver._messages.reading import is_item, read_message
from upriver._messages.writing import to_anthropic, to_chat, to_responses
from upriver._model import Call, Content, Message
from upriver._recorder.values import as_text
from upriver._text.json_values import Json, as_dict, objects
from upriver._text.lenient_json import dump, parse

_STANDARD_CALL_KEYS = ("id", "type", "function", "index")
_ANTHROPIC_BLOCKS = ("tool_use", "tool_result", "thinking", "redacted_thinking")


def read_prompt(messages: Iterable[Any]) -> list[Message]:
    """The messages of a prompt, in any of the three APIs. Raises ValueError for anything else."""
    found: list[Message] = []
    after_item = False
    for message in map(_plain, messages):
        for each in _read(message):
            # The Responses API lists the reasoning, the text and the calls of one reply apart.
            continues = (after_item or is_item(message)) and each.role == "assistant"
            if continues and found and found[-1].role == "assistant":
                each = _joined([found.pop(), each])
            found.append(each)
        after_item = is_item(message)
    return found


def read_reply(reply: Any) -> Message:
    """A model's reply: text, a message, or a response's output items. Else raises ValueError."""
    if not isinstance(reply, list | tuple):
        reply = _plain(reply)
        reply = objects(reply["output"]) if "output" in reply else [reply]
    elif any(isinstance(item, str) for item in reply):
        raise ValueError("a list of texts that is no chat message")
    return _joined([each for each in read_prompt(reply) if each.role != "tool"])


def in_shape_of(sample: Iterable[Any], messages: Sequence[Message]) -> list[Json]:
    """`messages` in the format of the API that the prompt `sample` is written for."""
    plain = list(map(_plain, sample))
    if any(map(is_item, plain)):
        return to_responses(messages)
    blocks = (block for message in plain for block in objects(message.get("content")))
    if any(block.get("type") in _ANTHROPIC_BLOCKS for block in blocks):
        system, turns = to_anthropic(messages)
        return [{"role": "system", "content": system}] * bool(system) + turns
    return list(map(to_chat, messages))


def _plain(message: Any) -> Json:
    """`message` in JSON's types. It may be, or hold, an object of a provider's client."""
    if isinstance(message, str):
        return {"role": "assistant", "content": message}
    if not (isinstance(message, Mapping) or hasattr(message, "model_dump")):
        raise ValueError(f"a {type(message).__name__} that is no chat message")
    plain = parse(as_text(dict(message) if isinstance(message, Mapping) else message))
    if not isinstance(plain, dict):
        raise ValueError("a message that cannot be written as JSON")
    return plain


def _read(message: Json) -> list[Message]:
    if message.get("type") == "reasoning":
        return [Message("assistant", Content(), reasoning=reasoning_of(message))]
    content = message.get("content") or message.get("refusal") or ""
    text = content if isinstance(content, str) else ""
    if not is_item(message):
        message = message | {"content": "" if text else content}
    return [
        Message(
            each.role,
            Content(text or each.content.text),
            _with_extra_fields(each.calls, message.get("tool_calls")),
            each.call_id,
            reasoning=each.reasoning,
        )
        for each in read_message(message, "assistant")
    ]


def _joined(parts: Sequence[Message]) -> Message:
    """The parts of one reply as one message."""
    return Message(
        "assistant",
        Content("\n".join(part.content.text for part in parts if part.content.text)),
        tuple(call for part in parts for call in part.calls),
        reasoning=tuple(block for part in parts for block in part.reasoning),
    )


def _with_extra_fields(calls: tuple[Call, ...], listed: Any) -> tuple[Call, ...]:
    """`calls` with the fields that their server added, which it expects to get back."""
    if not listed:
        return calls
    if (
        not isinstance(listed, list)
        or len(calls) != len(listed)
        or not all(call.tool for call in calls)
    ):
        raise ValueError("a message with a tool call that cannot be read")
    extras = (
        {key: value for key, value in as_dict(each).items() if key not in _STANDARD_CALL_KEYS}
        for each in listed
    )
    return tuple(
        structs.replace(call, extra=dump(extra) if extra else "")
        for call, extra in zip(calls, extras, strict=True)
    )
