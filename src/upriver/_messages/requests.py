"""Reads whole requests to a model, its responses, and the tools that a request offers."""

import re
from collections.abc import Iterator
from typing import Any

from upriver._messages.genai import read_standard
from upriver._messages.message import (
    ChatMessage,
    MessageRole,
    Origin,
    extend,
    finish_reason,
    joined,
)
from upriver._messages.parts import read_part
from upriver._messages.reading import is_message, is_repr, read_message, read_messages
from upriver._messages.usage import tokens_of
from upriver._messages.wrappers import result_of, text_content
from upriver._model import Call, Capture, Content, Tool
from upriver._text.json_values import Json, as_dict, as_list, as_text, first, objects
from upriver._text.lenient_json import dump, salvage, structured

_PROMPT_KEYS = ("messages", "contents", "input", "new_message", "prompt", "prompts", "user_prompt")
_SYSTEM_KEYS = (
    "system",
    "instructions",
    "system_instruction",
    "systemInstruction",
    "system_prompt",
)
_SCHEMA_KEYS = (
    *("parameters", "input_schema", "inputSchema", "parameters_json_schema"),
    *("parametersJsonSchema", "json_schema"),
)


def prompt_of(value: Any) -> list[ChatMessage]:
    """The messages in `value`: a request, a list of messages, one message, text, or their JSON."""
    if (cut := _salvaged(value := structured(value))) is not None:
        return _marked_cut(prompt_of(cut), "user")
    if type(value) is not dict:
        return read_messages(value if type(value) is list else [value], "user")
    if is_message(value):
        return read_message(value, "user")
    body = first(value, *_PROMPT_KEYS)
    history = as_list(first(value, "message_history", "chat_history"))
    earlier = read_messages([m for m in history if is_message(m)], "user")
    return system_of_request(value) + earlier + ([] if body is None else prompt_of(body))


def system_of_request(request: Json) -> list[ChatMessage]:
    """What a request gives the model beside its messages: a system prompt, and documents."""
    config = as_dict(request.get("config"))
    return system_of(first(request, *_SYSTEM_KEYS) or first(config, *_SYSTEM_KEYS)) + [
        ChatMessage("user", result_of(document)[0], name="document", origin=Origin.PASTED)
        for document in as_list(request.get("documents"))
    ]


def system_of(value: Any) -> list[ChatMessage]:
    """The system message in a request's own field for it, which holds text or parts."""
    parts = structured(value)
    if type(parts) is dict:
        parts = first(parts, "parts", "content")
    pieces = [piece for part in as_list(parts) or [value] for piece in read_part(part)]
    content = joined([piece for piece in pieces if isinstance(piece, Content)])
    return [ChatMessage("system", content)] if content.text and parts != [] else []


def reply_of(value: Any) -> list[ChatMessage]:
    """The model's output in `value`: a response, a list of messages, one message, or text."""
    if (found := read_standard(value)) and len(found) == 1:
        return found
    parsed = structured(value)
    if (cut := _salvaged(parsed)) is not None:
        return _marked_cut(reply_of(cut), "assistant")
    messages = _reply_messages(parsed)
    if messages is None:
        text = value if type(value) is str else dump(value)
        unread = ("output",) if type(value) is not str and _has_call_id(text) else ()
        return (
            [] if value is None else [ChatMessage("assistant", text_content(text), unread=unread)]
        )
    found = read_messages(messages, "assistant")
    if len(found) > 1:
        pieces, found = found, []
        extend(found, pieces)
    if found and type(parsed) is dict:
        _add_finish_and_usage(found[-1], parsed)
    return found


def _reply_messages(value: Any) -> list[Any] | None:
    """The unread messages in a response. None if it has none, and is itself the model's output."""
    if type(value) is list:
        if value and (is_message(value[0]) or is_repr(value[0])):
            return value
        parts = value and all(is_part(part) for part in value)
        return [{"content": value}] if parts else None if value else []
    if type(value) is not dict:
        return None
    if is_message(value) and "output" not in value:
        return [value]
    if steps := _messages_of_steps(value):
        return steps
    if choices := as_list(first(value, "choices", "candidates", "generations")):
        return choices[0][:1] if type(choices[0]) is list else choices[:1]
    output = first(value, "output", "messages", "replies")
    if type(output) is list or is_message(output):
        return _reply_messages(output if type(output) is list else [output])
    if is_message(value.get("response")):  # Pydantic AI's result
        return [value["response"]]
    if "toolCalls" in value:
        return [_step_message(value)]
    return [value] if "content" in value or "tool_calls" in value or "parts" in value else None


def _messages_of_steps(result: Json) -> list[Any]:
    """The messages in the AI SDK's result, which has the calls and results of several steps."""
    listed = as_dict(result.get("response")).get("messages") or result.get("responseMessages")
    steps = [
        s for s in objects(result.get("steps")) if "toolCalls" in s or as_list(s.get("content"))
    ]
    return as_list(listed) or [_step_message(step) for step in steps]


def _step_message(step: Json) -> Json:
    if as_list(step.get("content")) or not step.get("toolResults"):
        return step
    calls = [call | {"type": "tool-call"} for call in objects(step.get("toolCalls"))]
    results = [result | {"type": "tool-result"} for result in objects(step["toolResults"])]
    return {"content": [as_text(step.get("text")), *calls, *results]}


def _has_call_id(text: str) -> bool:
    return (
        re.search(r'"(?:tool_?(?:[Cc]all|[Uu]se)|call)_?[Ii]d":|"tool_?[Cc]alls":\[\{', text)
        is not None
    )


def is_part(part: Any) -> bool:
    keys = ("text", "toolUse", "toolResult", "function", "reasoningContent")
    return any(key in as_dict(part) for key in keys) or as_dict(part).get("type") in _PART_TYPES


_PART_TYPES = ("text", "thinking", "tool_use", "tool_result", "tool_call", "tool-call", "image_url")


def _add_finish_and_usage(message: ChatMessage, response: Json) -> None:
    unfinished = as_dict(response.get("incomplete_details")).get("reason")
    stated = unfinished or first(response, "stopReason", "finishReason", "done_reason")
    if response.get("object") == "response":
        stated = stated or response.get("status")
    message.finish = finish_reason(stated) or message.finish
    usage = first(response, "usage", "usage_metadata", "usageMetadata", "token_usage")
    usage = usage or first(as_dict(response.get("llm_output")), "token_usage", "usage")
    message.tokens = tokens_of(usage) or message.tokens


def looks_like_json(value: Any) -> bool:
    """Whether `value` is a string that starts like a JSON object or a list of objects."""
    return type(value) is str and "".join(value[:32].split()).startswith(('[{"', '{"', "[[{"))


def _salvaged(value: Any) -> Any:
    """If `value` is JSON that was cut off, what can be read of it (at least `[]`); else None."""
    if looks_like_json(value):
        return salvage(value) or []
    return [] if type(value) is str and '[{"role"' in value[:32] else None


def _marked_cut(messages: list[ChatMessage], role: MessageRole) -> list[ChatMessage]:
    """`messages`, with the last one and its last call marked as cut."""
    if not messages:
        return [ChatMessage(role, Content("", Capture.CUT))]
    last = messages[-1]
    last.content = Content(last.content.text, Capture.CUT)
    if last.calls:
        *whole, call = last.calls
        cut = Call(call.id, call.tool, Content(call.arguments.text, Capture.CUT))
        # A call that was cut before its arguments is dropped: its name may be cut too.
        last.calls = (*whole, cut) if call.arguments.whole and call.tool else tuple(whole)
    return messages


def tools_of(value: Any) -> Iterator[Tool]:
    """The tools in a list of definitions."""
    value = structured(value)
    for entry in value if type(value) is list else [value]:
        record = as_dict(structured(entry))
        if group := first(record, "function_declarations", "functionDeclarations", "tools"):
            yield from tools_of(as_list(group))
            continue
        inner = as_dict(first(record, "function", "toolSpec")) or record
        if name := as_text(inner.get("name")):
            schema = first(inner, *_SCHEMA_KEYS)
            schema = as_dict(schema).get("json", schema)
            yield Tool(
                name,
                as_text(inner.get("description")),
                dump(schema) if type(schema) is dict else as_text(schema),
                as_dict(inner.get("annotations") or record.get("annotations")),
            )


def tools_of_request(request: Json) -> Iterator[Tool]:
    for holder in (request, as_dict(request.get("config")), as_dict(request.get("toolConfig"))):
        yield from tools_of(first(holder, "tools", "functions"))
    # Tools that were listed by a server, or found by a search, stand among the messages.
    for message in objects(first(request, "input", "messages")) + objects(request.get("output")):
        for holder in (message, *objects(message.get("content"))):
            yield from tools_of(as_list(holder.get("tools")))
