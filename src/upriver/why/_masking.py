"""Masks secrets in what an investigation prints and stores. The rest of `why` calls only this."""

from typing import TypeVar

import msgspec

from upriver._secrets.find import find_secrets, mask
from upriver._text.json_leaves import map_strings

_T = TypeVar("_T")
_EXCERPT_LENGTH = 2000  # characters


def mask_text(text: str) -> str:
    """`text` with its secrets masked."""
    return mask(text)


def secret_spans(text: str) -> list[tuple[int, int]]:
    """The start and end of each secret in `text`."""
    return list(find_secrets(text))


def mask_result(value: _T) -> _T:
    """A copy of a struct, such as an `Investigation`, with every string in it masked."""
    return msgspec.convert(map_strings(msgspec.to_builtins(value), mask_text), type(value))


def excerpt(text: str) -> str:
    """`text`, shortened for storage if it is long.

    It is masked before it is cut, because half of a secret would not be recognised later.
    """
    return text if len(text) <= _EXCERPT_LENGTH else f"{mask_text(text)[:_EXCERPT_LENGTH]}..."
