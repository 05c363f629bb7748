"""A fast reader for messages in the GenAI conventions' own shape, which most traces use.

It refuses anything that its types do not fully describe. Callers then use `reading`, which reads
every shape and gives the same result for this one.
"""

from typing import Any, Literal

import msgspec
from msgspec import Struct

from upriver._messages.message import ChatMessage, finish_reason
from upriver._messages.wrappers import arguments_of, result_of, text_content
from upriver._model import EMPTY, Call


class _GenAIPart(Struct, forbid_unknown_fields=True, gc=False):
    type: Literal["text", "tool_call", "tool_call_response"]
    content: str | None = None
    id: str = ""
    name: str = ""
    arguments: Any = None
    response: Any = None


class _GenAIMessage(Struct, forbid_unknown_fields=True, gc=False):
    role: Literal["system", "user", "assistant", "tool"]
    parts: tuple[_GenAIPart]
    finish_reason: str = ""


_decode = msgspec.json.Decoder(list[_GenAIMessage]).decode


def read_standard(text: object) -> list[ChatMessage] | None:
    """The messages in the JSON `text`, or None unless each has exactly one complete part."""
    try:
        messages = _decode(text) if type(text) is str else None
    except msgspec.DecodeError:
        return None
    found = []
    for message in messages or ():
        (part,) = message.parts
        if part.type == "text" and part.content is not None:
            parsed = ChatMessage(message.role, text_content(part.content))
        elif part.type == "tool_call" and part.arguments is not None:
            parsed = ChatMessage(
                "assistant", EMPTY, (Call(part.id, part.name, arguments_of(part.arguments)),)
            )
        elif part.type == "tool_call_response" and part.response is not None:
            content, failed = result_of(part.response)
            parsed = ChatMessage("tool", content, (), part.id, part.name, failed)
        else:
            return None
        if message.finish_reason and message.role == "assistant":
            parsed.finish = finish_reason(message.finish_reason)
        found.append(parsed)
    return found or None
