"""Reads messages in any provider's or framework's shape into `ChatMessage`s."""

import re
from typing import Any

from upriver._messages.message import (
    ChatMessage,
    MessageRole,
    Origin,
    extend,
    finish_reason,
    joined,
    reasoning_of,
)
from upriver._messages.parts import Part, UnreadPart, read_call, read_part
from upriver._messages.reprs import message_in
from upriver._messages.ui_parts import read_tool_part
from upriver._messages.unread import is_call_or_result
from upriver._messages.usage import tokens_of
from upriver._messages.wrappers import result_of, text_content
from upriver._model import ABSENT, EMPTY, Call, Content
from upriver._text.json_values import (
    Json,
    as_dict,
    as_id,
    as_list,
    as_text,
    first,
    nanoseconds,
    objects,
)
from upriver._text.lenient_json import structured

_SPELLINGS: dict[MessageRole, str] = {
    "system": "system developer",
    "user": "user human request",
    "assistant": "assistant ai model agent chatbot bot response tool-call",
    "tool": "tool function ipython observation environment tool-response functionexecutionresult",
}
_ROLES = {name: role for role, names in _SPELLINGS.items() for name in names.split()}
_USUAL_KEYS = frozenset({"role", "content", "parts", "name", "id", "type", "finish_reason"})
_NO_CALL_KEYS = frozenset(
    {
        *("contents", "blocks", "tools", "functions", "metadata", "response_metadata", "meta"),
        *("additional_kwargs", "invalid_tool_calls", "tool_call_chunks", "extra", "annotations"),
    }
)
_ITEM_ENDINGS = (
    *("_call", "_call_output", "_call_result", "reasoning", "item_reference", "tool_search_output"),
    *("compaction_trigger", "configuration_update", "program_output"),
)
# Other formats have records of these types too, so the item's own field must be there.
_ITEM_FIELDS = {"compaction": "encrypted_content", "program": "call_id"}


def role_of(message: Json) -> MessageRole | None:
    """The role of `message`, under any framework's name for it; None if it is unknown."""
    name = as_text(message.get("role") or message.get("type") or message.get("kind"))
    if name in _ROLES:
        return _ROLES[name]
    name = name.lower().removeprefix("messagerole.").removesuffix("chunk")
    return _ROLES.get(name.removesuffix("message"))


def is_item(message: Json) -> bool:
    """Whether this is an item of OpenAI's Responses API: a part that is not inside a message."""
    kind = as_text(message.get("type"))
    return "role" not in message and (
        kind.endswith(_ITEM_ENDINGS) or kind.startswith("mcp_") or _ITEM_FIELDS.get(kind) in message
    )


def is_message(value: Any) -> bool:
    if type(value) is not dict:
        return False
    message = _without_envelope(value)
    if "role" in message or is_item(message):
        return True
    return role_of(message) is not None and ("content" in message or "parts" in message)


def is_repr(value: Any) -> bool:
    """Whether `value` is the Python `repr` of a message object."""
    return type(value) is str and re.match(r"\w{0,30}Message\(\w+=", value) is not None


def read_messages(messages: list[Any], default: MessageRole) -> list[ChatMessage]:
    """`read_message` for a list, which may also hold lists, reprs and bare parts."""
    found: list[ChatMessage] = []
    reasoning: tuple[str, ...] = ()  # of Responses items; it belongs to the item that follows
    for message in messages:
        if type(message) is list:
            found += read_messages(message, default)
        elif is_repr(message):
            found += read_message(message_in(message), default)
        elif type(message) is not dict:
            found += _grouped(read_part(message), default, "")
        elif "role" not in message and is_item(message):
            extend(found, read_message(message, default))
            if message.get("type") == "reasoning":
                reasoning += reasoning_of(message)
                continue
        else:
            found += read_message(message, default)
        if reasoning and found and found[-1].role == "assistant":
            found[-1].reasoning += reasoning
        reasoning = ()
    return found


def read_message(message: Json, default: MessageRole) -> list[ChatMessage]:
    """The messages in `message`: several if it holds tool results.

    `default` is the role of a message that states none.
    """
    if "role" not in message:
        if is_item(message):
            return _grouped(read_part(message), "assistant", "")
        message = _without_envelope(message)
    known = role_of(message)
    role = known or _role_by_fields(message, default)
    parts = message.get("parts")
    if type(parts) is str:  # as a database's column holds them
        parts = structured(parts)
    elif parts is None and role != "tool":  # Mastra keeps them inside the content
        parts = as_dict(message.get("content")).get("parts")
    if type(parts) is list:
        pieces = [piece for part in parts for piece in read_part(part)]
    else:
        pieces = _tool_message(message) if role == "tool" else _body(message, role)
    if not message.keys() <= _USUAL_KEYS:
        pieces = _with_other_calls(message, pieces)
    found = _grouped(pieces, role, as_text(message.get("name") or message.get("source")))
    if known is None and role == "user" and message.get("role"):
        for each in found:
            each.origin = Origin.AGENT if each.origin is Origin.USER else each.origin
    if role == "assistant":
        found = found or [ChatMessage(role)]
        found[0].reasoning = reasoning_of(message)
        if len(message) > 2:
            _add_finish_and_usage(found[-1], message)
    if len(message) > 2 and (
        time := nanoseconds(first(message, "createdAt", "created_at", "timestamp"))
    ):
        for each in found:
            each.time = time
    return found


def _role_by_fields(message: Json, default: MessageRole) -> MessageRole:
    """The role of a message that states none, or one that is not known."""
    if not message.get("role"):
        return default
    if "tool_call_id" in message:
        return "tool"
    return "assistant" if "tool_calls" in message else default


def _with_other_calls(message: Json, pieces: list[Part]) -> list[Part]:
    """`pieces`. If they are only text, also the calls in any other field of `message`."""
    if any(type(piece) is not Content for piece in pieces):
        return pieces
    if invocations := objects(message.get("toolInvocations")):  # the AI SDK, up to version 4
        return [piece for each in invocations for piece in read_tool_part(each)] + pieces
    if "parts" in message and (calls := _listed_calls(message)):
        return pieces + calls
    return pieces + [
        UnreadPart(key)
        for key, value in message.items()
        if key not in _USUAL_KEYS
        and key not in _NO_CALL_KEYS
        and any(_holds_call(item) for item in (value if type(value) is list else [value]))
    ]


def _holds_call(value: Any) -> bool:
    return any(map(is_call_or_result, (value, *as_dict(value).values())))


def _without_envelope(message: Json) -> Json:
    """The message inside a LangChain envelope, a choice or a Gemini candidate; else `message`."""
    if "role" in message:
        return message
    if "lc" in message and type(message.get("kwargs")) is dict:
        return {"type": (as_list(message.get("id")) or [""])[-1], **message["kwargs"]}
    if type(message.get("data")) is dict and role_of(message):
        return {"type": message.get("type"), **message["data"]}
    inner = first(message, "message", "delta")
    if inner is None and "parts" in as_dict(message.get("content")):
        inner = message["content"]
    if type(inner) is not dict:
        return message
    finish = _finish(message) or _finish(as_dict(message.get("generation_info")))
    return (
        _without_envelope(inner) | {"finish_reason": finish} if finish else _without_envelope(inner)
    )


def _finish(record: Json) -> Any:
    return first(record, "finish_reason", "stop_reason", "finishReason", "stopReason")


def _add_finish_and_usage(parsed: ChatMessage, message: Json) -> None:
    metadata = as_dict(first(message, "response_metadata", "metadata", "meta"))
    parsed.finish = finish_reason(_finish(message) or _finish(metadata))
    parsed.model = as_text(message.get("model") or first(metadata, "model_name", "model"))
    if usage := first(message, "usage", "usage_metadata") or metadata.get("usage"):
        parsed.tokens = tokens_of(usage)


def _body(message: Json, role: MessageRole) -> list[Part]:
    body = first(message, "content", "contents", "blocks", "parts", "text", "refusal")
    if type(body) is str and role == "assistant":
        body = _calls_in_text(body) or body
    pieces = [
        piece for part in (body if type(body) is list else [body]) for piece in read_part(part)
    ]
    if role != "assistant":
        return [ABSENT] if body is None and "tools" not in message else pieces
    if not any(type(piece) is Call for piece in pieces):
        pieces += _listed_calls(message) or _listed_calls(as_dict(message.get("additional_kwargs")))
    return pieces or ([] if "content" in message or body is not None else [ABSENT])


def _listed_calls(message: Json) -> list[Part]:
    calls = objects(structured(first(message, "tool_calls", "toolCalls")))
    if not calls and type(message.get("function_call")) is dict:
        calls = [message["function_call"]]
    found: list[Part] = [read_call(as_dict(call.get("tool_call")) or call) for call in calls]
    for call in calls:
        if call.get("result") is not None or call.get("output") is not None:
            found += read_part(call | {"type": "tool-result"})
    return found


def _calls_in_text(text: str) -> list[Json]:
    """The calls in `text`, if it is their JSON. Some tracers have no other field for calls."""
    calls = objects(structured(text)) if text.startswith("[{") else []
    return calls if all("name" in as_dict(call.get("function")) for call in calls) else []


def _tool_message(message: Json) -> list[Part]:
    body = first(message, "content", "contents", "blocks", "result", "response", "output")
    if "function" in as_dict(body) and body.get("type") == "function":
        return []  # a tool's definition, which Langfuse lists among the messages
    if type(body) is str and (calls := _calls_in_text(body)):
        return [ChatMessage("assistant", EMPTY, tuple(map(read_call, calls)))]
    if any(map(_is_result_part, objects(body))):
        return [piece for part in body for piece in read_part(part)]
    content, failed = result_of("" if body is None and "content" in message else body)
    error = message.get("error")
    if error and not content.text and type(error) is str:
        content = text_content(error)
    failed = failed or bool(error or message.get("is_error")) or message.get("status") == "error"
    call_id = first(message, "tool_call_id", "toolCallId", "call_id", "tool_use_id", "id")
    if call_id is None and len(ids := as_list(message.get("tool_call_ids"))) == 1:
        call_id = ids[0]
    if call_id is None:
        call_id = as_dict(message.get("additional_kwargs")).get("tool_call_id")
    name = as_text(first(message, "name", "tool_name"))
    return [ChatMessage("tool", content, (), as_id(call_id), name, failed)]


def _is_result_part(part: Json) -> bool:
    if "type" in part and ("toolCallId" in part or "approvalId" in part):
        return True
    if part.get("type") in ("tool-result", "tool_result", "tool_call_response", "tool_call_result"):
        return True
    return (
        "toolResult" in part
        or "tool_call_result" in part
        or ("call_id" in part and "content" in part and "name" in part)
    )


def _grouped(pieces: list[Part], role: MessageRole, name: str) -> list[ChatMessage]:
    """Groups parts into messages. Text and calls make one message; each result is its own."""
    found: list[ChatMessage] = []
    texts: list[Content] = []
    calls: list[Call] = []
    unread: list[str] = []
    for piece in pieces:
        if isinstance(piece, Content):
            texts.append(piece)
        elif isinstance(piece, Call):
            calls.append(piece)
        elif isinstance(piece, UnreadPart):
            unread.append(piece.kind)
        else:
            if texts or calls:
                found.append(_message(role, texts, calls, name))
                texts, calls = [], []
            found.append(piece)
    if texts or calls:
        found.append(_message(role, texts, calls, name))
    if unread:
        found = found or [ChatMessage(role)]
        found[-1].unread = tuple(unread)
    return found


def _message(role: MessageRole, texts: list[Content], calls: list[Call], name: str) -> ChatMessage:
    content = texts[0] if len(texts) == 1 else joined(texts)
    return ChatMessage("assistant" if calls else role, content, tuple(calls), "", name)
