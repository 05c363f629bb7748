"""Masks secrets in text that people will read.

A password that its label gave away in one place may stand bare, in part or encoded in another. So
a `Masker` first learns the secrets of all the texts that belong together, such as a run's.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from upriver._secrets.find import find_secrets, merged, replace_spans
from upriver._secrets.spelling import Pieces, canonical, is_placeholder, parts_of
from upriver._secrets.syntax import Span
from upriver._text.encodings import encoded_texts
from upriver._text.json_leaves import map_strings

STARS = "****"
_PREFIX = 4  # characters of a long secret that stay, to tell which one it is
_LONG = 20
_SHORTEST = 6  # a shorter secret is masked only beside its label: it stands in too many words
_LONGEST = 2000  # a longer secret is found by its pieces


def mask(text: str) -> str:
    """`text` without the secrets that it gives away by itself."""
    return Masker([text])(text)


def secrets_in(text: str) -> list[str]:
    """Each secret in `text` once, as it is written there."""
    return list(dict.fromkeys([text[start:end] for start, end in find_secrets(text)]))


class Masker:
    """Call it on a text to get that text without its own secrets and those of `texts`.

    With `show_secrets` it changes nothing. `find` stands in for `secrets_in`, to share a cache.
    """

    def __init__(
        self,
        texts: Iterable[str],
        *,
        show_secrets: bool = False,
        find: Callable[[str], list[str]] = secrets_in,
    ) -> None:
        self._show = show_secrets
        self._masked: dict[str, str] = {}  # a result is shown again in the prompt that follows it
        self._pieces = Pieces()
        self._find_known: Callable[[str], list[tuple[int, int, int]]] | None = None
        secrets = {
            secret
            for text in (() if show_secrets else texts)
            for decoded in (text, *(plain for _, plain in encoded_texts(text)))
            for secret in find(decoded)
            if len(secret) >= _SHORTEST and not is_placeholder(secret)
        }
        if secrets:
            self._learn(sorted(secrets))

    def _learn(self, secrets: list[str]) -> None:
        from ahocorasick_rs import AhoCorasick, MatchKind

        for secret in secrets:
            self._pieces.add(canonical(secret))
        spellings = sorted({_lowered(each) for secret in secrets for each in _spellings(secret)})
        search = AhoCorasick(spellings, matchkind=MatchKind.LeftmostLongest)
        self._find_known = search.find_matches_as_indexes

    def __call__(self, text: str) -> str:
        if self._show or len(text) < _SHORTEST:
            return text
        if text not in self._masked:
            self._masked[text] = self._without_encoded(self._without_plain(text))
        return self._masked[text]

    def json(self, value: Any) -> Any:
        """A JSON value with its strings masked. A key counts as the label of its value."""
        if self._show:
            return value
        return map_strings(json.loads(_without_found(json.dumps(value))), self)

    def _without_plain(self, text: str) -> str:
        text = _without_found(text)
        if self._find_known is None:
            return text
        whole: list[Span] = [match[1:] for match in self._find_known(_lowered(text))]
        return replace_spans(text, merged(whole + self._pieces.find(text)), lambda _: STARS)

    def _without_encoded(self, text: str) -> str:
        spans, done = [], 0
        for token, plain in encoded_texts(text):
            if self._without_plain(plain) != plain and (start := text.find(token, done)) >= 0:
                done = start + len(token)
                spans.append((start + _PREFIX, done))
        return replace_spans(text, spans, lambda _: STARS)


def _without_found(text: str) -> str:
    return replace_spans(text, find_secrets(text, doubtful=True), _starred)


def _starred(secret: str) -> str:
    if is_placeholder(secret):
        return secret
    prefix = secret[:_PREFIX] if len(secret) >= _LONG else ""
    return ("" if "\\" in prefix else prefix) + STARS


def _spellings(secret: str) -> Iterator[str]:
    """`secret` as it was found, unescaped and URL-encoded, and its parts."""
    plain = canonical(secret)
    spellings = [secret, plain, *parts_of(secret)]
    if not re.fullmatch(r"[\w-]*", plain, re.ASCII):
        from urllib.parse import quote, quote_plus

        spellings += [escape(plain, safe="", errors="replace") for escape in (quote, quote_plus)]
    # Evidence is quoted by the word, so it may start or end inside a password with punctuation.
    spellings += re.findall(r"(?<![A-Za-z0-9])(?=[A-Za-z]*+\d)[A-Za-z0-9]{8,}+", plain[:_LONGEST])
    return (spelling for spelling in spellings if _SHORTEST <= len(spelling) <= _LONGEST)


def _lowered(text: str) -> str:
    """`text` with its ASCII in lower case and no lone surrogate. Every offset stays as it is."""
    return text.encode(errors="replace").lower().decode()
