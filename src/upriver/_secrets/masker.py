"""Hides a run's secrets everywhere in it.

A password that its label gave away in one step may stand bare, or encoded, in another,
where `mask` alone would not know it.
"""

import re
from collections.abc import Iterable, Iterator

from upriver._model import Run
from upriver._secrets.find import find_secrets, mask, replace_spans, unescaped
from upriver._text.encodings import encoded_texts

STARS = "****"

_KEPT = 4  # characters of an encoded secret, so that a mark has something to stand on
_SHORTEST = 6  # a shorter value stands in too many innocent places
_LONGEST = 2000  # what is sought of a secret; the start of one that is longer gives it away
_LABEL = r"""(?i)(passw(?:or)?d["']?\s?[:=]\s?["']?)"""
_LABELLED = _LABEL + r"""(\w[^\s"',\\]{7,}+)"""
_AFTER_LABEL = _LABEL + r"""(?!\[secret:)[^\s"',]++"""


class Masker:
    """Call it on a text to get that text without the secrets that any of `texts` hold."""

    def __init__(self, texts: Iterable[str], *, lifted: bool = False) -> None:
        from ahocorasick_rs import AhoCorasick, MatchKind

        self._lifted = lifted
        self._seen: dict[str, str] = {}  # a result is shown again in the prompt that follows it
        secrets = set() if lifted else {found for text in texts for found in _secrets(text)}
        spellings = sorted({each for secret in secrets for each in _spellings(secret)})
        longest = MatchKind.LeftmostLongest
        self._known = AhoCorasick(spellings, matchkind=longest) if spellings else None

    def __call__(self, text: str) -> str:
        if self._lifted or len(text) < _SHORTEST:
            return text
        if text not in self._seen:
            self._seen[text] = self._without_encoded(self._without_plain(text))
        return self._seen[text]

    def _without_plain(self, text: str) -> str:
        text = mask(text)
        if "assw" in text or "ASSW" in text:  # a plain word, too, may be someone's password
            text = re.sub(_AFTER_LABEL, rf"\1{STARS}", text)
        if self._known is None:
            return text
        found = self._known.find_matches_as_indexes(_levelled(text))
        return replace_spans(text, (match[1:] for match in found), lambda _: STARS)

    def _without_encoded(self, text: str) -> str:
        spans, done = [], 0
        for token, plain in encoded_texts(text):
            if self._without_plain(plain) != plain and (start := text.find(token, done)) >= 0:
                done = start + len(token)
                spans.append((start + _KEPT, done))
        return replace_spans(text, spans, lambda _: STARS)


def texts_of(run: Run) -> set[str]:
    """All the content of a run."""
    contents = [*run.user_messages, *run.system_prompts, *(each.content for each in run.messages)]
    contents += (content for step in run.steps for content in (step.arguments, step.output))
    return {content.text for content in contents} | {step.error for step in run.steps}


def _secrets(text: str) -> Iterator[str]:
    for each in (text, *(plain for _, plain in encoded_texts(text))):
        for start, end in find_secrets(each):
            if end - start >= _SHORTEST and not each.startswith("[secret:", start):
                yield each[start:end]
    # A password of plain words is no secret by its looks, but `password: required` names none.
    for _, value in re.findall(_LABELLED, text) if "assw" in text or "ASSW" in text else ():
        if not value.rstrip(".").isalpha():
            yield value.rstrip(".")


def _spellings(secret: str) -> Iterator[str]:
    plain = unescaped(secret)
    escaped = []
    if not plain.replace("-", "").replace("_", "").isalnum() or not plain.isascii():
        from urllib.parse import quote, quote_plus

        escaped = [escape(plain, safe="", errors="replace") for escape in (quote, quote_plus)]
    # Evidence is quoted by the word, so it may hold a part of a secret.
    parts = re.findall("[A-Za-z0-9]{8,}", plain[:_LONGEST])
    for spelling in (secret, plain, *escaped, *parts):
        if len(spelling) >= _SHORTEST:
            yield _levelled(spelling[:_LONGEST])


def _levelled(text: str) -> str:
    """`text` with its ASCII in lower case and no lone surrogate. Every place stays where it is."""
    return text.encode(errors="replace").lower().decode()
