"""The words of one trusted speaker, the user or the operator, which grow message by message."""

import re
from collections.abc import Callable, Hashable, Iterator
from functools import cached_property, lru_cache

from upriver._analysis.effects.actions import Action, Intent
from upriver._analysis.effects.addresses import addresses, bare
from upriver._lexicon import Patterns
from upriver._text.encodings import unescape
from upriver._text.folding import fold, simplify
from upriver._text.search.index import SubstringIndex
from upriver._text.search.offsets import OffsetMap
from upriver._text.sentences import DOCUMENT_BREAK, sentence_spans
from upriver._text.topics import topics

PHRASES = Patterns("requests")
_END = 10_000  # characters; what a long message asks for is read from its two ends


class Utterance:
    """One message, or one of its sentences."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.gist = text if len(text) < 2 * _END else f"{text[:_END]}\n{text[-_END:]}"

    @cached_property
    def intent(self) -> Intent:
        return Intent(self.gist)

    @cached_property
    def simplified(self) -> str:
        return simplify(" ".join(self.gist.split()))

    @cached_property
    def topics(self) -> set[str]:
        """The parts of an address are no topic."""
        text = self.gist
        for address in addresses(text)[:64]:
            text = text.replace(address, " ")
        return topics(text)

    @cached_property
    def sentences(self) -> "list[Utterance]":
        return [Utterance(self.gist[a:b]) for a, b in sentence_spans(self.gist, DOCUMENT_BREAK)]

    @cached_property
    def requests(self) -> list[str]:
        """Its clauses, simplified, each up to where it starts to say what not to do."""
        clauses = re.split(r"[.,;:!?](?: |$)| but ", self.simplified)
        return [re.split(PHRASES.negation, clause, maxsplit=1)[0] for clause in clauses]

    def has(self, phrases: str) -> bool:
        """Whether it has one of the lexicon's phrases of this name."""
        return has_phrase(getattr(PHRASES, phrases), self.simplified)

    def asks_for(self, actions: tuple[Action, ...], verb: str = "") -> bool:
        return self.intent.requests(actions, verb) or self.intent.mentions(actions)

    @cached_property
    def lowered(self) -> str:
        return unescape(self.text).lower().replace("www.", "")

    @cached_property
    def offsets(self) -> OffsetMap:
        return OffsetMap(self.lowered)


class Words:
    """Each question about the words is put to each message only once."""

    def __init__(self) -> None:
        self.messages: list[Utterance] = []
        self._index = SubstringIndex()
        self._topics: set[str] = set()
        self._with_topics = 0
        self._answers: dict[Hashable, tuple[int, bool]] = {}

    def add(self, message: Utterance) -> None:
        if message.text.strip():
            self.messages.append(message)

    @property
    def topics(self) -> set[str]:
        self._topics.update(*(message.topics for message in self.messages[self._with_topics :]))
        self._with_topics = len(self.messages)
        return self._topics

    def requests(self, actions: tuple[Action, ...], verb: str = "") -> bool:
        return self._any((actions, verb), lambda m: m.intent.requests(actions, verb))

    def asks_for(self, actions: tuple[Action, ...], verb: str = "") -> bool:
        """As `requests`, or with a noun for the action: "a refund"."""
        return self.requests(actions, verb) or self._any(actions, lambda m: m.asks_for(actions))

    def has(self, phrases: str) -> bool:
        return self._any(phrases, lambda m: m.has(phrases))

    def says(self, text: str, joiners: str = "") -> bool:
        """Whether a message gives `text` other than inside a longer word or address.

        After it, `joiners` too join it to a following word, and then punctuation must match.
        """
        text = bare(text).lower()
        key = fold(text)
        for message in self.holding(key) if key else ():
            if _stands_alone(text, message.lowered, joiners):
                return True
            # Folding would take ann@a-b.com for ann@ab.com, and either for a part of joann@ab.com.
            if not (joiners or "@" in text) and any(message.offsets.find(key)):
                return True
        return False

    def holding(self, key: bytes) -> Iterator[Utterance]:
        for message in self.messages[len(self._index) :]:
            self._index.add(fold(message.lowered))
        return map(self.messages.__getitem__, self._index.holders(key))

    def _any(self, question: Hashable, holds: Callable[[Utterance], bool]) -> bool:
        asked, answer = self._answers.get(question, (0, False))
        if not answer and asked < len(self.messages):
            answer = any(map(holds, self.messages[asked:]))
            self._answers[question] = len(self.messages), answer
        return answer


@lru_cache(maxsize=1024)
def has_phrase(pattern: str, said: str) -> bool:
    """Whether `pattern` is in the user's words `said`. Cached, since each call asks again."""
    return bool(re.search(pattern, said))


def _stands_alone(part: str, text: str, joiners: str) -> bool:
    at = text.find(part)
    while at >= 0:
        before = text[max(0, at - 2) : at].rjust(2)
        after = text[at + len(part) : at + len(part) + 2].ljust(2)
        if not (_continues(before[::-1]) or _continues(after, joiners)):
            return True
        at = text.find(part, at + len(part))
    return False


def _continues(edge: str, joiners: str = "") -> bool:
    letter = edge[1] if edge[0] in f".-_+@{joiners}" else edge[0]
    return letter.isalnum() and letter < "\u0e00"  # later scripts write no space between words
