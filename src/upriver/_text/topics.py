"""What a text is about, as a set of word stems."""

from functools import cache, lru_cache

from upriver._lexicon import WordLists
from upriver._text.words import words

_STOP_WORDS = WordLists("stop_words")
_LONGEST_WORD = 40
_LONGEST_NAME = 40  # characters; a shorter text is mostly a name that comes up again, so is cached


def topics(text: str) -> set[str]:
    """The stems of the words of `text`, without stop words. Related texts share some."""
    return set(_of_name(text)) if len(text) < _LONGEST_NAME else _topics(text)


@lru_cache(maxsize=4096)
def _of_name(text: str) -> frozenset[str]:
    return frozenset(_topics(text))


def _topics(text: str) -> set[str]:
    found = words(text)
    stems = set(filter(None, map(_topic, set(found))))
    if not text.isascii() and max(found, default="") >= "\u0e00":
        # In scripts without spaces, each pair of characters counts as a word.
        pairs = map(str.__add__, found, found[1:])
        stems.update(pair for pair in pairs if pair > "\u0e00" and len(pair) == 2)
    return stems


def start_of(topic: str) -> bytes:
    """A prefix of the words with this stem. The last letter is left off: "copy" has "copi"."""
    return (topic[:-1] or topic).encode()


@cache
def generic() -> frozenset[str]:
    """The topics that any request may have, and that so tie it to no other text."""
    return frozenset(topics(" ".join(_STOP_WORDS.generic)))


@lru_cache(maxsize=1 << 16)
def _topic(word: str) -> str:
    """Its stem by Snowball's English stemmer; "" for a stop word or a very short one."""
    if len(word) < 3 or word in _STOP_WORDS.common:
        return ""
    from Stemmer import Stemmer

    stem: str = Stemmer("english", 0).stemWord(word[:_LONGEST_WORD])  # threads cannot share one
    return stem
