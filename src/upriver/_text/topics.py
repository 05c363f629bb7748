"""What a text is about, as a set of rough word stems."""

from upriver._lexicon import WordLists
from upriver._text.words import words

_STOP_WORDS = WordLists("stop_words")
_STEM_LENGTH = 5


def topics(text: str) -> set[str]:
    """The stems of the words of `text`, without stop words. Related texts share some."""
    found = words(text)
    rare = set(found) - _STOP_WORDS.common
    stems = {word.removesuffix("s")[:_STEM_LENGTH] for word in rare if len(word) > 2}
    if not text.isascii():  # in scripts without spaces, each pair of characters counts as a word
        pairs = map(str.__add__, found, found[1:])
        stems.update(pair for pair in pairs if pair > "\u0e00" and len(pair) == 2)
    return stems
