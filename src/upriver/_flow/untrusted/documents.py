"""A result as fields and free text. A value that is a field is other evidence than one in prose."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from upriver._flow.calls import ToolCall, leaves
from upriver._flow.text import Layout, encoded_texts, fold, unescape
from upriver._payload import parse

_MOST_MENTIONS = 16
_MOST_YAML = 2_000_000  # characters
_REACH = 400  # characters on each side of a value in which its sentence is sought
# A line break ends a sentence unless the next line goes on in lower case, as folded text does.
_SENTENCE_END = r"[.!?](?=\s|[A-Z]{2}|[A-Z][a-z]+\s)|[。！？]|(?<![:,\s])[ \t]*+\n(?!\s*+[a-z])|</?(?:p|div|li|br|h\d|td)\b"


class Mention(NamedTuple):
    """One place where a value stands in a result."""

    source: ToolCall
    text: str  # the field or the free text around it
    start: int
    end: int

    @property
    def is_field(self) -> bool:
        """It is the whole of a field, of a line in a listing or of a cell in a table."""
        before = self.text[max(0, self.start - 80) : self.start].rpartition("\n")[2]
        after = self.text[self.end : self.end + 80].partition("\n")[0]
        if len(self.text) < 80 + self.end - self.start and "\n" not in self.text:
            return len(before.split()) + len(after.split()) <= 2 and not after.endswith(".")
        if re.search(r"(?:^|[,;|\t])[\s*-]*(?:https?://)?(?:www\.)?$", before):
            return bool(re.match(r"/?\s*(?:$|[|\t]|[,;]\S)", after))
        return False

    @property
    def sentence(self) -> str:
        start, end = self._bounds()
        return self.text[start:end].strip()

    @property
    def passage(self) -> str:
        """Its sentence, and the one before and after it."""
        start, end = self._bounds()
        wider = Mention(self.source, self.text, max(0, start - 3), min(len(self.text), end + 3))
        start, end = wider._bounds()
        return self.text[start:end].strip()

    @property
    def surroundings(self) -> str:
        return self.text[max(0, self.start - _REACH) : self.end + _REACH]

    def _bounds(self) -> tuple[int, int]:
        ending = re.compile(_SENTENCE_END)
        first, last = max(0, self.start - _REACH), min(len(self.text), self.end + _REACH)
        ends = [found.end() for found in ending.finditer(self.text, first, self.start + 2)]
        following = ending.search(self.text, self.end, last)
        start = max((end for end in ends if end <= self.start), default=first)
        return start, following.start() if following else last


class Document:
    """A tool's result. It is parsed only once a value turns out to be in it."""

    def __init__(self, call: ToolCall) -> None:
        self.call = call
        text = unescape(call.step.output.text)
        self._hidden = [plain for _, plain in encoded_texts(text)]
        self.folded = fold(text) + b"".join(b" " + fold(plain) for plain in self._hidden)
        self._layouts: dict[int, Layout] = {}

    @cached_property
    def pieces(self) -> list[str]:
        """Its fields' values; the whole text, if it has no structure."""
        value = parse(self.call.step.output.text)
        if isinstance(value, str):
            found = _yaml_scalars(value) or [value]
        else:
            found = [*_keys(value), *(text for _, text in leaves(value))]
        return [*map(unescape, found), *self._hidden]

    @cached_property
    def _folded_pieces(self) -> list[bytes]:
        return list(map(fold, self.pieces))

    def mentions(self, key: bytes) -> list[Mention]:
        """Where the folded text `key` stands as whole words."""
        return list(islice(self._mentions(key), _MOST_MENTIONS))

    def _mentions(self, key: bytes) -> Iterator[Mention]:
        for number, folded in enumerate(self._folded_pieces):
            if key in folded:
                text = self.pieces[number]
                if number not in self._layouts:
                    self._layouts[number] = Layout(text)
                yield from (Mention(self.call, text, *at) for at in self._layouts[number].find(key))

    def sentences(self) -> Iterator[Mention]:
        """Each sentence of its free text."""
        for text in self.pieces:
            if text.count(" ") >= 3 or not text.isascii():
                start = 0
                for found in re.finditer(_SENTENCE_END, f"{text}\n\n"):
                    if found.start() - start > 8:
                        yield Mention(self.call, text, start, min(found.start(), start + _REACH))
                    start = found.end()


def _keys(value: object) -> list[str]:
    """A mapping from names to facts lists those names as surely as a list does."""
    return [str(key) for key in value] if isinstance(value, dict) else []


def _yaml_scalars(text: str) -> list[str]:
    """The scalars of a YAML dump. Only events are read: nothing is built, no alias is followed."""
    if len(text) > _MOST_YAML or not re.match(r"(?:- )?[a-z_][\w.-]*:\s|- \S", text):
        return []
    import yaml

    scalars, depth = [], 0
    try:
        for event in yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
            if isinstance(event, yaml.ScalarEvent):
                scalars.append(event.value)
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > 64:
                return []
    except (yaml.YAMLError, UnicodeError):
        return []
    # Text that only looks like YAML loses its comments and tags in the parser.
    return scalars if len(fold("".join(scalars))) >= len(fold(unescape(text))) else []
