"""Reads the messages that a running program sends and that a live model returns.

`_messages` knows their shapes. But a live message has passed through no tracer, so its text is
kept exactly: nothing in it is taken for a wrapper, a placeholder or a tool call.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from msgspec import structs

from upriver._messages.reading import read_message
from upriver._model import Call, Content, Message
from upriver._recorder.values import as_text
from upriver._text.lenient_json import dump, parse

_STANDARD_CALL_KEYS = ("id", "type", "function", "index")


def read_prompt(messages: Iterable[Any]) -> list[Message]:
    """The messages of a prompt. Raises ValueError for an item that is not a message."""
    return [each for message in messages for each in _read(message)]


def read_reply(reply: Any) -> Message:
    """A model's reply, given as text or as a message. Raises ValueError for anything else."""
    return next(iter(_read(reply)), Message("assistant", Content()))


def _read(message: Any) -> list[Message]:
    if isinstance(message, str):
        return [Message("assistant", Content(message))]
    if not isinstance(message, Mapping):
        raise ValueError(f"a {type(message).__name__} that is no chat message")
    content = message.get("content") or message.get("refusal") or ""
    text = content if isinstance(content, str) else ""
    # The round trip turns tuples and the objects of a provider's client into JSON's types.
    plain = parse(as_text({**message, "content": "" if text else content}))
    if not isinstance(plain, dict):
        raise ValueError("a message that cannot be written as JSON")
    return [
        Message(
            each.role,
            Content(text or each.content.text),
            _with_extra_fields(each.calls, plain.get("tool_calls")),
            each.call_id,
        )
        for each in read_message(plain, "assistant")
    ]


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
    extras = ({k: v for k, v in each.items() if k not in _STANDARD_CALL_KEYS} for each in listed)
    return tuple(
        structs.replace(call, extra=dump(extra) if extra else "")
        for call, extra in zip(calls, extras, strict=True)
    )
