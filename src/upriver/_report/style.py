"""Colour for a terminal. Escapes in the text are neutralised first, so only ours take effect."""

import os
from typing import TextIO

from upriver._text.terminal import inert

_CODES = {
    "error": "1;31",
    "tainted": "1;31",
    "warning": "1;33",
    "unknown": "1;33",
    "grounded": "1;32",
    "note": "36",
    "strong": "1",
    "faint": "2",
}


class Style:
    """Makes text safe to print, and colours it if `stream` is a terminal."""

    def __init__(self, stream: TextIO | None = None) -> None:
        self.terminal = bool(stream and stream.isatty()) and os.environ.get("TERM") != "dumb"
        self._colour = self.terminal and not os.environ.get("NO_COLOR")

    def __call__(self, text: str, look: str = "") -> str:
        text = inert(text)
        return f"\x1b[{_CODES[look]}m{text}\x1b[0m" if look and self._colour else text


PLAIN = Style()
