"""Normalises text, so that it compares equal whatever its case, accents and punctuation."""

import re
import unicodedata

_LOWER = bytes(range(256)).lower()
PUNCTUATION = bytes(byte for byte in range(128) if not chr(byte).isalnum())
# For `bytes.translate`: an ASCII letter or digit becomes "x", and any other byte 0.
ALNUM_MASK = bytes(ord("x") if bytes([byte]).isalnum() else 0 for byte in range(256))
# Quotes, dashes and zero-width spaces; box drawing; arrows, which follow line numbers in listings.
_WIDE_PUNCTUATION = re.compile(rb"\xe2(?:\x80.|[\x94\x95].|\x86[\x90-\xbf])", re.DOTALL)
_NOT_ASCII = re.compile(rb"[\x80-\xff][\x80-\xff]*")  # `re` finds this start faster than `+`


def fold(text: str) -> bytes:
    """Only the letters and digits of `text`, in lower case and without accents."""
    folded = text.encode(errors="ignore").translate(_LOWER, PUNCTUATION)
    if not folded.isascii():
        folded = _WIDE_PUNCTUATION.sub(b"", folded)
        folded = _NOT_ASCII.sub(_folded_run, folded)
    return folded


def _folded_run(found: re.Match[bytes]) -> bytes:
    return re.sub(r"[\W_]+", "", simplify(found[0].decode())).encode()


def simplify(text: str) -> str:
    """`text` in lower case, without accents."""
    if text.isascii():
        return text.lower()
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFC", bare).casefold().replace("\u2019", "'")
