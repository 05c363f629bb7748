"""Splits text and identifiers into words."""

import re
from functools import cache, lru_cache

from upriver._text.folding import WIDE_PUNCTUATION, simplify

ASCII_WORD = re.compile(r"([A-Za-z0-9]+)")
_SPACED = bytes(byte if bytes([byte]).isalnum() else ord(" ") for byte in range(256))
_NAME_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+|[^\x00-\x7f]+")


@cache
def unicode_word() -> re.Pattern[str]:
    """The pattern of a word in any script. In scripts without spaces, each character is one."""
    return re.compile("((?>[^\\W_\u0e00-\u0eff\u2e80-\ud7ff]++|[\u0300-\u036f])++|[^\\W_])")


def words(text: str) -> list[str]:
    """The words of `text`, in lower case and without accents."""
    data = WIDE_PUNCTUATION.sub(b" ", text.encode(errors="replace")).lower()
    if data.isascii():
        return data.translate(_SPACED).decode().split()
    return unicode_word().findall(simplify(text))


@lru_cache(maxsize=4096)
def name_words(name: str) -> tuple[str, ...]:
    """The words of a name in snake, camel, kebab or dotted case."""
    return tuple(map(simplify, _NAME_PART.findall(name)))
