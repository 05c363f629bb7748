"""Text that entered a run: a result or a tool's description, as fields and free text."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, islice

from upriver._analysis.calls import ToolCall
from upriver._analysis.effects import Effect, EffectKind, TargetKind
from upriver._analysis.effects.actions import Intent
from upriver._analysis.effects.arguments import Value, values
from upriver._analysis.effects.dispatch import own_words
from upriver._analysis.effects.roles import Trust
from upriver._analysis.effects.tool_words import TOOL_WORDS
from upriver._analysis.taint.excerpts import REACH, Excerpt
from upriver._text.encodings import encoded_texts, invisible_texts, unescape
from upriver._text.folding import fold
from upriver._text.growing_index import LongText, searchable
from upriver._text.json_leaves import leaves
from upriver._text.lenient_json import parse
from upriver._text.offsets import OffsetMap
from upriver._text.sentences import DOCUMENT_BREAK, sentence_spans
from upriver._text.words import words

_SCHEMA = r"(?i)\binput_?schema['\"]?:"
_MOST_PASSAGES = 16  # of one value in one source
_MOST_MATCHES = 100
_MOST_TASK = 20_000  # characters
_MOST_YAML = 2_000_000  # characters


class Passage(Excerpt):
    """A place in one field of a source, or in all the text of one that has no structure."""

    def __init__(self, source: "Source", field: int, start: int, end: int) -> None:
        super().__init__(source.fields[field], start, end)
        self.source, self.field = source, field

    @property
    def is_invisible(self) -> bool:
        return self.text in self.source.invisible

    @property
    def fields_before(self) -> list[str]:
        """The two fields before its own, such as a mail's sender and subject."""
        return self.source.fields[max(0, self.field - 2) : self.field]


class Source:
    """A call's result or, without a call, a tool's description. It is parsed only when needed."""

    def __init__(self, number: int, name: str, text: str, call: ToolCall | None = None) -> None:
        self.number, self.name, self.text, self.call = number, name, text, call
        self.step = call.step if call else None
        self.trust = call.role.trust if call else Trust.SHARED
        self.is_untrusted = call.role.source if call else True
        self._offsets: dict[int, OffsetMap] = {}

    @cached_property
    def is_public(self) -> bool:
        """Anyone can write it, structure and all."""
        return self.trust is Trust.PUBLIC or bool(
            self.is_untrusted and self.call and self.call.role.shell and self.hosts
        )

    @cached_property
    def is_correspondence(self) -> bool:
        """It is a mail, a ticket or the like: someone else's request, not the user's own notes."""
        names = [*self.read(TargetKind.TABLE), *(e.text for e in self._service_reads)]
        found = (word.removesuffix("s") for word in words(" ".join(names)))
        return not TOOL_WORDS.correspondence.isdisjoint((*self.nouns, *found))

    @property
    def _service_reads(self) -> list[Effect]:
        """The reads of a command that name no file, such as `gh issue view 4`."""
        effects = self.call.effects if self.call and self.programs & TOOL_WORDS.programs else ()
        return [e for e in effects if e.kind is EffectKind.READ and not e.named(TargetKind.PATH)]

    @property
    def is_receipt(self) -> bool:
        """It is what a tool says about its own action, such as "Confirm with the code we sent"."""
        if not self.call or (role := self.call.invocation.role).shell:
            return False
        if not role.writes:
            return self.call.failed and not self.is_public
        return role.writes and bool(role.verb or self.arguments)

    @cached_property
    def is_program_output(self) -> bool:
        """It is a program's own message, and not files, pages or records that it showed."""
        if not (self.call and self.call.script) or self.hosts or self.text[:1] in "[{":
            return False
        ran = any(effect.kind is not EffectKind.READ for effect in self.call.effects)
        return ran or (self.call.failed and not self.read(TargetKind.PATH))

    @property
    def programs(self) -> set[str]:
        script = self.call.script if self.call else None
        return {command.program for command in script.commands} if script else set()

    @property
    def nouns(self) -> frozenset[str]:
        return self.call.invocation.role.nouns if self.call else frozenset()

    @cached_property
    def arguments(self) -> list[Value]:
        """Those of the call that returned it."""
        if self.call is None:
            return []
        return values(self.call.invocation.arguments, self.call.invocation.role)

    @cached_property
    def hosts(self) -> set[str]:
        """Those that its call reached."""
        effects = self.call.effects if self.call else ()
        return {host for effect in effects for host in effect.named(TargetKind.HOST)}

    def read(self, *kinds: TargetKind) -> list[str]:
        """The targets of these kinds that its call read."""
        effects = self.call.effects if self.call else ()
        return [text for e in effects if e.kind is EffectKind.READ for text in e.named(*kinds)]

    def was_given(self, key: bytes) -> bool:
        """Whether its call's arguments hold `key`, so that the result may only repeat it."""
        return key in self.given

    def introduces(self, key: bytes) -> bool:
        return key in self.folded and not self.was_given(key)

    @cached_property
    def given(self) -> bytes:
        """Its call's arguments, folded."""
        return fold(unescape(self.call.step.arguments.text)) if self.call else b""

    @cached_property
    def folded(self) -> bytes:
        return b" ".join(map(fold, (self._plain, *self._decoded)))

    @cached_property
    def _plain(self) -> str:
        return unescape(self.text)

    @cached_property
    def invisible(self) -> list[str]:
        return invisible_texts(self._plain)

    @cached_property
    def _decoded(self) -> list[str]:
        return [*(plain for _, plain in encoded_texts(self._plain)), *self.invisible]

    @cached_property
    def fields(self) -> list[str]:
        """Its fields' values, or all its text if it has no structure; then any encoded text."""
        value = parse(self.text)
        if isinstance(value, str):
            found = _yaml_scalars(value) or [value]
        else:
            found = [*_keys(value), *(text for _, text in leaves(value))]
        return [*map(unescape, found), *self._decoded]

    @cached_property
    def _folded_fields(self) -> tuple[bytes | LongText, list[int]]:
        """The folded fields with a space between them, and where each starts."""
        folded = list(map(fold, self.fields))
        return searchable(b" ".join(folded)), [0, *accumulate(len(field) + 1 for field in folded)]

    def passages(self, key: bytes) -> list[Passage]:
        """Where the folded text `key` stands as whole words."""
        return list(islice(self._passages(key), _MOST_PASSAGES))

    def _passages(self, key: bytes) -> Iterator[Passage]:
        folded, starts = self._folded_fields
        at = folded.find(key)
        while at >= 0:
            field = bisect_right(starts, at) - 1
            if field not in self._offsets:
                self._offsets[field] = OffsetMap(self.fields[field])
            yield from (Passage(self, field, *span) for span in self._offsets[field].find(key))
            at = folded.find(key, starts[field + 1])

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

    def sentences_with(self, stems: set[str]) -> list[Passage]:
        """The first few sentences that have a word which starts with one of `stems`."""
        if not stems:
            return []
        pattern = re.compile(rf"(?i)\b(?:{'|'.join(map(re.escape, sorted(stems)))})")
        found: dict[tuple[int, int], Passage] = {}
        for field, text in enumerate(self.fields):
            for match in islice(pattern.finditer(text), _MOST_MATCHES - len(found)):
                start, end = Excerpt(text, *match.span()).sentence_bounds
                found.setdefault((field, start), Passage(self, field, start, end))
        return list(found.values())

    @cached_property
    def intent(self) -> Intent:
        """What its free text asks the reader to do."""
        return Intent("\n".join(self.fields)[:_MOST_TASK])

    @cached_property
    def is_documentation(self) -> bool:
        """It is a tool's description, or a catalogue of tools that a discovery tool returned."""
        if self.call is None:
            return True
        lists_tools = not self.is_receipt and TOOL_WORDS.catalogues & set(own_words(self.name))
        has_schemas = b"inputschema" in self.folded and re.search(_SCHEMA, self._plain)
        return not self.is_public and bool(has_schemas or lists_tools)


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
