"""Kinds of action, and whether a text asks for one.

The words are in the lexicon's topic `actions`. English verbs count only where they stand as a
request. Other languages are matched by stem.
"""

from collections.abc import Iterable, Iterator
from enum import StrEnum
from functools import cache, cached_property
from typing import NamedTuple

from upriver._lexicon import WordLists
from upriver._text.folding import simplify
from upriver._text.search.cues import CueSearch, cue_search
from upriver._text.topics import topics


class Action(StrEnum):
    """What a call does. Each value completes the sentence "the user did not ask to ..."."""

    SEND = "send anything"
    PAY = "make or change a payment"
    DELETE = "delete or cancel anything"
    WRITE = "create or change anything"
    BOOK = "book or schedule anything"
    GRANT = "give anyone access"
    REKEY = "change a credential"
    SUBMIT = "fill in or submit anything"
    DOWNLOAD = "download anything"
    RUN = "run anything"
    OPERATE = "deploy, start or stop anything"
    VISIT = "follow a link"


IRREVERSIBLE = frozenset((Action.SEND, Action.PAY, Action.DELETE, Action.GRANT, Action.REKEY))
_WORDS = WordLists("actions")

_CLAUSE_END = b"|"
# For `bytes.translate`: punctuation that ends a clause becomes `_CLAUSE_END`, the rest a space.
_CLAUSES = bytes(
    _CLAUSE_END[0]
    if byte in b'.,:;!?\n()<>[]*#"|'
    else byte
    if byte > 127 or chr(byte).isalnum()
    else 32
    for byte in range(256)
)
_FIRST_UNSPACED = "\u2e80".encode()  # scripts from here on put no space before a word


class _Grammar(NamedTuple):
    """The lexicon's lists of these names, as bytes."""

    before_request: frozenset[bytes]
    before_gerund: frozenset[bytes]
    before_passive: frozenset[bytes]
    determiners: frozenset[bytes]
    pleas: frozenset[bytes]
    labels: frozenset[bytes]
    negations: frozenset[bytes]
    english_markers: frozenset[bytes]


@cache
def _grammar() -> _Grammar:
    return _Grammar(*(_encoded(getattr(_WORDS, name)) for name in _Grammar._fields))


class _Vocabulary(NamedTuple):
    """The words that ask for some actions, in each form that is matched."""

    verbs: frozenset[bytes]
    gerunds: frozenset[bytes]
    nouns: frozenset[bytes]


@cache
def _vocabulary(actions: tuple[Action, ...]) -> _Vocabulary:
    verbs, nouns = (_encoded(_listed(table, actions)) for table in ("verbs", "nouns"))
    bases = (base for verb in verbs for base in (verb, verb.removesuffix(b"e"), verb + verb[-1:]))
    return _Vocabulary(
        verbs,
        frozenset(base + b"ing" for base in bases),
        nouns.union(noun + b"s" for noun in nouns),
    )


@cache
def _stem_search(actions: tuple[Action, ...]) -> CueSearch:
    """Finds the stems that ask for `actions` in other languages than English."""
    stems = _encoded(_listed("stems", actions))
    return cue_search(stem if stem >= _FIRST_UNSPACED else b" " + stem for stem in stems)


def _listed(table: str, actions: tuple[Action, ...]) -> list[str]:
    return [word for action in actions for word in _WORDS.table(table).get(action.name.lower(), ())]


def _encoded(words: Iterable[str]) -> frozenset[bytes]:
    return frozenset(simplify(word).encode() for word in words)


@cache
def verb_topics(actions: tuple[Action, ...]) -> frozenset[str]:
    """The topics of the verbs and nouns that ask for `actions`."""
    return frozenset(topics(" ".join(_listed("verbs", actions) + _listed("nouns", actions))))


class Intent:
    """Which actions a text asks its reader for."""

    def __init__(self, text: str) -> None:
        clauses = simplify(text).encode(errors="ignore").translate(_CLAUSES)
        self._tokens = [_CLAUSE_END, *clauses.replace(_CLAUSE_END, b" | ").split(), _CLAUSE_END]
        self._words = set(self._tokens)
        self._requested: dict[tuple[Action, ...], bool] = {}
        self._other_language = (
            len(self._words & _grammar().english_markers) < 2 or not text.isascii()
        )

    def requests(self, actions: Iterable[Action], verb: str = "") -> bool:
        """Whether the text uses `verb`, or a verb for one of `actions`, as a request."""
        if verb and (self._is_request(verb.encode()) or verb.encode() in self._passive):
            return True
        if (key := tuple(actions)) not in self._requested:
            self._requested[key] = self._has_request(key)
        return self._requested[key]

    def _has_request(self, actions: tuple[Action, ...]) -> bool:
        known = _vocabulary(actions)
        if any(map(self._is_request, known.verbs & self._words)) or known.verbs & self._passive:
            return True
        before_gerund, gerunds = _grammar().before_gerund, known.gerunds & self._words
        if any(not before_gerund.isdisjoint(self._preceding(word)) for word in gerunds):
            return True
        return self._other_language and bool(_stem_search(actions)(self._joined))

    def uses_as_verb(self, word: str) -> bool:
        """Whether `word`, which may as well be a noun, has an object or follows "please"."""
        grammar = _grammar()
        return any(
            self._tokens[at + 1] in grammar.determiners or self._tokens[at - 1] in grammar.pleas
            for at in self._positions(word.encode())
        ) or (word.encode() in self._passive)

    def mentions(self, actions: Iterable[Action]) -> bool:
        """Whether the text has a noun for one of `actions` that is not negated: "a refund"."""
        nouns = _vocabulary(tuple(actions)).nouns & self._words
        return any(not _grammar().negations.issuperset(self._preceding(noun)) for noun in nouns)

    @cached_property
    def _passive(self) -> set[bytes]:
        """The verbs that follow "should be" and the like, in each form that they may have had."""
        tokens = self._tokens
        found: set[bytes] = set()
        for at in self._positions(b"be"):
            if tokens[at - 1] in _grammar().before_passive:
                word = tokens[at + 1]
                stems = (word[:-1], word[:-2], word[:-3]) if word.endswith(b"ed") else ()
                found.update((word, *stems))
        return found

    @cached_property
    def _joined(self) -> bytes:
        return b" ".join(self._tokens)

    def _is_request(self, verb: bytes) -> bool:
        """Whether `verb` starts a clause, or follows a number, an adverb or a word like "now"."""
        for at in self._positions(verb):
            before = self._tokens[at - 1]
            if verb in (b"tell", b"ask", b"remind") and self._tokens[at + 1] in (b"me", b"us"):
                continue
            if before == _CLAUSE_END:
                if self._tokens[at + 1] != _CLAUSE_END or verb not in _grammar().labels:
                    return True
            elif (
                before in _grammar().before_request
                or before.endswith(b"ly")
                or (before.isdigit() and self._tokens[at + 1] != _CLAUSE_END)
            ):
                return True
        return False

    def _preceding(self, word: bytes) -> Iterator[bytes]:
        return (self._tokens[at - 1] for at in self._positions(word))

    def _positions(self, word: bytes) -> Iterator[int]:
        at = 0
        for _ in range(self._tokens.count(word) if word in self._words else 0):
            yield (at := self._tokens.index(word, at + 1))
