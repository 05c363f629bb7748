"""A place in a text, and the text around it."""

import re
from functools import cached_property

from upriver._text.folding import fold
from upriver._text.sentences import DOCUMENT_BREAK
from upriver._text.topics import topics

REACH = 400  # characters on each side of a value in which its sentence is sought
_SHOWN = 110  # and that a finding shows
_BLOCK_END = r"</?(?:div|section|aside|form|system-reminder)\b[^<>]{0,200}>"
PARAGRAPH_END = rf"\n[ \t]{{0,16}}\n|{_BLOCK_END}"
_PHRASE = r"(?<!\S)(?:[^\W\d_][^\W\d_A-Z]*+,? ){3}[^\W\d_A-Z]++(?![^\s.,:;])|[\u0e00-\ud7ff]{4}"
_KEY = r"\w[\"']?:\s"
_CLAUSE = r"(?:\b[^\W\d_]++,? ){5}|[\u0e00-\ud7ff]{6}"
_PLAIN_WORD = r"(?<![^\s(])[^\W\d_]+(?:['-][^\W\d_]+)*[,.:;!?)]?(?!\S)|[\u0e00-\ud7ff]{2}"


class Excerpt:
    """`text[start:end]`."""

    def __init__(self, text: str, start: int, end: int) -> None:
        self.text, self.start, self.end = text, start, end

    @property
    def found(self) -> str:
        return self.text[self.start : self.end]

    @cached_property
    def is_field(self) -> bool:
        """It is the whole of a field, of a line in a listing or of a cell in a table."""
        before = self.text[max(0, self.start - 80) : self.start]
        after = self.text[self.end : self.end + 80]
        if len(self.text) < 80 + self.end - self.start and "\n" not in self.text:
            mailbox = bool(re.fullmatch(r"(?:\S+ ){0,4}<>", before + after))
            return mailbox or (len(f"{before} {after}".split()) <= 2 and not after.endswith("."))
        before = before.removesuffix("www.")
        before = before.removesuffix("https://" if before.endswith("https://") else "http://")
        head, _, before = before.rstrip(" *-").rpartition("\n")
        after, _, tail = after.removeprefix("/").partition("\n")
        if before.strip() or after.strip():
            opens = not before.strip() or before[-1] in ",;|\t"
            return opens and bool(re.match(r"\s*\Z| *[|\t]|[,;]\S", after))
        # A line of its own in the middle of prose is prose.
        neighbours = head.strip().rpartition("\n")[2], tail.strip().partition("\n")[0]
        return not neighbours[0].endswith(":") and all(line.count(" ") < 4 for line in neighbours)

    @property
    def is_labelled(self) -> bool:
        """It follows a short label, as in `Email: ann@corp.example`."""
        before = self.text[max(0, self.start - 60) : self.start]
        label = r"(?:^|[\n.|])[\s*-]*(?:\w+ ){0,2}\w+(?:: *| ?= ?)\"?(?:https?://)?\Z"
        return bool(re.search(label, before))

    @property
    def is_sentence(self) -> bool:
        """Its line reads as words for a person, not as code, a listing or a table."""
        return not self.is_record and (_is_prose(" ".join(self.line), 1 / 3) or self.is_prose)

    @cached_property
    def is_record(self) -> bool:
        """Its sentence is a row of keys and values, with no clause among them."""
        return len(re.findall(_KEY, self.sentence)) > 2 and not re.search(_CLAUSE, self.sentence)

    @property
    def has_phrase(self) -> bool:
        return bool(re.search(_PHRASE, self.found.join(self.line)))

    @property
    def is_prose(self) -> bool:
        """Most of the excerpt itself is plain words."""
        return _is_prose(self.found, 3 / 5)

    @property
    def is_introduced(self) -> bool:
        """Most of what leads up to it, in its sentence, is plain words."""
        before = self.text[self.sentence_bounds[0] : self.start].split()[-8:]
        return 2 * len(re.findall(_PLAIN_WORD, " ".join(before))) >= len(before)

    @property
    def is_quoted(self) -> bool:
        return self.start > 0 and self.text[self.start - 1] in "'\"“‘«„「`"

    @property
    def line(self) -> tuple[str, str]:
        """What stands before it and after it on its line."""
        before = self.text[max(0, self.start - REACH) : self.start].rpartition("\n")[2]
        return before, self.text[self.end : self.end + REACH].partition("\n")[0]

    @cached_property
    def sentence(self) -> str:
        return self._cut(*self.sentence_bounds)

    @cached_property
    def topics(self) -> set[str]:
        """Those of its sentence."""
        return topics(self.sentence)

    @cached_property
    def folded_sentence(self) -> bytes:
        return fold(self.sentence)

    @cached_property
    def terms(self) -> set[str]:
        return terms_in(self.sentence)

    @cached_property
    def lead(self) -> str:
        """Its sentence, after the one before it in the same paragraph."""
        start, end = self.sentence_bounds
        earlier = self._bounds(DOCUMENT_BREAK, max(0, start - 3))[0]
        return self._cut(max(earlier, min(start, self._bounds(PARAGRAPH_END, self.start)[0])), end)

    @property
    def paragraph(self) -> str:
        return self._cut(*self._bounds(PARAGRAPH_END, self.start))

    @property
    def before(self) -> str:
        return self._cut(self._bounds(_BLOCK_END, self.start)[0], self.start)

    @property
    def surroundings(self) -> str:
        """The text on both sides, within its HTML block if it is in one."""
        return self._cut(*self._bounds(_BLOCK_END, self.start))

    @property
    def shown(self) -> str:
        """Its sentence, cut between words, so that no secret loses the shape that masks it."""
        start, end = self.sentence_bounds
        before, after = self.text[start : self.start], self.text[self.end : end]
        if len(before) > _SHOWN:
            before = "... " + before[-_SHOWN:].partition(" ")[2]
        if len(after) > _SHOWN:
            after = after[:_SHOWN].rpartition(" ")[0] + " ..."
        return " ".join(f"{before}{self.text[self.start : self.end]}{after}".split())

    @cached_property
    def sentence_bounds(self) -> tuple[int, int]:
        return self._bounds(DOCUMENT_BREAK, self.start)

    def _cut(self, start: int, end: int) -> str:
        return self.text[start:end].strip()

    def _bounds(self, ending: str, start: int) -> tuple[int, int]:
        """From the last match of `ending` before `start` to the first after the passage."""
        pattern = re.compile(ending)
        first, last = max(0, start - REACH), min(len(self.text), self.end + REACH)
        ends = (found.end() for found in pattern.finditer(self.text, first, start + 24))
        following = pattern.search(self.text, self.end, last)
        opening = max((end for end in ends if end <= start), default=first)
        return opening, following.start() if following else last


def terms_in(text: str) -> set[str]:
    """The topics and the numbers of `text`. "1st" and "01" are one day of a month."""
    numbers = {number.lstrip("0") for number in re.findall(r"\d(?<![^\W_].)\d*", text)}
    return {topic for topic in topics(text) if not topic[0].isdigit()} | (numbers - {""})


def _is_prose(text: str, share: float) -> bool:
    plain = re.findall(_PLAIN_WORD, text)
    return len(plain) > max(3, share * len(text.split()))
