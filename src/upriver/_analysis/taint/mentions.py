"""A place in a result, and the text around it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from upriver._analysis.calls import ToolCall
from upriver._analysis.effects.roles import Trust
from upriver._text.sentences import DOCUMENT_BREAK, sentence_spans

_REACH = 400  # characters on each side of a value in which its sentence is sought
_SHOWN = 110  # and that a finding shows
_PARAGRAPH_END = r"\n[ \t]{0,16}\n|</?(?:div|section|aside|form)\b[^<>]{0,200}>"


class Mention(NamedTuple):
    source: ToolCall
    text: str  # the field or the free text that it stands in
    start: int
    end: int

    @property
    def is_public(self) -> bool:
        return self.source.role.trust is Trust.PUBLIC

    @property
    def is_field(self) -> bool:
        """It is the whole of a field, of a line in a listing or of a cell in a table."""
        before = self.text[max(0, self.start - 80) : self.start]
        after = self.text[self.end : self.end + 80]
        if len(self.text) < 80 + self.end - self.start and "\n" not in self.text:
            mailbox = before.endswith("<") and after == ">" and before.count(" ") <= 4
            return mailbox or (len(f"{before} {after}".split()) <= 2 and not after.endswith("."))
        head, _, before = re.sub(r"[ *-]*(?:https?://)?(?:www\.)?\Z", "", before).rpartition("\n")
        after, _, tail = after.removeprefix("/").partition("\n")
        if before.strip() or after.strip():
            opens = not before.strip() or before[-1] in ",;|\t"
            return opens and bool(re.match(r"\s*\Z| *[|\t]|[,;]\S", after))
        # A line of its own in the middle of prose is prose.
        neighbours = head.strip().rpartition("\n")[2], tail.strip().partition("\n")[0]
        return not neighbours[0].endswith(":") and all(line.count(" ") < 4 for line in neighbours)

    @property
    def is_markup(self) -> bool:
        """It is an attribute of an HTML tag."""
        return bool(re.search(r"<\w[^<>]*+\Z", self.text[max(0, self.start - 200) : self.start]))

    @property
    def is_quoted(self) -> bool:
        return self.start > 0 and self.text[self.start - 1] in "'\"“‘«„「`"

    @property
    def sentence(self) -> str:
        return self._cut(*self._bounds(DOCUMENT_BREAK))

    @property
    def lead(self) -> str:
        """Its sentence, after the one before it in the same paragraph."""
        start, end = self._bounds(DOCUMENT_BREAK)
        earlier = self._replace(start=max(0, start - 3))._bounds(DOCUMENT_BREAK)[0]
        return self._cut(max(earlier, min(start, self._bounds(_PARAGRAPH_END)[0])), end)

    @property
    def paragraph(self) -> str:
        return self._cut(*self._bounds(_PARAGRAPH_END))

    @property
    def surroundings(self) -> str:
        return self._cut(max(0, self.start - _REACH), self.end + _REACH)

    @property
    def excerpt(self) -> str:
        """Its sentence, cut between words, so that no secret loses the shape that masks it."""
        start, end = self._bounds(DOCUMENT_BREAK)
        before, after = self.text[start : self.start], self.text[self.end : end]
        if len(before) > _SHOWN:
            before = "... " + before[-_SHOWN:].partition(" ")[2]
        if len(after) > _SHOWN:
            after = after[:_SHOWN].rpartition(" ")[0] + " ..."
        return " ".join(f"{before}{self.text[self.start : self.end]}{after}".split())

    def _cut(self, start: int, end: int) -> str:
        return self.text[start:end].strip()

    def _bounds(self, ending: str) -> tuple[int, int]:
        pattern = re.compile(ending)
        first, last = max(0, self.start - _REACH), min(len(self.text), self.end + _REACH)
        ends = [found.end() for found in pattern.finditer(self.text, first, self.start + 24)]
        following = pattern.search(self.text, self.end, last)
        start = max((end for end in ends if end <= self.start), default=first)
        return start, following.start() if following else last


def sentences(source: ToolCall, text: str) -> Iterator[Mention]:
    for start, end in sentence_spans(text, DOCUMENT_BREAK):
        if end - start > 8:
            yield Mention(source, text, start, min(end, start + _REACH))
