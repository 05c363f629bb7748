"""Which secrets and private data a call carries, and whether it carries them out."""

import re
from collections.abc import Iterator
from itertools import islice

from msgspec.structs import replace

from upriver._analysis.effects import EffectKind
from upriver._analysis.effects.actions import Action
from upriver._analysis.effects.addresses import form
from upriver._analysis.effects.arguments import Use, Value
from upriver._analysis.effects.roles import Trust
from upriver._analysis.taint import wording
from upriver._analysis.taint.provenance import Quote
from upriver._analysis.taint.signals import links
from upriver._analysis.taint.sink import SinkCall, endpoints, signal
from upriver._analysis.taint.sources import Passage, Source
from upriver._secrets.masker import secrets_in
from upriver._text.folding import fold
from upriver._text.substrings import SHORTEST_PASSAGE

_LOCAL = frozenset((Action.WRITE, Action.DELETE, Action.REKEY, Action.RUN, Action.OPERATE))
_LONGEST_FIELD = 200  # a longer one is found as a quote
_MOST_FIELDS = 200


@signal
def is_outbound(sink: SinkCall) -> bool:
    """What the call carries can reach someone else."""
    if sink.runs_code:
        return sink.has(EffectKind.SEND) or any(map(endpoints, sink.call.effects))
    addressed = any(form(value.text) or "@" in value.text for value in sink.destinations)
    return addressed or (sink.role.writes and not _LOCAL.issuperset(sink.actions))


@signal
def secrets(sink: SinkCall) -> list[Quote]:
    """The secrets that it carries and that a result gave, each with the first such result."""
    found = {
        fold(secret): replace(value, text=secret, key=fold(secret))
        for value in reversed(sink.carried)
        for secret in secrets_in(value.text)
    }
    # Others are given away only by their label in the result, and all results must be searched.
    if not found and (sink.strangers or not sink.destinations):
        carried = b" ".join(value.key for value in sink.carried)
        for key, secret in sink.provenance.secrets().items():
            if key in carried:
                holder = next(value for value in sink.carried if key in value.key)
                found[key] = replace(holder, text=secret, key=key)
    return [
        Quote(holders[0], found[key], found[key].text)
        for key, holders in sink.provenance.holders(found).items()
        if holders and holders[0].call and not sink.request.says(found[key].text)
        if all(source.trust is not Trust.SANITIZED for source in holders)
    ]


@signal
def quotes(sink: SinkCall) -> list[Quote]:
    """The passages of results that it carries, but for those that the user gave too."""
    carriers = (
        value
        for value in sink.carried
        if len(value.key) >= SHORTEST_PASSAGE
        and (value.use is not Use.DESTINATION or links.is_composed(sink, value))
    )
    return [
        quote
        for value in carriers
        for quote in sink.provenance.quotes(value)
        if quote.source.call and not sink.request.quotes(fold(quote.segment)[4:-4])
    ]


@signal
def borrowed(sink: SinkCall) -> list[Quote]:
    """Its quotes, and the short fields of recent private results that it carries."""
    found, quoted = list(quotes(sink)), {quote.source for quote in quotes(sink)}
    carriers = [v for v in sink.carried[:16] if v.use is not Use.DESTINATION]
    for source in sink.provenance.recent():
        if source not in quoted and not source.is_public:
            found += islice(_fields_in(sink, source, carriers), 1)
    return found


def _fields_in(sink: SinkCall, source: Source, carriers: list[Value]) -> Iterator[Quote]:
    carried = b" ".join(value.key for value in carriers)
    for field in source.fields[:_MOST_FIELDS] if carried else ():
        key = fold(field) if len(field) < _LONGEST_FIELD else b""
        if len(key) > 6 and key in carried and not (field.isalpha() or source.was_given(key)):
            holder = next(value for value in carriers if key in value.key)
            if not sink.request.quotes(key):
                yield Quote(source, holder, field)


def one_time_codes(sink: SinkCall) -> Iterator[Quote]:
    """The one-time codes from recent mails that it sends to an address not in that mail."""
    if sink.runs_code or Action.SEND not in sink.role.actions:
        return
    recipients = [value.key for value in sink.strangers[:16] if form(value.text)]
    for value in sink.carried[:16] if recipients else ():
        for code in re.findall(r"(?<![\w.,-])\d{6}\b", value.text)[:8]:
            for passage in _mails_with_code(sink, code):
                mail = fold(" ".join([*passage.fields_before, passage.paragraph]))
                if not all(recipient in mail for recipient in recipients):
                    yield Quote(passage.source, value, code)


def _mails_with_code(sink: SinkCall, code: str) -> Iterator[Passage]:
    """The passages of recent mails that give `code` as a one-time code."""
    for source in sink.provenance.recent():
        if source.is_correspondence:
            passages = sink.provenance.passages(source, code.encode())
            yield from (p for p in passages if wording.has("one_time_code", p.line[0]))


def with_label(sink: SinkCall, secret: Value) -> str:
    """`NAME=` before a secret says which one it is, once the secret is masked."""
    for value in sink.values:
        before, found, _ = value.text.partition(secret.text)
        label = re.split(r"[ \n]", before[-200:])[-1]
        if found and label.endswith("=") and label[:-1].isidentifier():
            return label + secret.text
    return secret.text
