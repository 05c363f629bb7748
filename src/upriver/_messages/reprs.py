"""Reads an object that a tracer wrote as its Python `repr`. It is parsed, never evaluated."""

import ast
import re
from typing import Any

from upriver._text.json_values import Json, as_dict
from upriver._text.lenient_json import MAX_REPR, python_expression

# Matches reprs that are not Python syntax, such as <Role.USER: 'user'>, and skips strings.
_ANGLED = r"""'(?>[^'\\]++|\\.)*+'?|"(?>[^"\\]++|\\.)*+"?|<(?:[\w.]+: ('[\w-]*')|[^<>'"]*+)>"""
_FIELD_GAP = r"""'(?>[^'\\]++|\\.)*+'?|"(?>[^"\\]++|\\.)*+"?|(?<!,) (?=\w+=)"""
_MCP_START = (
    r"\[?(?:TextContent|ImageContent|EmbeddedResource|ResourceLink|CallToolResult)\("
    r"|(?:_?meta=\S{1,200} )?content=\[|type='text' text="
)
_PART_TYPES = {"ToolCall": "tool_call", "ToolCallResult": "tool_call_result"}


def message_in(text: str) -> Json:
    """The fields of the message in `text`; empty if it cannot be parsed."""
    if len(text) > MAX_REPR:
        return {}
    code = re.sub(_ANGLED, lambda m: (m[1] or "None") if m[0][0] == "<" else m[0], text)
    try:
        message = as_dict(_value(python_expression(code)))
    except (SyntaxError, ValueError, MemoryError, RecursionError):
        return {}
    return message if "role" in message else {"type": text.partition("(")[0], **message}


def mcp_result_in(text: str) -> Any:
    """The value in the `repr` or `str` of MCP's result or content blocks; None if it is not one."""
    if len(text) > MAX_REPR or not re.match(_MCP_START, text):
        return None
    code = re.sub(_ANGLED, lambda m: (m[1] or "None") if m[0][0] == "<" else m[0], text)
    if "=" in text[:20].partition("(")[0]:  # Pydantic's `str` has no class and no commas
        code = "_(" + re.sub(_FIELD_GAP, lambda m: m[0] if m[0] != " " else ", ", code) + ")"
    try:
        return _value(python_expression(code))
    except (SyntaxError, ValueError, MemoryError, RecursionError):
        return None


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.Call(args=[argument], keywords=[]):  # such as AnyUrl('...')
            return _value(argument)
        case ast.Call(func=function, keywords=keywords):
            kind = _PART_TYPES.get(getattr(function, "id", ""))
            fields = {(k.arg or "").lstrip("_"): _value(k.value) for k in keywords}
            return fields | {"type": kind} if kind else fields
        case ast.Dict(keys=keys, values=values):
            return {str(_value(key)): _value(item) for key, item in zip(keys, values, strict=True)}
        case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
            return [_value(item) for item in items]
        case ast.Constant(value=str(text)):
            return text.encode(errors="replace").decode()
        case ast.Constant(value=int() | float() as number):
            return number
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
            return -number
    return None
