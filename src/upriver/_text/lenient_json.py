"""Parses JSON as programs really write it, and writes compact JSON.

- `decode`: strict JSON. Raises on anything else.
- `structured`: an attribute that may hold an object or a list as JSON. Removes one encoding.
- `parse`: a tool's arguments or result. Also takes JSON within JSON, and Python literals.
- `salvage`: JSON that was cut off.
"""

import ast
import json
import re
import warnings
from typing import Any

import msgspec

decode = msgspec.json.Decoder().decode

_SURROGATES = r"\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(\\u[dD][89a-fA-F]\w\w)"
_TOKENS = r'(?s)"(?>[^"\\]++|\\.)*+"?|[\[\]{},]'
_OPENERS = frozenset("{[(\"'")
MAX_REPR = 1_000_000  # characters; Python's parser takes about a kilobyte of memory for each


def mend_surrogates(text: str) -> str:
    """The JSON `text`, with U+FFFD for each lone surrogate. JavaScript writes these."""
    return re.sub(_SURROGATES, lambda found: r"\ufffd" if found[1] else found[0], text)


def _loads(text: str) -> Any:
    """The value of the JSON `text`, which may hold NaN or control characters. Raises ValueError."""
    try:
        return decode(text)
    except msgspec.DecodeError:
        return json.loads(mend_surrogates(text), strict=False)


def structured(value: Any) -> Any:
    """The object or list in `value`, if that is a string of JSON; else `value` itself."""
    if type(value) is str and value[:32].lstrip()[:1] in ("[", "{"):
        try:
            return _loads(value)
        except ValueError:
            pass
    return value


def salvage(text: str) -> Any:
    """The value of JSON that was cut off, with its open strings and brackets closed; else None."""
    closers: list[str] = []
    comma = depth_at_comma = 0
    for token in re.finditer(_TOKENS, text):
        match text[token.start()]:
            case "[":
                closers.append("]")
            case "{":
                closers.append("}")
            case "]" | "}":
                del closers[-1:]
            case ",":
                comma, depth_at_comma = token.start(), len(closers)
    in_string = text[:-6] + text[-6:].partition("\\")[0] + '"'
    for start, depth in ((in_string, None), (text, None), (text[:comma], depth_at_comma)):
        try:
            return _loads(start + "".join(reversed(closers[:depth])))
        except ValueError:
            continue
    return None


def parse(text: str) -> Any:
    """The object or list in `text`, however often it was encoded; else the text itself.

    A quoted string comes back without its quotes. Bare scalars such as `42` stay text.
    """
    value: Any = text
    while isinstance(value, str) and value[:64].lstrip()[:1] in _OPENERS:
        try:
            value = decode(value)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            parsed = _lenient(value.strip())
            if parsed is None:
                break
            value = parsed
    return value


def parse_encodable(text: str) -> Any:
    """As `parse`, but a quoted string stays as written if it decodes to a lone surrogate."""
    value = parse(text)
    return text if type(value) is str and re.search(r"[\ud800-\udfff]", value) else value


def python_expression(text: str) -> ast.expr:
    """The syntax tree of `text`, with no warning about odd escapes. Raises as `ast.parse` does."""
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text, mode="eval").body


def _lenient(text: str) -> Any:
    """The value of JSON that `decode` refuses, or of a Python literal; else None. Runs no code."""
    if len(text) > MAX_REPR or text[-1] not in "}])\"'":
        return None
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        pass
    try:
        value = _plain(ast.literal_eval(python_expression(text)))
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError, OverflowError):
        return None
    return value if isinstance(value, dict | list | str) else None


def _plain(value: Any) -> Any:
    """A Python literal in JSON's types."""
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, set):
        return sorted(map(str, value))
    if isinstance(value, int) and value.bit_length() > 4096:  # Python would refuse to print it
        return hex(value)
    return value if value is None or isinstance(value, str | int | float) else str(value)


def dump(value: Any, *, sort: bool = False) -> str:
    """`value` as compact JSON."""
    try:
        return msgspec.json.encode(value, order="sorted" if sort else None).decode()
    except (UnicodeError, TypeError, OverflowError):
        return json.dumps(value, sort_keys=sort, separators=(",", ":"), default=str)
