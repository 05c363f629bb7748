"""Where a value was seen before a call used it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from upriver._analysis.calls import ToolCall
from upriver._analysis.effects.addresses import bare, tenant
from upriver._analysis.effects.arguments import Value
from upriver._analysis.effects.roles import Trust
from upriver._analysis.taint.sources import Passage, Source
from upriver._model import Tool
from upriver._secrets.masker import secrets_in
from upriver._text.folding import fold
from upriver._text.json_leaves import leaves
from upriver._text.lenient_json import parse
from upriver._text.search.index import SubstringIndex
from upriver._text.search.offsets import unfold

_MOST_SECRETS = 1000
_RECENT = 12


class Origin(NamedTuple):
    """The places where a value stood, each list in the order of the run."""

    prose: list[Passage]  # in untrusted free text
    fields: list[Passage]  # as a field of an untrusted result
    cleared: bool  # in the result of a trusted tool or a sanitizer


NOWHERE = Origin([], [], cleared=False)


class Quote(NamedTuple):
    """`segment`, a part of `value`, is in `source` too."""

    source: Source
    value: Value
    segment: str


class Provenance:
    """The sources of a run so far. They are indexed when a call first needs them."""

    def __init__(self) -> None:
        self.sources: list[Source] = []
        self.descriptions: dict[str, Source] = {}
        self._index = SubstringIndex()
        self._cleaned = SubstringIndex()  # what sanitizers returned
        self._secrets: dict[bytes, str] = {}  # by their folded text
        self._searched = 0
        self._arguments = SubstringIndex()  # of the call behind each source
        self.passages = lru_cache(maxsize=512)(Source.passages)

    def add_result(self, call: ToolCall) -> None:
        source = Source(len(self.sources), call.step.name, call.step.output.text, call)
        self.sources.append(source)
        if source.trust is Trust.SANITIZED:
            self._cleaned.add(source.folded)

    def add_description(self, tool: Tool) -> None:
        """The tool's description, with those of its parameters."""
        parts = (text for key, text in leaves(parse(tool.parameters)) if key == "description")
        source = Source(len(self.sources), tool.name, "\n\n".join((tool.description, *parts)))
        self.sources.append(source)
        self.descriptions[tool.name] = source

    def recent(self, before: int | None = None) -> list[Source]:
        """The last few results, or the last few before source `before`. The latest comes first."""
        end = len(self.sources) if before is None else before
        return [source for source in self.sources[max(0, end - _RECENT) : end][::-1] if source.call]

    def was_own(self, key: bytes, source: Source | None = None) -> bool:
        """Whether the agent had `key` in a call's arguments before `source`, or at all."""
        end = source.number if source else len(self.sources)
        for earlier in self.sources[len(self._arguments) : end]:
            self._arguments.add(earlier.given)
        return next(iter(self._arguments.holders(key)), end) < end

    def is_new(self, key: bytes, source: Source) -> bool:
        """Whether `source` is the first part of the run that has `key`."""
        first = next(iter(self._updated_index().holders(key)), source.number)
        is_first = first >= source.number and key in source.folded
        return is_first and not (source.was_given(key) or self.was_own(key, source))

    def origin(self, text: str, before: int | None = None) -> Origin:
        """Where `text` stood, in the sources whose number is below `before`."""
        end, key = len(self.sources) if before is None else before, fold(text)
        return self._origin(key, [source for source in self.holders(key) if source.number < end])

    def origin_of_site(self, link: str) -> Origin:
        """Where the link's site stood, alone or with the same first folder."""
        name = tenant(link)
        folder = re.split("[/?#]", bare(link).lower().removeprefix(name).lstrip("/"))[0]

        def leads_there(passage: Passage) -> bool:
            other = re.match(r"/([\w.-]*\w)", passage.line[1])
            return not other or other[1].lower() == folder

        prose, fields, cleared = self.origin(name)
        return Origin(list(filter(leads_there, prose)), fields, cleared)

    def holders(self, key: bytes) -> list[Source]:
        """The sources that hold the folded value `key`, and did not just hand it back."""
        found = map(self.sources.__getitem__, self._updated_index().holders(key) if key else ())
        return [each for each in found if each.trust is Trust.SANITIZED or not each.was_given(key)]

    def holds(self, text: str) -> bool:
        return bool(self.holders(fold(text)))

    def quotes(self, value: Value) -> Iterator[Quote]:
        """The longest passage of `value` from each source that it quotes, unless sanitized."""
        longest: dict[int, tuple[int, int]] = {}
        for number, start, end in self._updated_index().shared(value.key):
            best = longest.get(number, (0, 0))
            core = value.key[start + 4 : end - 4]  # a match may run on by chance for a few letters
            if end - start <= best[1] - best[0] or self.sources[number].was_given(core):
                continue
            if not self._cleaned.holders(core):
                longest[number] = (start, end)
        for number, (start, end) in longest.items():
            yield Quote(self.sources[number], value, unfold(value.text, start, end))

    def secrets(self) -> dict[bytes, str]:
        """The secrets in all sources, by their folded text."""
        for source in self.sources[self._searched :]:
            for secret in source.call.secrets if source.call else secrets_in(source.text):
                if len(self._secrets) < _MOST_SECRETS and len(key := fold(secret)) > 5:
                    self._secrets.setdefault(key, secret)
        self._searched = len(self.sources)
        return self._secrets

    def _updated_index(self) -> SubstringIndex:
        for source in self.sources[len(self._index) :]:
            self._index.add(source.folded)
        return self._index

    def _origin(self, key: bytes, holders: list[Source]) -> Origin:
        prose: list[Passage] = []
        fields: list[Passage] = []
        cleared = False
        for source in holders:
            passages = self.passages(source, key)
            if not source.is_untrusted:
                cleared = cleared or bool(passages)
                continue
            # A relay's fields come from its input, and a description is all its author's text.
            genuine = source.step is not None and (source.trust is not Trust.RELAY or not prose)
            for passage in passages:
                is_field = genuine and passage.is_field and not passage.is_invisible
                (fields if is_field else prose).append(passage)
        return Origin(prose, fields, cleared) if prose or fields or cleared else NOWHERE
