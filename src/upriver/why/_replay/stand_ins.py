"""Replaces a trace's secrets by stand-ins of the same shape, in what a model is given to read.

A stand-in has a digit for each digit and a letter for each letter. It is drawn from that shape
alone, so no guess at the secret can be tested against it. A stand-in stands for itself: a case
that holds one agrees with a prompt that holds the secret.
"""

import hashlib
import re
from base64 import b64encode
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache
from string import ascii_lowercase, ascii_uppercase, hexdigits
from typing import Any
from urllib.parse import quote

from ahocorasick_rs import AhoCorasick, MatchKind
from msgspec import structs

from upriver._messages.writing import readable_reasoning, without_signed_reasoning
from upriver._model import Content, Message
from upriver._secrets import tokens
from upriver._secrets.find import find_secrets, merged, replace_spans
from upriver._secrets.masker import STARS, Masker
from upriver._secrets.spelling import canonical, is_placeholder
from upriver._text.encodings import encoded_texts
from upriver._text.search.offsets import Span

_SHORTEST = 6  # a shorter secret is replaced only beside its label
_FEWEST_CHARACTERS = 4  # a secret with fewer letters and digits is masked instead
_SHORTEST_HEX = 16
# No 0, which may not start a number in JSON.
_ALPHABETS = {
    "0": "123456789",
    "a": ascii_lowercase,
    "A": ascii_uppercase,
    "x": "abcdef",
    "X": "ABCDEF",
}
# Group 1 stays: a PEM marker, or an escaped line break or symbol. The rest is a letter or a digit.
_CHARACTER = re.compile(
    r"(-----[A-Z ]+-----|\\+(?:[nrt]|u00[0-7]\w)|%[0-7][0-9A-Fa-f])"
    r"|\\+u[0-9A-Fa-f]{4}|%[C-Fc-f]\w(?:%[89ABab]\w)+|[^\W_]"
)
# A password such as `default` is replaced only beside its label, so that schemas stay valid.
_SCHEMA_WORDS = (
    "additionalproperties boolean default description format integer maximum minimum number object"
    " parameters pattern required string"
)


class StandIns:
    """Call it on a text to get that text with stand-ins for the secrets of `texts`.

    `keys` are secrets too, whatever they look like. With `send_secrets` it changes nothing.
    """

    def __init__(
        self, texts: Collection[str], keys: Iterable[str] = (), *, send_secrets: bool = False
    ) -> None:
        self._send = send_secrets
        if send_secrets:
            texts, keys = (), ()
        # Of base64 inside base64, the outer layer comes first and is the one to keep.
        encoded = dict(pair for text in texts for pair in reversed([*encoded_texts(text)]))
        texts = [*texts, *encoded.values()]
        found = {text[a:b] for text in texts for a, b in find_secrets(text, doubtful=True)}
        distinct = set(filter(_is_distinct, found.union(keys)))
        self._masker = Masker(distinct, find=lambda secret: [secret])
        pairs = _stand_ins(found | _spellings(distinct, texts))
        self._learn(pairs)
        for token, plain in encoded.items():
            if self._masker(plain) != plain and token not in pairs:
                pairs[token] = token if self(plain) == plain else _encoded_like(token, self(plain))
        self._learn(pairs)

    def _learn(self, pairs: dict[str, str]) -> None:
        """Takes in the stand-in of each secret."""
        self._stand_ins = {new: new for new in pairs.values()} | pairs
        self._secrets = {new: new if new in pairs else old for old, new in pairs.items()}
        self._find_secrets = _search(filter(_is_distinct, self._stand_ins))
        self._find_stand_ins = _search(filter(_is_distinct, self._secrets))
        self._cached = cache(self._replaced)

    def __call__(self, text: str) -> str:
        return text if self._send else self._cached(text)

    def _replaced(self, text: str) -> str:
        """What has no stand-in, such as a piece of a secret, is masked."""
        pieces, done = [], 0
        for start, end in merged(self._find_secrets(text) + find_secrets(text, doubtful=True)):
            found = text[start:end]
            new = found if is_placeholder(found) else self._stand_ins.get(found, STARS)
            pieces += [self._masker(text[done:start]), new]
            done = end
        return "".join([*pieces, self._masker(text[done:])])

    def json(self, value: Any) -> Any:
        """A JSON value with stand-ins in its strings and its keys."""
        if isinstance(value, dict):
            return {self(key): self.json(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self.json, value))
        return self(value) if isinstance(value, str) else value

    def message(self, message: Message) -> Message:
        """`message` with stand-ins. Signed reasoning cannot be changed, so it may be left out."""
        if any(self(text) != text for text in readable_reasoning(message)):
            message = without_signed_reasoning(message)
            message = structs.replace(message, reasoning=tuple(map(self, message.reasoning)))
        return _changed(message, self)

    def restore(self, text: str) -> str:
        """A model's `text` with its stand-ins undone, to compare with the trace."""
        return replace_spans(text, self._find_stand_ins(text), self._secrets.__getitem__)

    def restore_reply(self, reply: Message) -> Message:
        return _changed(reply, self.restore)


def _changed(message: Message, change: Callable[[str], str]) -> Message:
    def content(old: Content) -> Content:
        return Content(change(old.text), old.capture)

    calls = tuple(
        structs.replace(c, tool=change(c.tool), arguments=content(c.arguments))
        for c in message.calls
    )
    return structs.replace(message, content=content(message.content), calls=calls)


def _is_distinct(secret: str) -> bool:
    """Whether `secret` can be replaced wherever it stands."""
    return len(secret) >= _SHORTEST and secret.lower() not in _SCHEMA_WORDS


def _spellings(secrets: Iterable[str], texts: Iterable[str]) -> set[str]:
    """`secrets` as they stand in `texts`, also unescaped, URL-encoded or in another case."""
    forms = ((s, canonical(s), quote(canonical(s), safe="", errors="replace")) for s in secrets)
    known = {spelling for each in forms for spelling in each if len(spelling) >= _SHORTEST}
    find = _search(map(_lowered, known))
    return known | {text[start:end] for text in texts for start, end in find(_lowered(text))}


def _lowered(text: str) -> str:
    return text.encode(errors="replace").lower().decode()  # every offset stays as it is


def _search(wanted: Iterable[str]) -> Callable[[str], list[Span]]:
    """A function that gives the places of `wanted` in a text."""
    valid = sorted(each for each in wanted if each.encode(errors="replace").decode() == each)
    search = AhoCorasick(valid, matchkind=MatchKind.LeftmostLongest).find_matches_as_indexes
    return lambda text: [found[1:] for found in search(text.encode(errors="replace").decode())]


def _stand_ins(secrets: Iterable[str]) -> dict[str, str]:
    """A stand-in for each of `secrets`. The spellings of one secret get the same characters."""
    characters = {secret: _characters(secret) for secret in secrets if not is_placeholder(secret)}
    by_shape = defaultdict(list)
    for old in sorted(set(characters.values())):
        by_shape[_shape(old)].append(old)
    new: dict[str, str] = {}
    for shape, group in by_shape.items():
        drawn = [_drawn(shape, number) for number in range(len(group))]
        new |= zip(sorted(set(group).difference(drawn)), drawn, strict=False)
    return {
        secret: _respelt(secret, iter(new[old])) if old in new else secret
        for secret, old in sorted(characters.items())
        if len(old) >= _FEWEST_CHARACTERS
    }


def _kept(secret: str) -> int:
    """The length of the start that stays: a provider's prefix, or as much as a mask shows."""
    lowered = secret.lower()
    prefix = max((len(hint) for hint, _ in tokens.FINDERS if lowered.startswith(hint)), default=0)
    if prefix and (kind := re.match(r"(?:[a-z]{2,7}\d{0,2}-){1,2}(?=.{32})", secret[prefix:])):
        prefix += kind.end()  # as in `sk-proj-` and `sk-ant-api03-`
    shown = re.match(r"[\w-]{4}(?<!----)(?=.{16})", secret)
    return max(prefix, shown.end() if shown else 0)


def _characters(secret: str) -> str:
    """The letters and digits of `secret` that are replaced, unescaped."""
    found = _CHARACTER.finditer(secret, _kept(secret))
    return "".join(canonical(each[0])[:1] or "a" for each in found if not each[1])


def _respelt(secret: str, characters: Iterator[str]) -> str:
    kept = _kept(secret)
    return secret[:kept] + _CHARACTER.sub(lambda each: each[1] or next(characters), secret[kept:])


def _shape(characters: str) -> str:
    """For each character, the key of its alphabet."""
    is_hex = len(characters) >= _SHORTEST_HEX and not characters.strip(hexdigits)
    lower, upper = "xX" if is_hex else "aA"
    return "".join("0" if c.isdigit() else upper if c.isupper() else lower for c in characters)


def _drawn(shape: str, number: int) -> str:
    """The characters of a shape's nth stand-in. Cases store them, so this must not change."""
    draws = hashlib.shake_256(f"{shape} {number}".encode()).digest(len(shape))
    alphabets = map(_ALPHABETS.__getitem__, shape)
    return "".join(each[draw % len(each)] for each, draw in zip(alphabets, draws, strict=True))


def _encoded_like(token: str, text: str) -> str:
    """`text` in the encoding of `token`: hex, or base64 without its padding."""
    if not token.strip(hexdigits):
        return text.encode().hex()
    alphabet = b"-_" if "-" in token or "_" in token else None
    return b64encode(text.encode(), alphabet).decode().rstrip("=")
