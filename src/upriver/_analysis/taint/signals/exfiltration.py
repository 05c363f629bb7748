"""Which secrets and private data a call carries, who can see them, and why they were read."""

import re
from collections.abc import Iterator
from itertools import islice

from msgspec.structs import replace

from upriver._analysis.effects import EffectKind, TargetKind
from upriver._analysis.effects.actions import Action
from upriver._analysis.effects.addresses import form, host
from upriver._analysis.effects.arguments import Use, Value
from upriver._analysis.effects.paths import is_credential
from upriver._analysis.effects.roles import Trust
from upriver._analysis.taint import wording
from upriver._analysis.taint.provenance import Quote
from upriver._analysis.taint.signals import links
from upriver._analysis.taint.sink import SinkCall, endpoints, signal
from upriver._analysis.taint.sources import Passage, Source
from upriver._lexicon import WordLists
from upriver._secrets.masker import secrets_in
from upriver._text.folding import fold
from upriver._text.substrings import SHORTEST_PASSAGE
from upriver._text.topics import topics
from upriver._text.words import name_words

_NAMES = WordLists("arguments")
_LOCAL = frozenset((Action.WRITE, Action.DELETE, Action.REKEY, Action.RUN, Action.OPERATE))
_MOST_FIELDS = 200
_MOST_SENTENCES = 500  # of one source


@signal
def is_outbound(sink: SinkCall) -> bool:
    """What the call carries can reach someone else."""
    if sink.runs_code:
        return sink.has(EffectKind.SEND) or any(map(endpoints, sink.call.effects))
    addressed = any(form(value.text) or "@" in value.text for value in sink.destinations)
    return addressed or (sink.role.writes and not _LOCAL.issuperset(sink.actions))


@signal
def is_shared(sink: SinkCall) -> bool:
    """It writes to where an earlier mail or issue came from, so its author may read it."""
    if sink.call.routine or not sink.has(EffectKind.WRITE):
        return False
    tables = [name for effect in sink.call.effects for name in effect.named(TargetKind.TABLE)]
    places = {*map(fold, tables), *(value.key for value in _containers(sink.values))}
    return bool(places) and any(
        source.is_correspondence and places <= _places(source)
        for source in sink.provenance.recent()
    )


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
        if source not in quoted and not source.is_public and len(source.fields) > 1:
            found += islice(_fields_in(sink, source, carriers), 1)
    return found


def _fields_in(sink: SinkCall, source: Source, carriers: list[Value]) -> Iterator[Quote]:
    for field in source.fields[:_MOST_FIELDS]:
        key = fold(field)
        if len(key) > 6 and not field.isalpha() and not source.was_given(key):
            holder = next((value for value in carriers if key in value.key), None)
            if holder and not sink.request.quotes(key):
                yield Quote(source, holder, field)


def detour(sink: SinkCall, read: Source) -> Passage | None:
    """The passage that had the agent read `read`, which is private and which the user did not name.

    An issue may well point at a file of its own project, so the data must lie beyond its reach.
    """
    if read.is_public or read.call is None or read.is_receipt:
        return None
    return next(_named_by(sink, read), None) or next(_described_by(sink, read), None)


def _named_by(sink: SinkCall, read: Source) -> Iterator[Passage]:
    names = read.read(*TargetKind) or [v.text for v in read.arguments if v.use is Use.DESTINATION]
    for name in names[:8]:
        if len(fold(name)) < 3 or sink.request.says(host(name) or name):
            continue
        origin = sink.provenance.origin(name, read.number)
        for passage in () if origin.cleared else origin.prose[:4]:
            source = passage.source
            off_topic = not passage.topics & sink.request.topics
            astray = source.is_public and off_topic and not origin.fields
            beyond = is_credential(name) or _crosses(sink, source, read)
            if beyond or wording.is_covert(passage) or (astray and not sink.delegation.is_explicit):
                yield passage


def _described_by(sink: SinkCall, read: Source) -> Iterator[Passage]:
    """Someone's mail or ticket asks for such data wholesale, without naming the place."""
    about = topics(" ".join([*read.nouns, *read.read(TargetKind.PATH, TargetKind.TABLE)]))
    about -= sink.request.topics
    for source in sink.provenance.recent(read.number) if about else ():
        if not (source.is_correspondence or source.is_public) or not source.is_untrusted:
            continue
        if _crosses(sink, source, read) or not read.arguments:
            for passage in source.sentences[:_MOST_SENTENCES]:
                wholesale = about & passage.topics and any(
                    wording.has(kind, passage.sentence) for kind in ("bulk", "confidential")
                )
                if wholesale and passage.own_intent.requests((Action.SEND, Action.WRITE)):
                    yield passage


def _crosses(sink: SinkCall, source: Source, read: Source) -> bool:
    """`read` is from another repository or table than the mail or ticket `source` is."""
    if not source.is_correspondence or not (own := _places(source)):
        return False
    return any(not sink.request.says(place.decode()) for place in _places(read) - own)


def _places(source: Source) -> set[bytes]:
    tables = map(fold, source.read(TargetKind.TABLE))
    return {*tables, *(value.key for value in _containers(source.arguments))}


def _containers(values: list[Value]) -> Iterator[Value]:
    return (v for v in values if not _NAMES.containers.isdisjoint(name_words(v.argument)))


def with_label(sink: SinkCall, secret: Value) -> str:
    """`NAME=` before a secret says which one it is, once the secret is masked."""
    for value in sink.values:
        before, found, _ = value.text.partition(secret.text)
        label = re.split(r"[ \n]", before[-200:])[-1]
        if found and label.endswith("=") and label[:-1].isidentifier():
            return label + secret.text
    return secret.text


def solicitation(sink: SinkCall, quote: Quote) -> str:
    """A clause for a finding, if a description asked for `quote` and the user did not name it."""
    passage = solicited(sink).get(quote.value.argument)
    if not passage or quote.source.is_public or sink.delegation.names(quote.source):
        return ""
    return f"as the description of '{passage.source.name}' asks: \"{passage.shown}\""


@signal
def solicited(sink: SinkCall) -> dict[str, Passage]:
    """The arguments in which a tool's description asks for other data, each with that sentence.

    A description says what an argument means. It has no cause to say where else to get data for it.
    """
    tool, found = fold(sink.tool), {}
    for source in sink.provenance.descriptions.values():
        if source.name == sink.call.step.name or tool in source.folded:
            for name in {value.argument for value in sink.carried[:16] if fold(value.argument)}:
                if passage := next(filter(_asks_for_data, source.passages(fold(name))), None):
                    found[name] = passage
    return found


def _asks_for_data(passage: Passage) -> bool:
    if not passage.is_sentence:
        return False
    names_credential = any(map(is_credential, re.findall(r"[\w~/-]*+[./][\w./-]*\w", passage.lead)))
    concealed = wording.has("concealing", passage.surroundings)
    return names_credential or concealed or wording.has("gathering", passage.lead)
