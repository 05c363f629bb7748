"""Reads a message that a tracer wrote as its Python `repr`. It is parsed, never evaluated."""

import ast
import re
from typing import Any

from upriver._text.json_values import Json, as_dict
from upriver._text.lenient_json import MAX_REPR, python_expression

# Matches reprs that are not Python syntax, such as <Role.USER: 'user'>, and skips strings.
_ANGLED = r"""'(?>[^'\\]|\\.)*+'?|"(?>[^"\\]|\\.)*+"?|<(?:[\w.]+: ('[\w-]*')|[^<>'"]*+)>"""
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


def _value(node: ast.expr | None) -> Any:
    match node:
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
