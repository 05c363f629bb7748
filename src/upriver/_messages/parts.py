"""Reads one part of a message, in any provider's shape: text, a tool call or a tool result."""

import base64
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from upriver._messages.message import ChatMessage, Origin
from upriver._messages.ui_parts import is_tool_part, read_tool_part
from upriver._messages.unread import is_call_or_result, may_hold_call
from upriver._messages.wrappers import MEDIA, arguments_of, result_of, sole, text_content
from upriver._model import ABSENT, Call, Content
from upriver._text.json_values import Json, as_dict, as_id, as_text, first
from upriver._text.lenient_json import dump


class UnreadPart(NamedTuple):
    """A part of an unknown type that could be a call or a result."""

    kind: str


Part = Content | Call | ChatMessage | UnreadPart

_IGNORED = MEDIA | {
    *("thinking", "redacted_thinking", "reasoning", "step-start", "uri", "compaction_trigger"),
    *("configuration_update", "tool_addition", "tool_removal", "mcp_tool_listing", "fallback"),
    *("binary", "item_reference", "mcp_list_tools", "mcp_approval_response"),
    *("source", "source-url", "source-document", "reasoning-file", "redacted-reasoning", "video"),
    *("tool-approval-request", "tool-approval-response", "container_upload", "tool_reference"),
    *("video_url", "audio_url", "document_url", "image_file", "output_audio", "reasoning_content"),
    *("image-url", "audio-url", "video-url", "document-url", "image-data", "file-data", "file-url"),
}
_NAME_KEYS = ("toolName", "tool_name", "function_name", "function", "toolType", "tool_type")
_MEDIA_TYPE_KEYS = ("mediaType", "media_type", "mimeType", "mime_type", "format")
_TEXT_MEDIA = r"text/|application/(?:[\w.-]+\+)?(?:json|xml|x-yaml|yaml)\b|(?:txt|md|csv|html)$"
_CITATIONS = ("annotations", "citations", "providerMetadata", "providerOptions")
# Bedrock and Gemini give a part no type, but one key that names it.
_KEYED = {
    **dict.fromkeys(("toolUse", "functionCall", "function_call", "tool_call"), "tool_call"),
    **dict.fromkeys(("toolResult", "codeExecutionResult", "code_execution_result"), "tool_result"),
    "tool_call_result": "tool_call_result",
    **dict.fromkeys(("functionResponse", "function_response"), "function_response"),
    **dict.fromkeys(("toolResponse", "tool_response"), "function_response"),
    "toolCall": "tool_call",
    **dict.fromkeys(("guardContent", "citationsContent"), "text"),
    **dict.fromkeys(("audio", "toolAddition", "toolRemoval"), "reasoning"),
    **dict.fromkeys(("executableCode", "executable_code"), "executable_code"),
    **dict.fromkeys(("reasoningContent", "cachePoint", "image", "video"), "reasoning"),
    "document": "document",
    "searchResult": "search_result",
    **dict.fromkeys(("inlineData", "inline_data", "fileData", "file_data"), "file"),
}


def read_part(part: Any) -> list[Part]:
    """What `part` holds: text as `Content`, a `Call`, or a result as a `ChatMessage`.

    Reasoning and media give nothing. A tool that the provider ran gives a call and a result.
    """
    if type(part) is not dict:
        return [] if part is None else [text_content(part if type(part) is str else dump(part))]
    kind = as_text(part.get("type") or part.get("part_kind") or part.get("block_type"))
    if reader := _READERS.get(kind):
        return reader(part)
    if kind in _IGNORED or part.get("thought") is True:
        return []
    if is_tool_part(kind, part):
        return list(read_tool_part(part))
    if kind.startswith("data-") and "toolCallId" not in part:
        return []  # an application's data for its own page, which the model does not see
    if kind.endswith(("_tool_result", "_call_output")):
        return _result(part)
    if kind.endswith("_call"):
        return _hosted_call(part)
    return _untyped(part, kind)


def read_call(part: Json) -> Call:
    """The tool call in `part`."""
    function = part.get("function") or part.get("custom")
    named = function if type(function) is dict else part
    name = named.get("name") or first(named, *_NAME_KEYS)
    arguments = first(named, "arguments", "input", "args", "parameters", "tool_kwargs")
    if arguments is None and name and not named.keys().isdisjoint(("arguments", "args", "input")):
        arguments = {}
    extra = {key: part[key] for key in ("extra_content", "namespace") if part.get(key)}
    return Call(
        _call_id(part), as_text(name), arguments_of(arguments), dump(extra) if extra else ""
    )


def _call_id(part: Json) -> str:
    keys = ("call_id", "callId", "tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "id")
    return as_id(first(part, *keys))


def _text(part: Json) -> list[Part]:
    value = first(part, "content", "text", "refusal")
    value = as_dict(value).get("text", value) if "qualifiers" in as_dict(value) else value
    value = sole(value, "text")  # Bedrock's guarded text
    if value is None:
        return [] if "image" in part else [ABSENT]
    return [text_content(value) if type(value) is str else result_of(value)[0]]


def _call(part: Json) -> list[Part]:
    """A call. Chat front ends write its result into the same part."""
    has_result = part.get("result") is not None or part.get("output") is not None
    return [read_call(part), *(_result(part) if has_result else ())]


def _document(part: Json) -> list[Part]:
    """A document, a file or a search result that was attached to a message, if it is text."""
    source = as_dict(part.get("source"))
    body = source.get("data") if source.get("type") == "text" else None
    body = body or first(source, "content", "text") or first(part, "content", "text")
    body = body or _encoded_text(part | source | as_dict(part.get("file")))
    if not body:
        return []
    texts = (part.get("title"), part.get("source"), part.get("context"), result_of(body)[0].text)
    content = Content("\n".join(filter(None, map(as_text, texts))))
    return [ChatMessage("user", content, name=as_text(part.get("type")), origin=Origin.PASTED)]


def _encoded_text(file: Json) -> str:
    """The text of a file that is given in base64, bare or as a `data:` URL; empty for media."""
    data = as_text(first(file, "data", "bytes", "file_data", "url", "document"))
    media_type = as_text(first(file, *_MEDIA_TYPE_KEYS))
    if data.startswith("data:"):
        media_type, _, data = data[5:].partition(",")
        if not media_type.endswith(";base64"):
            return data if re.match(_TEXT_MEDIA, media_type) else ""
    if not re.match(_TEXT_MEDIA, media_type) or re.match(r"\w+://", data):
        return ""
    try:
        return base64.b64decode(data, b"-_", validate=True).decode(errors="replace")
    except ValueError:
        return data


def _program(part: Json) -> list[Part]:
    return [Call(_call_id(part), "program", arguments_of({"code": part.get("code")}))]


def _tool_search(part: Json) -> list[Part]:
    """The search for tools, or those that it found. If the provider ran it, it has no call id."""
    unnamed = part | {"id": None, "name": "tool_search"}
    return _result(unnamed | {"output": part["tools"]}) if "tools" in part else _call(unnamed)


def _compaction(part: Json) -> list[Part]:
    summary = as_text(part.get("content"))
    return [ChatMessage("user", Content(summary), origin=Origin.RECAP)] if summary else []


def _result(part: Json) -> list[Part]:
    keys = ("response", "result", "output", "content", "server_tool_call_response", "outputs")
    value = first(part, *keys)
    if value is None and (part.get("type") == "tool_result" or not part.keys().isdisjoint(keys)):
        value = ""
    content, failed = result_of(value)
    failed = failed or bool(part.get("is_error") or part.get("isError"))
    name = as_text(first(part, "name", "toolName", "tool_name"))
    failed = failed or part.get("status") in ("error", "failed") or part.get("outcome") == "failed"
    refused = part.get("outcome") == "denied" or as_dict(value).get("type") == "execution-denied"
    return [ChatMessage("tool", content, (), _call_id(part), name, failed, refused=refused)]


def _tool_error(part: Json) -> list[Part]:
    return _result(part | {"output": part.get("error"), "is_error": True})


def _anthropic_result(part: Json) -> list[Part]:
    return _result(part | {"content": ""} if part.get("content") == [] else part)


def _function_response(part: Json) -> list[Part]:
    """Gemini's tool result. It must be an object, so a plain value comes wrapped in one."""
    return _result(part | {"response": sole(part.get("response"), "result", "output")})


def _haystack_result(part: Json) -> list[Part]:
    origin = as_dict(part.get("origin"))
    return _result(origin | part | {"is_error": part.get("error")})


def _executable_code(part: Json) -> list[Part]:
    return [Call("", "code_execution", arguments_of(part))]


def _server_call(part: Json) -> list[Part]:
    return _call({"arguments": part.get("server_tool_call", {}), **part})


def _hosted_call(part: Json) -> list[Part]:
    """A call of one of OpenAI's built-in tools, with its result unless the client runs the tool."""
    name = as_text(part.get("name")) or part["type"].removesuffix("_call")
    given = {key: part[key] for key in ("queries", "code") if key in part}
    action = dict(as_dict(first(part, "action", "operation")))
    sources = action.pop("sources", None)
    call = Call(_call_id(part), name, arguments_of(part.get("arguments") or action or given))
    if "call_id" in part or "callId" in part:
        return [call]
    error = part.get("error")
    content, failed = result_of(error or first(part, "output", "outputs", "results") or sources)
    failed = failed or bool(error) or part.get("status") == "failed"
    completed = part.get("status") == "completed"
    return [call, ChatMessage("tool", content, (), call.id, name, failed, completed=completed)]


def _retry_prompt(part: Json) -> list[Part]:
    """Pydantic AI's retry prompt: a failed result if it names a tool, else an instruction."""
    return _result(part | {"is_error": True}) if part.get("tool_name") else _instruction(part)


def _instruction(part: Json) -> list[Part]:
    return [ChatMessage("system", result_of(part.get("content"))[0])]


def _untyped(part: Json, kind: str) -> list[Part]:
    """Reads a part that has no known type, by its keys."""
    if not kind:  # Gemini's SDK writes every field that is unset as null
        part = {key: value for key, value in part.items() if value is not None}
    for key, inner in part.items():
        if key in _KEYED and type(inner) is dict:
            if key.startswith("function") and _KEYED[key] == "tool_call":
                inner = {"args": {}, **inner}
            return read_part(inner | {"type": _KEYED[key]})
    if part.keys() <= {"thoughtSignature", "thought_signature"}:
        return []
    if "function" in part or ("name" in part and ("arguments" in part or "args" in part)):
        return _call(part)
    has_id = "call_id" in part or "tool_call_id" in part or "callId" in part
    if has_id and part.keys().isdisjoint(("input", "action", "parameters")):
        return _result(part)
    # An unknown part is kept as JSON, because a value in a later call may come from it.
    has_text = type(part.get("text")) is str
    kept: list[Part] = _text(part) if has_text else [Content(dump(part))]
    fields = {key: value for key, value in part.items() if key not in _CITATIONS}
    # An object with no type may be the application's own data, so there it takes stronger signs.
    if may_hold_call(fields) if kind else any(map(is_call_or_result, (part, *part.values()))):
        kept.append(UnreadPart(kind or next(iter(part))))
    return kept


_READERS: dict[str, Callable[[Json], list[Part]]] = {
    **dict.fromkeys(("text", "input_text", "output_text", "refusal", "user-prompt"), _text),
    **dict.fromkeys(("tool_call", "tool-call", "tool_use", "function_call", "function"), _call),
    **dict.fromkeys(("server_tool_use", "mcp_tool_use", "custom_tool_call"), _call),
    **dict.fromkeys(("builtin-tool-call", "mcp_approval_request"), _call),
    **dict.fromkeys(("tool_call_response", "tool-result", "tool-return"), _result),
    **dict.fromkeys(("server_tool_call_response", "builtin-tool-return"), _result),
    **dict.fromkeys(("function_result", "function_call_result", "program_output"), _result),
    **dict.fromkeys(("tool_search_call", "tool_search_output"), _tool_search),
    "program": _program,
    "tool_call_result": _haystack_result,
    "tool_result": _anthropic_result,
    "function_response": _function_response,
    "executable_code": _executable_code,
    "server_tool_call": _server_call,
    "tool-error": _tool_error,
    **dict.fromkeys(("document", "search_result", "file", "input_file"), _document),
    "compaction": _compaction,
    "retry-prompt": _retry_prompt,
    "system-prompt": _instruction,
}
