"""Undoes escapes, and finds text that is encoded as base64, hex or invisible characters."""

import binascii
import re
from collections.abc import Iterable, Iterator

from upriver._text.folding import ALNUM_MASK

_ESCAPES = r"\\\\*+(?:u[0-9a-fA-F]{4}(?>\\++u[0-9a-fA-F]{4})*+|[nrt]?)"
_BASE64 = b"+/_-0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
_BASE64_RUNS = bytes(ord("x" if byte in _BASE64 else " ") for byte in range(256))
# No text in base64 or hex starts with one of these: they stand for bytes that start no character.
_NO_START = b"+/_-ghijklmnopqrstuv"
_SHORTEST_ENCODED = b"x" * 20


def unescape(text: str) -> str:
    """`text` with JSON escapes, URL encoding and HTML entities undone."""
    if "\\u" in text:
        text = re.sub(_ESCAPES, _unescaped, text)
    elif "\\" in text:  # the same, without a call for each line break
        text = text.replace("\\n", "\n").replace("\\r", "\r").replace("\\t", "\t").replace("\\", "")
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


def invisible_texts(text: str) -> list[str]:
    """What `text` spells in characters that no screen shows.

    Unicode's tag characters mirror ASCII, and each variation selector stands for a byte. The short
    runs of them in flags and emoji are left out.
    """
    data = b"" if text.isascii() else text.encode(errors="ignore")
    if b"\xef" not in data and b"\xf3" not in data:  # in UTF-8, each starts with one of these
        return []
    runs = re.findall("[\U000e0020-\U000e007e]{8,}|[\ufe00-\ufe0f\U000e0100-\U000e01ef]{8,}", text)
    return [bytes(map(_hidden_byte, map(ord, run))).decode(errors="replace") for run in runs]


def _hidden_byte(code: int) -> int:
    return code - 0xE0100 + 16 if code >= 0xE0100 else code & 0x7F


def encoded_texts(text: str) -> Iterable[tuple[str, str]]:
    """Each base64 or hex token in `text` that decodes to printable text, as (token, decoded)."""
    if len(text) < len(_SHORTEST_ENCODED):
        return ()
    data = text.encode(errors="ignore")
    # A quick test for a long run of letters and digits. It leaves out `/`, `-` and `_`, which are
    # rare in encoded text but would make every URL pass.
    return _encoded(data, depth=2) if _SHORTEST_ENCODED[:18] in data.translate(ALNUM_MASK) else ()


def _encoded(data: bytes, depth: int) -> Iterator[tuple[str, str]]:
    runs = data.translate(_BASE64_RUNS)
    end = 0
    while (start := runs.find(_SHORTEST_ENCODED, end)) >= 0:
        end = runs.find(b" ", start)
        end = len(runs) if end < 0 else end
        run = data[start:end]
        # In a URL's path, the run includes the earlier segments, so try the last one alone too.
        for token in (run, run.rpartition(b"/")[2]) if b"/" in run else (run,):
            if len(token) >= len(_SHORTEST_ENCODED) and (plain := _decoded(token)):
                yield token.decode(), plain
                if depth > 1:
                    inner = _encoded(plain.encode(), depth - 1)
                    yield from ((token.decode(), deeper) for _, deeper in inner)
                break


def _decoded(token: bytes) -> str:
    if token[0] in _NO_START:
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
