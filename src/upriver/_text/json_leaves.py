"""Visits the leaves of a JSON value: its strings, numbers and booleans."""

import json
from collections.abc import Callable, Iterator
from typing import Any


def leaves(value: Any) -> Iterator[tuple[str, str]]:
    """Each string and number in `value` as (the nearest key above it, its text). 2.0 is "2"."""
    if isinstance(value, dict) and set(map(type, value.values())) == {str}:
        return iter(value.items())  # the usual shape of a call's arguments
    return (
        (key, str(int(leaf) if isinstance(leaf, float) and leaf.is_integer() else leaf))
        for key, leaf in _walk(value)
        if not isinstance(leaf, bool)
    )


def leaf_texts(value: Any) -> Iterator[str]:
    """Each string in `value`, and each number and boolean as JSON spells it."""
    return (leaf if isinstance(leaf, str) else json.dumps(leaf) for _, leaf in _walk(value))


def map_strings(value: Any, change: Callable[[str], str]) -> Any:
    """A JSON value of the same shape and keys, with `change` applied to each string."""
    if isinstance(value, dict):
        return {key: map_strings(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _walk(value: Any) -> Iterator[tuple[str, Any]]:
    """Each leaf but null, with its nearest key, in document order. Any depth is fine."""
    stack = [("", value)]
    while stack:
        key, item = stack.pop()
        if isinstance(item, dict):
            stack += reversed(item.items())
        elif isinstance(item, list):
            stack += ((key, inner) for inner in reversed(item))
        elif item is not None:
            yield key, item
