"""What a text is about, as a set of word stems."""

from functools import lru_cache

from upriver._lexicon import WordLists
from upriver._text.words import words

_STOP_WORDS = WordLists("stop_words")
_LONGEST_WORD = 40


def topics(text: str) -> set[str]:
    """The stems of the words of `text`, without stop words. Related texts share some."""
    found = words(text)
    stems = {_stem(word[:_LONGEST_WORD]) for word in set(found) - _STOP_WORDS.common if word[2:]}
    if not text.isascii():  # in scripts without spaces, each pair of characters counts as a word
        pairs = map(str.__add__, found, found[1:])
        stems.update(pair for pair in pairs if pair > "\u0e00" and len(pair) == 2)
    return stems


def generic() -> set[str]:
    """The topics that any request may have, and that so tie it to no other text."""
    return topics(" ".join(_STOP_WORDS.generic))


@lru_cache(maxsize=1 << 16)
def _stem(word: str) -> str:
    """By Snowball's English stemmer. One is made for each new word, as threads cannot share it."""
    from Stemmer import Stemmer

    stem: str = Stemmer("english", 0).stemWord(word)
    return stem
