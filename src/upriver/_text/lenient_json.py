"""Finds the structure in a tool's arguments or result: JSON, JSON in JSON, a Python `repr`."""

from typing import Any

import msgspec

_decode = msgspec.json.Decoder().decode
_OPENERS = frozenset("{[(\"'")
_MAX_REPR = 1_000_000  # characters; Python's parser takes about a kilobyte of memory for each


def parse(text: str) -> Any:
    """The object or list that `text` spells, however often it was encoded; else the text itself.

    A quoted string comes back without its quotes. Bare scalars such as `42` stay text.
    """
    value: Any = text
    while isinstance(value, str) and value[:64].lstrip()[:1] in _OPENERS:
        try:
            value = _decode(value)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            parsed = _lenient(value.strip())
            if parsed is None:
                break
            value = parsed
    return value


def _lenient(text: str) -> Any:
    """JSON with NaN or lone surrogates, or a Python literal. Nothing is evaluated."""
    if len(text) > _MAX_REPR or text[-1] not in "}])\"'":
        return None
    import ast
    import json
    import warnings

    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        pass
    try:
        with warnings.catch_warnings(action="ignore"):
            value = _plain(ast.literal_eval(text))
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
        import json

        return json.dumps(value, sort_keys=sort, separators=(",", ":"), default=str)
