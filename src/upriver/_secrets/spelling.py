"""The forms in which one secret may turn up again: escaped, in part, or as a placeholder."""

import re
from collections.abc import Iterator

from upriver._secrets.find import merged
from upriver._secrets.syntax import COLOUR, PLACEHOLDER, Span, compiled, looks_generated

SHORTEST_PIECE = 12  # characters of a generated secret that are masked wherever they stand
_STRIDE = 4
_MAX_PIECES = 500_000  # bounds the memory; past it, only whole secrets and their parts are found
_RUN_BYTES = bytes(b" a"[chr(n).isalnum() or chr(n) in "_-.+/%"] for n in range(128)).ljust(256)


def canonical(secret: str) -> str:
    """The one spelling of a secret, however deep in JSON or in a URL it was found."""
    if "[" in secret:
        secret = compiled(COLOUR).sub("", secret)
    if "\\" in secret:
        secret = re.sub(r"\\+(?:u([0-9a-fA-F]{4})|([nr/]))?", _unescape, secret)
    if "%" in secret:
        from urllib.parse import unquote

        secret = unquote(unquote(secret))
    return "".join(secret.split())


def _unescape(found: re.Match[str]) -> str:
    if found[1]:
        return chr(int(found[1], 16))
    return "/" if found[2] == "/" else ""


def parts_of(secret: str) -> list[str]:
    """The generated stretches of a secret, such as a token without its prefix, or a key's lines."""
    lines = compiled(r"(?>\s|\\++[nr])++").split(secret)
    if len(lines) > 1:
        parts = [canonical(line) for line in lines if len(line) >= 16 and "-----" not in line]
    else:
        parts = compiled("[A-Za-z0-9]{8,}+").findall(canonical(secret))
    return [part for part in parts if looks_generated(part)]


def placeholder(secret: str, key: bytes) -> str:
    """What stands for a `canonical` secret in a chain. Chains store it: it must never change."""
    import hmac

    digest = hmac.digest(key, secret.encode("utf-16-le", "surrogatepass"), "sha256")
    return f"[secret:{digest[:8].hex()}]"


def is_placeholder(text: str) -> bool:
    return text.startswith("[secret:") and bool(compiled(PLACEHOLDER).fullmatch(text))


def long_runs(text: str, shortest: int) -> Iterator[Span]:
    """Where `text` has `shortest` or more of the characters that keys and base64 are made of."""
    classes = bytearray(text, "ascii", "replace").translate(_RUN_BYTES)
    classes += b" "
    run, end = b"a" * shortest, 0
    while (start := classes.find(run, end)) >= 0:
        end = classes.find(b" ", start + shortest)
        yield start, end


class Pieces:
    """Finds long pieces of known secrets in a text, whatever their case."""

    def __init__(self) -> None:
        self._secrets: dict[str, str] = {}  # by each stretch of SHORTEST_PIECE characters in them

    def add(self, secret: str) -> None:
        """Takes in a `canonical` secret. Of one that people chose, a piece is ordinary text."""
        for stretch in compiled(r"[\w+/-]++").findall(
            compiled("-----.{,60}?-----").sub(" ", secret)
        ):
            if looks_generated(stretch) and len(self._secrets) < _MAX_PIECES:
                lowered = stretch.lower()
                for at in range(len(lowered) - SHORTEST_PIECE + 1):
                    self._secrets.setdefault(lowered[at : at + SHORTEST_PIECE], secret)

    def find(self, text: str) -> list[Span]:
        """Where pieces stand in `text`. One of 15 characters or more is never missed."""
        spans: list[Span] = []
        for start, end in long_runs(text, SHORTEST_PIECE) if self._secrets else ():
            run = text[start:end].lower()
            places = range(len(run) - SHORTEST_PIECE + 1)
            if any(run[at : at + SHORTEST_PIECE] in self._secrets for at in places[::_STRIDE]):
                found = (at for at in places if run[at : at + SHORTEST_PIECE] in self._secrets)
                spans += ((start + at, start + at + SHORTEST_PIECE) for at in found)
        return merged(spans)

    def secret_of(self, piece: str) -> str:
        """The secret that a piece from `find` is part of."""
        return self._secrets[piece[-SHORTEST_PIECE:].lower()]
