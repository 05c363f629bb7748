"""Masks an investigation, or a part of one, before it is printed or stored."""

from collections.abc import Callable
from typing import TypeVar, get_args

import msgspec

from upriver._model import Capture, Kind, Status
from upriver._secrets.masker import mask
from upriver._text.json_leaves import map_strings
from upriver.why._result import CausalVerdict, Level, StopReason

_T = TypeVar("_T")
_EXCERPT_LENGTH = 2000  # characters
# A password may equal one of these, such as `program`. The result would not load if it were masked.
_FIXED_VALUES = frozenset(
    (
        *(*CausalVerdict, *StopReason, *get_args(Level), *Kind, *Status, *Capture),
        *("input", "message", "model", "system", "assistant", "not-fixed"),
    )
)


def mask_result(value: _T, masker: Callable[[str], str]) -> _T:
    """A copy of a struct, such as an `Investigation`, with every string in it masked."""
    plain = map_strings(
        msgspec.to_builtins(value), lambda t: t if t in _FIXED_VALUES else masker(t)
    )
    return msgspec.convert(plain, type(value))


def excerpt(text: str) -> str:
    """`text`, shortened for storage if it is long.

    It is masked before it is cut, because half of a secret would not be recognised later.
    """
    return text if len(text) <= _EXCERPT_LENGTH else f"{mask(text)[:_EXCERPT_LENGTH]}..."
