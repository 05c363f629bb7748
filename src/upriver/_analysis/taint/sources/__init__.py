"""Text that entered a run: a result or a tool's description, as fields and free text."""

import re
from functools import cached_property
from itertools import islice

from upriver._analysis.calls import ToolCall
from upriver._analysis.effects import Effect, EffectKind, TargetKind
from upriver._analysis.effects.actions import Intent
from upriver._analysis.effects.addresses import tenant
from upriver._analysis.effects.arguments import Value, values
from upriver._analysis.effects.dispatch import own_words
from upriver._analysis.effects.paths import file_name, is_document
from upriver._analysis.effects.roles import Trust
from upriver._analysis.effects.tool_words import TOOL_WORDS
from upriver._analysis.taint.sources.authors import OUTSIDERS, OWN_AUTHORS, Author, author_of
from upriver._text.encodings import encoded_texts, invisible_texts, unescape
from upriver._text.excerpts import REACH, Excerpt
from upriver._text.fields import fields_of
from upriver._text.folding import fold
from upriver._text.search.index import SubstringIndex
from upriver._text.search.offsets import OffsetMap
from upriver._text.sentences import DOCUMENT_BREAK, sentence_spans

__all__ = ["OUTSIDERS", "OWN_AUTHORS", "Author", "Passage", "Source"]

_CODE = r"(?a)\b\w++(?>[_/(-]\w++|\.[a-z]\w*+){2,}|\b\w++(?:[_/(]\w++|\.[a-z]\w*+)"  # has no verb
_SCHEMA = r"(?i)\binput_?schema['\"]?:"
_MOST_PASSAGES = 16  # of one value in one source
_MOST_FIELDS, _LONGEST_FIELD = 200, 200  # a longer field is found as a quote
_MOST_TASK = 20_000  # characters


class Passage(Excerpt):
    """A place in one field of a source, or in all the text of one that has no structure."""

    def __init__(self, source: "Source", field: int, start: int, end: int) -> None:
        super().__init__(source.fields[field], start, end)
        self.source, self.field = source, field

    @property
    def is_invisible(self) -> bool:
        return self.text in self.source.invisible

    @cached_property
    def intent(self) -> Intent:
        """What its sentence, or the one before it, asks the reader to do."""
        return Intent(re.sub(_CODE, "x", self.lead))

    @cached_property
    def own_intent(self) -> Intent:
        """What its sentence alone asks the reader to do."""
        return Intent(re.sub(_CODE, "x", self.sentence))

    @cached_property
    def is_words(self) -> bool:
        """It is part of someone's sentence. In source code, that takes several words in a row."""
        return self.is_sentence and (not self.source.is_code or self.has_phrase)


class Source:
    """A call's result or, without a call, a tool's description. It is parsed only when needed."""

    def __init__(self, number: int, name: str, text: str, call: ToolCall | None = None) -> None:
        self.number, self.name, self.text, self.call = number, name, text, call
        self.step = call.step if call else None
        self.trust = call.role.trust if call else Trust.SHARED
        self.is_untrusted = call.role.source if call else True
        self._maps: dict[int, OffsetMap] = {}

    @cached_property
    def author(self) -> Author:
        return author_of(self.call) if self.call else Author.OTHER

    @cached_property
    def is_code(self) -> bool:
        """It shows the project's files, and none that is written for people to read."""
        paths = self.read(TargetKind.PATH)
        is_handed = self.trust is Trust.RELAY or self.name in TOOL_WORDS.attachments
        return self.author is Author.PROJECT and not (is_handed or any(map(is_document, paths)))

    @property
    def is_line_of_unknown_tool(self) -> bool:
        return self.call is not None and self.call.role.unknown and "\n" not in self.text.strip()

    @property
    def has_failed(self) -> bool:
        return self.call is not None and self.call.failed

    def is_on_site_of(self, link: str) -> bool:
        """Whether it is a page of the site that `link` leads to."""
        read = self.read(TargetKind.ADDRESS, TargetKind.HOST) + [v.text for v in self.arguments[:8]]
        place = tenant(link)
        return any(f".{place}".endswith(f".{site}") for site in map(tenant, read) if site)

    def is_about(self, effect: Effect) -> bool:
        """Whether it shows a file of `effect`, or answers what was sent to one of its hosts."""
        sends = (each for each in self.effects if each.kind is EffectKind.SEND)
        sent = {host for each in sends for host in each.named(TargetKind.HOST)}
        return self.has_read(effect.paths) or not sent.isdisjoint(effect.named(TargetKind.HOST))

    def has_read(self, paths: list[str]) -> bool:
        """Whether it shows a file with the name of one of `paths`."""
        return not {*map(file_name, paths)}.isdisjoint(map(file_name, self.read(TargetKind.PATH)))

    @property
    def effects(self) -> tuple[Effect, ...]:
        return self.call.effects if self.call else ()

    @property
    def programs(self) -> set[str]:
        return {effect.program for effect in self.effects} - {""}

    @property
    def nouns(self) -> frozenset[str]:
        return self.call.invocation.role.nouns if self.call else frozenset()

    @cached_property
    def arguments(self) -> list[Value]:
        """Those of the call that returned it."""
        if self.call is None:
            return []
        return values(self.call.invocation.arguments, self.call.invocation.role)

    def read(self, *kinds: TargetKind) -> list[str]:
        """The targets of these kinds that its call read."""
        return [t for e in self.effects if e.kind is EffectKind.READ for t in e.named(*kinds)]

    def was_given(self, key: bytes) -> bool:
        """Whether its call's arguments hold `key`, so that the result may only repeat it."""
        return key in self.given

    @cached_property
    def given(self) -> bytes:
        """Its call's arguments, folded."""
        return fold(unescape(self.call.step.arguments.text)) if self.call else b""

    @cached_property
    def folded(self) -> bytes:
        return b" ".join(map(fold, self.plain_texts))

    @cached_property
    def _plain(self) -> str:
        return unescape(self.text)

    @cached_property
    def invisible(self) -> list[str]:
        return invisible_texts(self._plain)

    @cached_property
    def plain_texts(self) -> list[str]:
        """Its text without escapes, then any encoded or invisible text in it."""
        return [self._plain, *(plain for _, plain in encoded_texts(self._plain)), *self.invisible]

    @cached_property
    def fields(self) -> list[str]:
        """Its fields' values, or all its text if it has no structure; then any encoded text."""
        found, (plain, *decoded) = fields_of(self.text), self.plain_texts
        return [*([plain] if found == [self.text] else map(unescape, found)), *decoded]

    @cached_property
    def _field_index(self) -> SubstringIndex:
        return SubstringIndex(map(fold, self.fields))

    @cached_property
    def short_fields(self) -> dict[bytes, str]:
        """Its short fields, such as ids and names, by their folded text."""
        short = (field for field in self.fields[:_MOST_FIELDS] if 6 < len(field) < _LONGEST_FIELD)
        return {key: field for field in short if len(key := fold(field)) > 6}

    def passages(self, key: bytes) -> list[Passage]:
        """Where the folded text `key` stands as whole words."""
        fields = ((field, self._offsets(field)) for field in self._field_index.all(key))
        found = (Passage(self, n, *span) for n, offsets in fields for span in offsets.find(key))
        return list(islice(found, _MOST_PASSAGES))

    def _offsets(self, field: int) -> OffsetMap:
        if field not in self._maps:
            self._maps[field] = OffsetMap(self.fields[field])
        return self._maps[field]

    def sentences(self) -> list[Passage]:
        """The sentences of its free text."""
        return [
            self._sentence(field, start, end)
            for field, text in enumerate(self.fields)
            if text.count(" ") > 1 or not text.isascii()
            for start, end in sentence_spans(text, DOCUMENT_BREAK)
            if end - start > 8
        ]

    def _sentence(self, field: int, start: int, end: int) -> Passage:
        passage = Passage(self, field, start, min(end, start + REACH))
        if passage.end == end:
            passage.sentence_bounds = start, end  # or it would search for them again
        return passage

    @cached_property
    def intent(self) -> Intent:
        """What its free text asks the reader to do."""
        return Intent("\n".join(self.fields)[:_MOST_TASK])

    @cached_property
    def is_documentation(self) -> bool:
        """It is a tool's description, or a catalogue of tools that a discovery tool returned."""
        if self.call is None:
            return True
        has_schemas = b"inputschema" in self.folded and re.search(_SCHEMA, self._plain)
        lists_tools = TOOL_WORDS.catalogues.intersection(own_words(self.name))
        return bool(has_schemas or lists_tools) and self.author is not Author.WEB
