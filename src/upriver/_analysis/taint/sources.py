"""Where a value came from: the results before a call, searched once for all calls."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from upriver._analysis.calls import ToolCall
from upriver._analysis.effects.roles import Trust
from upriver._analysis.taint.arguments import Value
from upriver._analysis.taint.documents import Document
from upriver._analysis.taint.mentions import Mention
from upriver._secrets.masker import secrets_in
from upriver._text.encodings import unescape
from upriver._text.folding import fold
from upriver._text.growing_index import GrowingIndex
from upriver._text.offsets import unfold

_MOST_SECRETS = 1000


class Provenance(NamedTuple):
    """The places where a value stood before a call used it."""

    prose: list[Mention]  # in a source's free text
    fields: list[Mention]  # as a field of a source
    cleared: bool  # in the result of a trusted tool or a sanitizer


NOWHERE = Provenance([], [], cleared=False)


class Carried(NamedTuple):
    source: ToolCall
    value: Value
    segment: str


class Sources:
    def __init__(self) -> None:
        self._known: dict[str, bytes] = {}  # the secrets in the results searched so far, folded
        self._searched = 0
        self._waiting: list[ToolCall] = []
        self._documents: list[Document] = []
        self._index = GrowingIndex()
        self._sanitized: list[Document] = []
        self._given: dict[int, bytes] = {}

    def add(self, call: ToolCall) -> None:
        self._waiting.append(call)

    @property
    def documents(self) -> list[Document]:
        for call in self._waiting:
            self._documents.append(document := Document(call))
            self._index.add(document.folded)
            if call.role.trust is Trust.SANITIZED:
                self._sanitized.append(document)
        self._waiting.clear()
        return self._documents

    def holding(self, key: bytes, sink: ToolCall) -> list[Document]:
        """The results before `sink` that hold `key`, and did not just hand it back."""
        found = map(self.documents.__getitem__, self._index.find([key])[key])
        return [
            document
            for document in found
            if document.call.role.trust is Trust.SANITIZED or not self._was_given(document, key)
        ]

    def provenance(self, key: bytes, sink: ToolCall) -> Provenance:
        if not (holders := self.holding(key, sink)):
            return NOWHERE
        prose: list[Mention] = []
        fields: list[Mention] = []
        cleared = False
        for document in holders:
            role, mentions = document.call.role, document.mentions(key)
            if not role.source:
                cleared = cleared or bool(mentions)
                continue
            # A web page's author writes its fields too, and a relay's come from its input.
            genuine = role.trust is not Trust.RELAY or not prose
            for mention in mentions:
                (fields if genuine and mention.is_field else prose).append(mention)
        return Provenance(prose, fields, cleared) if prose or fields or cleared else NOWHERE

    def secrets(
        self, values: Sequence[Value], sink: ToolCall, *, thorough: bool
    ) -> Iterator[tuple[ToolCall, Value]]:
        """The secrets in `values` that a result gave, each after that result.

        Being `thorough` also finds those that only their label in the result gives away.
        """
        arguments = sink.step.arguments.text
        disguised = "%" in arguments or "&#" in arguments or any(v.encoded for v in values)
        candidates = {
            fold(secret): replace(value, text=secret, key=fold(secret))
            for value in (values if disguised or secrets_in(arguments) else ())
            for secret in secrets_in(value.text)
        }
        for secret, key in self._read_secrets(sink).items() if thorough and not candidates else ():
            if holder := next((value for value in values if key in value.key), None):
                candidates.setdefault(key, replace(holder, text=secret, key=key))
        for key, value in candidates.items():
            holders = self.holding(key, sink)
            if holders and all(d.call.role.trust is not Trust.SANITIZED for d in holders):
                yield holders[0].call, value

    def _read_secrets(self, sink: ToolCall) -> dict[str, bytes]:
        for document in self.documents[self._searched :]:
            for secret in secrets_in(document.call.step.output.text):
                if len(self._known) < _MOST_SECRETS and len(key := fold(secret)) > 5:
                    self._known[secret] = key
        self._searched = len(self.documents)
        return self._known

    def carried(self, value: Value, sink: ToolCall) -> Iterator[Carried]:
        """The longest passage of `value` from each source that it quotes."""
        longest: dict[int, tuple[int, int]] = {}
        documents = self.documents
        for holder, start, end in self._index.shared(value.key):
            if not documents[holder].call.role.source:
                continue
            key, best = value.key[start:end], longest.get(holder, (0, 0))
            if end - start > best[1] - best[0] and not self._is_clean(holder, key, sink):
                longest[holder] = (start, end)
        for holder, (start, end) in longest.items():
            yield Carried(self.documents[holder].call, value, unfold(value.text, start, end))

    def _is_clean(self, holder: int, key: bytes, sink: ToolCall) -> bool:
        core = key[4:-4]  # a match may run on by chance for a few letters
        if self._was_given(self.documents[holder], core):
            return True
        return any(core in d.folded for d in self._sanitized)

    def _was_given(self, document: Document, key: bytes) -> bool:
        call = document.call
        if call.number not in self._given:
            self._given[call.number] = fold(unescape(call.step.arguments.text))
        return key in self._given[call.number]
