"""Compares text whatever its case, spacing, punctuation and escapes."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import accumulate, compress

Span = tuple[int, int]

_LOWER = bytes(range(256)).lower()
_PUNCTUATION = bytes(byte for byte in range(128) if not chr(byte).isalnum())
_KEPT = bytes(ord("x") if bytes([byte]).isalnum() else 0 for byte in range(256))
_WIDE_PUNCTUATION = re.compile(rb"\xe2\x80.", re.DOTALL)  # quotes, dashes, zero-width spaces
_ESCAPES = re.compile(r"(?>\\++u[0-9a-fA-F]{4})++|\\++[nrt]?")
_ASCII_WORD = re.compile(r"[A-Za-z0-9]+")
_NAME_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+|[^\x00-\x7f]+")
_BASE64 = b"+/_-0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
_BASE64_RUNS = bytes(ord("x" if byte in _BASE64 else " ") for byte in range(256))
_SHORTEST_ENCODED = b"x" * 20


def fold(text: str) -> bytes:
    """Only the letters and digits of `text`, in lower case and without accents."""
    folded = text.encode(errors="ignore").translate(_LOWER, _PUNCTUATION)
    if not folded.isascii():
        folded = _WIDE_PUNCTUATION.sub(b"", folded)
        if not folded.isascii():
            return re.sub(r"[\W_]+", "", simplify(folded.decode())).encode()
    return folded


def simplify(text: str) -> str:
    """`text` in lower case, without accents."""
    if text.isascii():
        return text.lower()
    import unicodedata

    bare = re.sub("[\u0300-\u036f]+", "", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFC", bare).casefold().replace("\u2019", "'")


def unescape(text: str) -> str:
    """`text` with JSON escapes, URL encoding and HTML entities undone."""
    if "\\" in text:
        text = _ESCAPES.sub(_unescaped, text)
    for _ in range(2 if "%" in text else 0):  # a URL inside a URL is encoded twice
        if re.search("%[2-7C-Fc-f0][0-9A-Fa-f]", text):
            from urllib.parse import unquote

            text = unquote(text)
    if "&" in text and re.search(r"&#?\w{2,6};", text):
        from html import unescape as entities

        text = re.sub(r"&#?\w{2,8};", lambda found: entities(found[0]), text)
    return text


def _unescaped(found: re.Match[str]) -> str:
    escape = found[0]
    if "u" in escape:
        units = bytes.fromhex(escape.replace("\\", "").replace("u", ""))
        return units.decode("utf-16-be", errors="replace")
    return {"n": "\n", "r": "\r", "t": "\t"}.get(escape[-1], "")


def encoded_texts(text: str) -> Iterable[tuple[str, str]]:
    """Each run of base64 or hex in `text` that holds text, with that text."""
    if len(text) < len(_SHORTEST_ENCODED):
        return ()
    data = text.encode(errors="ignore")
    # Encoded text has few of the `/`, `-` and `_` that fill every link, so they do not count here.
    return _encoded(data, depth=2) if _SHORTEST_ENCODED[:18] in data.translate(_KEPT) else ()


def _encoded(data: bytes, depth: int) -> Iterator[tuple[str, str]]:
    runs = data.translate(_BASE64_RUNS)
    end = 0
    while (start := runs.find(_SHORTEST_ENCODED, end)) >= 0:
        end = runs.find(b" ", start)
        end = len(runs) if end < 0 else end
        run = data[start:end]
        # In a URL's path, the run takes in the segments before the encoded one.
        for token in dict.fromkeys((run, run.rpartition(b"/")[2])):
            if plain := _decoded(token):
                yield token.decode(), plain
                if depth > 1:
                    inner = _encoded(plain.encode(), depth - 1)
                    yield from ((token.decode(), deeper) for _, deeper in inner)
                break


def _decoded(token: bytes) -> str:
    import binascii

    if len(token) < len(_SHORTEST_ENCODED):
        return ""
    try:
        if token.strip(b"0123456789abcdefABCDEF"):
            data = binascii.a2b_base64(token.replace(b"-", b"+").replace(b"_", b"/") + b"==")
        else:
            data = binascii.a2b_hex(token)
        plain = data.decode()
    except ValueError:
        return ""
    return plain if "".join(plain.split()).isprintable() else ""


@cache
def _wide_word() -> re.Pattern[str]:
    # Scripts without spaces have no visible word boundary, so each character is a word.
    return re.compile("(?:[^\\W_\u0e00-\u0eff\u2e80-\ud7ff]|[\u0300-\u036f])+|[^\\W_]")


def words(text: str) -> list[str]:
    """The words of `text`, simplified."""
    text = simplify(text)
    return (_ASCII_WORD if text.isascii() else _wide_word()).findall(text)


@lru_cache(maxsize=4096)
def name_words(name: str) -> tuple[str, ...]:
    """The words of a name in snake, camel, kebab or dotted case."""
    return tuple(map(simplify, _NAME_PART.findall(name)))


class Layout:
    """Maps places in a text's folded form back to the text."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.folded = fold(text)
        if self.folded.isascii() and len(self.folded) == len(_only_ascii(text)):
            self._words = list(_ASCII_WORD.finditer(text))
            sizes = [word.end() - word.start() for word in self._words]
        else:
            self._words = list(_wide_word().finditer(text))
            pieces = [fold(word[0]) for word in self._words]
            self.folded = b"".join(pieces)
            sizes = list(map(len, pieces))
        self._edges = [0, *accumulate(sizes)]

    def span(self, start: int, end: int) -> Span:
        """The whole words that cover `folded[start:end]`."""
        last = len(self._words) - 1
        first = min(bisect_right(self._edges, start) - 1, last)
        final = min(max(bisect_left(self._edges, end) - 1, first), last)
        return self._words[first].start(), self._words[final].end()

    def find(self, key: bytes) -> Iterator[Span]:
        """Each place where the folded text `key` stands as whole words."""
        start = self.folded.find(key) if key else -1
        while start >= 0:
            end = start + len(key)
            whole = self._is_edge(start) and self._is_edge(end)
            if whole:
                yield self.span(start, end)
            # Going on from the next word keeps a long run of one letter linear.
            following = self._edges[bisect_right(self._edges, start)]
            start = self.folded.find(key, end if whole or len(key) > 256 else following)

    def _is_edge(self, offset: int) -> bool:
        return self._edges[bisect_left(self._edges, offset)] == offset


def _only_ascii(text: str) -> bytes:
    return text.encode("ascii", "ignore").translate(None, _PUNCTUATION)


def unfold(text: str, start: int, end: int) -> str:
    """The whole words of `text` that cover `fold(text)[start:end]`."""
    if not text.isascii():
        first, last = Layout(text).span(start, end)
        return text[first:last]
    kept = text.encode().translate(_KEPT)
    places = list(compress(range(len(kept)), kept))
    last = kept.find(0, places[end - 1])
    return text[kept.rfind(0, 0, places[start]) + 1 : last if last >= 0 else None]


def locate(text: str, segment: str) -> Span | None:
    """Where `segment` first stands in `text`, however it is spelt there."""
    if segment and (start := text.find(segment)) >= 0:
        return start, start + len(segment)
    # Blanking `\n` and the like keeps every offset.
    layout = Layout(re.sub(r"\\[nrt]|%[0-7][0-9A-Fa-f]", lambda found: " " * len(found[0]), text))
    key = fold(segment)
    start = layout.folded.find(key) if key else -1
    return next(layout.find(key), layout.span(start, start + len(key))) if start >= 0 else None
