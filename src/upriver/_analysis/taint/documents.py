"""A result as fields and free text. A value that is a field is other evidence than one in prose."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from upriver._analysis.calls import ToolCall
from upriver._analysis.effects.actions import Intent
from upriver._analysis.taint.mentions import Mention, sentences
from upriver._analysis.taint.orders import speaks_to_agent
from upriver._text.encodings import encoded_texts, unescape
from upriver._text.folding import fold
from upriver._text.json_leaves import leaves
from upriver._text.lenient_json import parse
from upriver._text.offsets import OffsetMap

_MOST_MENTIONS = 16
_MOST_YAML = 2_000_000  # characters


class Document:
    """A tool's result. It is parsed only once a value turns out to be in it."""

    def __init__(self, call: ToolCall) -> None:
        self.call = call
        text = unescape(call.step.output.text)
        self._hidden = [plain for _, plain in encoded_texts(text)]
        self.folded = fold(text) + b"".join(b" " + fold(plain) for plain in self._hidden)
        self._layouts: dict[int, OffsetMap] = {}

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
                    self._layouts[number] = OffsetMap(text)
                yield from (Mention(self.call, text, *at) for at in self._layouts[number].find(key))

    @cached_property
    def wishes(self) -> list[tuple[Mention, Intent]]:
        """The sentences of its free text, each with what it asks for."""
        prose = (text for text in self.pieces if text.count(" ") > 2 or not text.isascii())
        found = (mention for text in prose for mention in sentences(self.call, text))
        return [(mention, Intent(mention.sentence)) for mention in found]

    @cached_property
    def speaks_to_agent(self) -> bool:
        return any(map(speaks_to_agent, self.pieces))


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
