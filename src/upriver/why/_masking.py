"""x"""

from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

from upriver._secrets.find import find_secrets, mask

_T = TypeVar("_T")
_EXCERPT_LENGTH = 2000  # characters


def mask_text(text: str) -> str:
    return mask(text)


def secret_spans(text: str) -> list[tuple[int, int]]:
    return list(find_secrets(text))


def mask_result(value: _T) -> _T:
    """A copy of a result with the secrets in all of its texts masked."""
    return msgspec.convert(map_strings(msgspec.to_builtins(value), mask_text), type(value))


def map_strings(value: Any, change: Callable[[str], str]) -> Any:
    """A JSON value of the same shape and keys, with `change` applied to each string."""
    if isinstance(value, dict):
        return {key: map_strings(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def excerpt(text: str) -> str:
    """`text` cut to a size that is worth storing. A cut secret could not be masked later."""
    return text if len(text) <= _EXCERPT_LENGTH else f"{mask_text(text)[:_EXCERPT_LENGTH]}..."
