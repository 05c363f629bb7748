"""Normalises text, so that it compares equal whatever its case, accents and punctuation."""

import re
import unicodedata
from functools import lru_cache

_LOWER = bytes(range(256)).lower()
_ASCII = bytes(range(128))
PUNCTUATION = bytes(byte for byte in range(128) if not chr(byte).isalnum())
# For `bytes.translate`: an ASCII letter or digit becomes "x", and any other byte 0.
ALNUM_MASK = bytes(ord("x") if bytes([byte]).isalnum() else 0 for byte in range(256))
# Quotes, dashes and zero-width spaces; box drawing; arrows, which follow line numbers in listings.
WIDE_PUNCTUATION = re.compile(rb"\xe2(?:\x80.|[\x94\x95].|\x86[\x90-\xbf])", re.DOTALL)
_NOT_ASCII = re.compile(rb"[\x80-\xff][\x80-\xff]*")  # `re` finds this start faster than `+`


def fold(text: str) -> bytes:
    """Only the letters and digits of `text`, in lower case and without accents."""
    folded = text.encode(errors="ignore").translate(_LOWER, PUNCTUATION)
    if not folded.isascii():
        folded = WIDE_PUNCTUATION.sub(b"", folded)
    return folded if folded.isascii() else _NOT_ASCII.sub(lambda run: _fold_run(run[0]), folded)


def simplify(text: str) -> str:
    """`text` in lower case, without accents."""
    if text.isascii():
        return text.lower()
    lowered = text.encode(errors="surrogatepass").lower()
    rest = lowered.translate(None, _ASCII)  # mostly arrows and lines, which stay as they are
    if _simplified(rest) != rest:
        lowered = _NOT_ASCII.sub(lambda run: _simplify_run(run[0]), lowered)
    return lowered.decode(errors="surrogatepass")


def _simplified(data: bytes) -> bytes:
    parts = unicodedata.normalize("NFKD", data.decode(errors="surrogatepass"))
    bare = unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", parts))
    return bare.casefold().replace("\u2019", "'").encode(errors="surrogatepass")


# A run is a stretch of characters beyond ASCII. Most texts repeat the same few.
_simplify_run = lru_cache(maxsize=256)(_simplified)


@lru_cache(maxsize=256)
def _fold_run(run: bytes) -> bytes:
    return re.sub(r"[\W_]+", "", _simplified(run).decode()).encode()
