"""What a text is about, as a set of rough word stems."""

from upriver._text.words import words

_EVERYDAY = frozenset(
    """the and for with that this from your you are was were has have had not but can could will
    would should shall may might must please thanks thank hello dear regards best there here
    their them they its our out all any some each every other more most such than then also just
    only very into onto over about after before again once when where which while what who whom
    why how does did doing done been being get got give gave make made take took let know tell
    want need like help use using used find see look one two first last next new now his her him
    she these those following based sure yes off per via com www http https org net
    der die das und mit von den dem ein eine einen ist sie ich bitte nicht auf fur
    los las del una por para con que favor les des une est pour dans avec sur vous pas
    """.split()
)
_STEM = 5


def topics(text: str) -> set[str]:
    found = words(text)
    stems = {
        word.removesuffix("s")[:_STEM] for word in found if len(word) > 2 and word not in _EVERYDAY
    }
    if not text.isascii():  # in scripts without spaces, two characters make a word
        pairs = map(str.__add__, found, found[1:])
        stems.update(pair for pair in pairs if len(pair) == 2 and pair > "\u0e00")
    return stems
