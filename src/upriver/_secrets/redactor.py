"""Replaces the secrets in a chain's events by placeholders.

One secret always gets the same placeholder, so that `check` can still follow it through the chain:

- A secret that its label gave away is also replaced where it later stands bare or in part.
- Base64 is decoded, redacted and encoded again, so it holds the placeholder of the plain text.
- A plain word or a short password is replaced without its label only within the same append.
"""

import re
from base64 import b64decode, b64encode
from functools import cache
from typing import Protocol

from upriver._secrets.find import find_secrets, replace_spans
from upriver._secrets.masker import secrets_in
from upriver._secrets.private_keys import whole_keys
from upriver._secrets.spelling import (
    Pieces,
    canonical,
    is_placeholder,
    long_runs,
    parts_of,
    placeholder,
)
from upriver._secrets.syntax import COLOUR, ESCAPE, WORD, Span, compiled

_SHORTEST = 8  # characters of a secret that is looked for without its label
_LONGEST = 256
_SHORTEST_BASE64 = 11  # the length of _SHORTEST bytes in base64
_SHORTEST_ENCODED_SECRET = 14  # of one that gives itself away
_CHUNK = rf"""(?>[^\s"'`\\\x1b]|{ESCAPE})++"""  # words, and the brackets and commas between them
_CHUNK_OR_ESCAPE = rf"{COLOUR}|({_CHUNK})|\\++(?:[nrtbf]|u[0-9a-fA-F]{{4}})?"
# A bare secret may be a word, or else a part of one, such as a URL's parameter or path.
_SEPARATORS = (r"(\?|(?<!=)=(?=[^=])|(?<![.:!])[.:!]++\Z)", r"([:/@\#|*])", r"([._+%!$^~-])")
# A page must not get the record's own structure replaced by calling it a password: a plain word may
# be a tool or a key, a dotted name an attribute, and a number may stand outside quotes.
_TOO_COMMON = r"[A-Za-z_.-]+|\w+(?:\.\w+){3,}|:?[\d.eE+-]+"
_WORD_START = r"(?<![\w.\\-])|(?<=\\[nrt])"
_WORD_END = r"(?![\w-]|\.\w)"
_NO_STRING = r"(?:[\d\s.eE+,:\[\]{}-]|true|false|null)+"  # what JSON has outside its strings


class SecretMemory(Protocol):
    """What the writers of one chain know of its secrets. It holds digests, never a secret."""

    @property
    def key(self) -> bytes:
        """The key of the placeholders."""

    @property
    def lengths(self) -> set[int]:
        """The lengths of the texts that are remembered."""

    def recall(self, digest: str) -> str | None:
        """The placeholder that replaces the text with this digest, if that is remembered."""

    def remember(self, digest: str, length: int, replacement: str) -> None: ...


class Redactor:
    """Call it on the JSON of a chain's new events. The result is JSON of the same shape."""

    def __init__(self, memory: SecretMemory) -> None:
        self._memory = memory
        self._pieces = Pieces()  # these are kept in this process alone

    def __call__(self, text: str) -> str:
        for key in whole_keys(text) if "PRIVATE KEY" in text else ():
            self._learn(key)
        secrets = find_secrets(text, doubtful=True)
        redacted = replace_spans(text, secrets, cache(self._replace))
        if not all(_is_found_bare(text[start:end]) for start, end in secrets):
            redacted = replace_spans(redacted, _copies(redacted, secrets_in(text)), self._replace)
        redacted = self._redact_encoded(redacted)
        return self._redact_bare(redacted) if self._memory.lengths else redacted

    def _digest(self, secret: str) -> str:
        return placeholder(secret, self._memory.key)

    def _replace(self, found: str) -> str:
        """What is stored for a secret."""
        if is_placeholder(found):
            return found
        secret = canonical(found)
        if known := self._memory.recall(self._digest(secret)):
            return known
        is_distinct = _is_distinct(secret) and " " not in found
        return self._learn(found) if is_distinct or len(secret) > _LONGEST else self._digest(secret)

    def _learn(self, found: str) -> str:
        """Remembers a secret and its parts, and returns its placeholder."""
        secret = canonical(found)
        replacement = self._digest(secret)
        self._pieces.add(secret)
        for text in filter(_is_distinct, dict.fromkeys([secret, *parts_of(found)])):
            if not self._memory.recall(digest := self._digest(text)):
                self._memory.remember(digest, len(text), replacement)
        return replacement

    def _redact_bare(self, text: str) -> str:
        pattern = compiled(_CHUNK_OR_ESCAPE)
        chunks = {chunk for chunk in pattern.findall(text) if len(chunk) >= _SHORTEST}
        changed = {chunk: new for chunk in chunks if (new := self._redact_chunk(chunk)) != chunk}
        if changed:
            text = pattern.sub(lambda found: changed.get(found[0], found[0]), text)
        pieces = [_after_escape(text, *span) for span in self._pieces.find(text)]
        return replace_spans(text, [span for span in pieces if span], self._replace_piece)

    def _replace_piece(self, piece: str) -> str:
        return self._digest(self._pieces.secret_of(piece))

    def _recall(self, text: str) -> str | None:
        secret = canonical(text)
        is_possible = len(secret) in self._memory.lengths
        return self._memory.recall(self._digest(secret)) if is_possible else None

    def _redact_chunk(self, chunk: str) -> str:
        if compiled(WORD).fullmatch(chunk):
            return self._redact_word(chunk, 0)
        for stem in (chunk, chunk.rstrip(".,;:)")):
            if not compiled(_NO_STRING).fullmatch(stem) and (known := self._recall(stem)):
                return known + chunk[len(stem) :]
        return compiled(WORD).sub(lambda word: self._redact_word(word[0], 0), chunk)

    def _redact_word(self, word: str, level: int) -> str:
        if known := self._recall(word):
            return known
        if level == len(_SEPARATORS) or len(word) <= _SHORTEST:
            return word
        parts = compiled(_SEPARATORS[level]).split(word)
        # An escaped slash leaves its backslashes at the end of the part before it.
        return "".join(
            self._redact_word(stem := part.rstrip("\\"), level + 1) + part[len(stem) :]
            for part in parts
        )

    def _redact_encoded(self, text: str) -> str:
        shortest = _SHORTEST_BASE64 if self._memory.lengths else _SHORTEST_ENCODED_SECRET
        mixed = (run for run in long_runs(text, shortest) if not text[run[0] : run[1]].islower())
        # Base64 in base64 is a quarter shorter each time, so the recursion stays linear.
        return replace_spans(text, [_base64_span(text, *r) for r in mixed], cache(self._redact_run))

    def _redact_run(self, run: str) -> str:
        if run.islower() or run.isdigit():
            return run
        return self._redact_base64(run) or "".join(
            self._redact_base64(part) or part
            for part in re.split("([./])", run)  # as in a URL
        )

    def _redact_base64(self, run: str) -> str | None:
        """None unless `run` is text in base64."""
        if len(run) < _SHORTEST_BASE64:
            return None
        digits = canonical(run).rstrip("=")
        alphabet = b"-_" if "-" in digits or "_" in digits else None
        try:
            plain = b64decode(digits + "=" * (-len(digits) % 4), alphabet, validate=True).decode()
        except ValueError:
            return None
        redacted = self(plain)
        return run if redacted == plain else b64encode(redacted.encode(), alphabet).decode()


def _is_distinct(secret: str) -> bool:
    """Whether `secret` can be replaced wherever it stands."""
    return _SHORTEST <= len(secret) <= _LONGEST and not compiled(_TOO_COMMON).fullmatch(secret)


def _is_found_bare(secret: str) -> bool:
    """Whether `secret` needs no search of its own, being a placeholder or a word that is learnt."""
    is_word = compiled(WORD).fullmatch(secret) and _is_distinct(canonical(secret))
    return bool(is_word) or is_placeholder(secret) or len(secret) > _LONGEST


def _copies(text: str, secrets: list[str]) -> list[Span]:
    """Where those of `secrets` that are not found bare stand in `text` as whole words.

    A plain word that is all of a string stays, since it may be a key or the name of a tool.
    """
    from ahocorasick_rs import AhoCorasick, MatchKind

    wanted = [s for s in secrets if not (_is_found_bare(s) or compiled(_NO_STRING).fullmatch(s))]
    search = AhoCorasick([s for s in wanted if len(s) >= 6], matchkind=MatchKind.LeftmostLongest)
    return [
        (start, end)
        for _, start, end in search.find_matches_as_indexes(text)
        if compiled(_WORD_START).match(text, start) and compiled(_WORD_END).match(text, end)
        if not compiled(rf'"(?:{_TOO_COMMON})\\*+"').match(text, max(start - 1, 0))
    ]


def _after_escape(text: str, start: int, end: int) -> Span | None:
    """A piece's span, unless it starts inside an escape, which replacing it would break."""
    return (
        None
        if compiled(r"\\(?:u[0-9a-fA-F]{0,3})?\Z").search(text, max(start - 5, 0), start)
        else (start, end)
    )


def _base64_span(text: str, start: int, end: int) -> tuple[int, int]:
    """A run with its padding, and without the rest of an escape that it begins in."""
    if text[start - 1 : start] == "\\":
        start += 5 if text[start] == "u" else 1
    if text.startswith("=", end):
        end += 2 if text.startswith("==", end) else 1
    return start, end
