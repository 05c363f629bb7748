"""Removes the wrappers that frameworks put around a tool's arguments and results.

An object counts as a wrapper only if all of its keys are that wrapper's. Otherwise a tool result
could imitate one, and hide text from the detectors under a key that is dropped.
"""

import re
from typing import Any

from upriver._messages.reprs import mcp_result_in
from upriver._model import ABSENT, Capture, Content
from upriver._text.json_values import Json, as_dict, as_list, as_text
from upriver._text.lenient_json import dump, parse_encodable

PLACEHOLDERS = frozenset(
    {
        *("__REDACTED__", "[REDACTED]", "<REDACTED>", "REDACTED", "[redacted]", "<redacted>"),
        *("<elided>", "redacted-by-litellm", "<not specified>", "<not serializable>"),
        *("[Filtered]", "[MASKED]", "<masked>", "<truncated due to size exceeding limit>"),
    }
)
MEDIA = frozenset({"image", "image_url", "input_image", "audio", "input_audio", "blob", "media"})

_MAX_LAYERS = 8
_CALLBACK = frozenset({"input_str", "inputs", "kwargs", "tags", "metadata"})
_SIGNATURE = frozenset({"args", "kwargs", "sanitize_inputs_outputs"})
_ENVELOPE_STARTS = tuple(f'{{"{key}"' for key in _CALLBACK | _SIGNATURE)
_BLOCK = frozenset({"type", "text", "annotations", "_meta", "meta", "cache_control", "citations"})
_MCP = frozenset(
    {
        *("content", "isError", "is_error", "structuredContent", "structured_content"),
        *("_meta", "meta", "status", "toolUseId", "tool_use_id", "type", "result_type"),
        "resultType",
    }
)
_TOOL_MESSAGE = frozenset(
    {
        *("content", "type", "role", "name", "id", "tool_call_id", "status", "artifact"),
        *("additional_kwargs", "response_metadata"),
    }
)
_FUNCTION_RESULT = frozenset({"type", "call_id", "result", "exception", "additional_properties"})
_TOOL_OUTPUT = frozenset({"content", "blocks", "tool_name", "raw_input", "raw_output", "is_error"})
_FIRST_KEYS = _BLOCK | _MCP | _TOOL_MESSAGE | _FUNCTION_RESULT | _TOOL_OUTPUT | {"lc", "json"}
_FIRST_KEY = re.compile(r"""\[?\s*\{\s*["'](\w+)""")
_REPR_STARTS = (
    *("[TextContent(", "[ImageContent(", "[EmbeddedResource(", "[ResourceLink(", "TextContent("),
    *("CallToolResult(", "meta=", "_meta=", "content=[", "type='text' "),
)
_MESSAGE_REPR = r"""(?s)content=('(?>[^'\\]|\\.)*+'|"(?>[^"\\]|\\.)*+")((?: \w+='[\w.:-]*')+)"""


def text_content(text: str) -> Content:
    """`text` as content; absent if it is a tracer's placeholder for hidden content."""
    return ABSENT if len(text) < 48 and text in PLACEHOLDERS else Content(text)


def arguments_of(value: Any) -> Content:
    """A call's arguments as a JSON object, if they can be parsed as one; else the bare value."""
    if value is None:
        return ABSENT
    if type(value) is not str:
        return Content(dump(value))
    if value.startswith('{"') or value == "{}":
        return Content(value)
    parsed = parse_encodable(value) if value.strip() else {}
    return text_content(parsed) if type(parsed) is str else Content(dump(parsed))


def span_arguments(value: Any) -> Content:
    """As `arguments_of`, for a tool span, which may wrap them in `{"args": [], "kwargs": {}}`."""
    content = arguments_of(value)
    if content.text.startswith(_ENVELOPE_STARTS):
        envelope = as_dict(parse_encodable(content.text))
        if "input_str" in envelope and envelope.keys() <= _CALLBACK:
            return arguments_of(envelope.get("inputs") or envelope["input_str"])
        if envelope.keys() <= _SIGNATURE and type(envelope.get("kwargs")) is dict:
            named, unnamed = envelope["kwargs"], as_list(envelope.get("args"))
            if len(unnamed) == 1 and not named:
                return arguments_of(unnamed[0])
            return arguments_of(({"args": unnamed} if unnamed else {}) | named)
    if content.text.startswith('{"') and not content.text.rstrip().endswith("}"):
        return Content(content.text, Capture.CUT)
    return content


def result_of(value: Any) -> tuple[Content, bool]:
    """What the tool returned, and whether a wrapper says that it failed."""
    if value is None:
        return ABSENT, False
    if type(value) is str and value.startswith(_REPR_STARTS):
        parsed = mcp_result_in(value)
        value = parsed if _unwrap_layer(parsed) else value
    if type(value) is str and not value.startswith(("{", "[", '"', "content=")):
        return text_content(value), False
    failed = False
    for _ in range(_MAX_LAYERS):
        layer = _unwrap_layer(_candidate(value) if type(value) is str else value)
        if layer is None:
            break
        value, failed = layer[0], failed or layer[1]
    return text_content(value) if type(value) is str else Content(dump(value)), failed


def sole(value: Any, *keys: str) -> Any:
    """The value of an object whose only key is one of `keys`; else the object itself."""
    if type(value) is dict and len(value) == 1:
        ((key, inner),) = value.items()
        if key in keys:
            return "null" if inner is None else inner
    return value


def _candidate(text: str) -> Any:
    """`text` parsed, if it starts like a wrapper; else None. This spares parsing most results."""
    opener = text[:1]
    if opener == '"':
        value = parse_encodable(text)
        return [{"text": value}] if type(value) is str and value != text else value
    if opener in ("{", "["):
        key = _FIRST_KEY.match(text)
        return parse_encodable(text) if key and key[1] in _FIRST_KEYS else None
    if text.startswith("content=") and (found := re.fullmatch(_MESSAGE_REPR, text)):
        status = "error" if "status='error'" in found[2] else ""
        return {"content": parse_encodable(found[1]), "tool_call_id": "", "status": status}
    return None


def _unwrap_layer(value: Any) -> tuple[Any, bool] | None:
    """The value inside one wrapper and whether it reports a failure; None if not a wrapper."""
    if type(value) is list:
        return (_joined(value), False) if value and all(map(_is_block, value)) else None
    if type(value) is not dict:
        return None
    keys = value.keys()
    failed = value.get("status") == "error" or True in (value.get("isError"), value.get("is_error"))
    if value.get("lc") == 1 and keys <= {"lc", "type", "id", "kwargs"} and "kwargs" in keys:
        return value["kwargs"], False
    if keys == {"type", "data"} and value["type"] == "tool":
        return value["data"], False
    if "content" in keys and keys <= _TOOL_MESSAGE and _is_tool_message(value):
        return value["content"], failed
    if "content" in keys and keys <= _MCP and _is_mcp_result(value):
        return value["content"] or value.get("structuredContent") or "", failed
    if keys == {"type", "value"} and value["type"] in _TYPED_OUTPUTS:
        return value["value"], value["type"].startswith("error")
    if value.get("type") == "function_result" and keys <= _FUNCTION_RESULT:
        return value.get("result", value.get("exception", "")), bool(value.get("exception"))
    if "raw_output" in keys and keys <= _TOOL_OUTPUT:
        return value.get("blocks") or value.get("content") or value["raw_output"], failed
    if value.get("type") == "text" and _is_block(value):
        return _joined([value]), False
    return None


_TYPED_OUTPUTS = ("text", "json", "content", "error-text", "error-json")


def _is_tool_message(value: Json) -> bool:
    return "tool_call_id" in value or "tool" in (value.get("type"), value.get("role"))


def _is_mcp_result(value: Json) -> bool:
    if "isError" in value or "is_error" in value or "toolUseId" in value:
        return True
    blocks = as_list(value["content"])
    return bool(blocks) and all(map(_is_block, blocks))


def _is_block(block: Any) -> bool:
    if type(block) is not dict:
        return False
    if type(block.get("text")) is str:
        return block.keys() - {"id", "block_type"} <= _BLOCK and (
            "id" not in block or "type" in block
        )
    kind = as_text(block.get("type"))
    if kind == "text":
        return block.keys() == {"type", "content"}
    return kind in ("resource", "resource_link") or _is_media(block) or block.keys() == {"json"}


def _is_media(block: Json) -> bool:
    keys = block.keys() - {"type", "mimeType", "mime_type", "mediaType", "detail", "annotations"}
    return as_text(block.get("type")) in MEDIA and len(keys) == 1 and not keys & {"url", "text"}


def _joined(blocks: list[Json]) -> str:
    return "\n".join(map(_block_text, blocks))


def _block_text(block: Json) -> str:
    if _is_media(block):
        return f"[{block['type']}]"
    for value in (
        block.get("text"),
        block.get("content"),
        as_dict(block.get("resource")).get("text"),
    ):
        if type(value) is str:
            return value
    return dump(block.get("json", block))
