"""Private data that the agent read because a stranger's text asked, and who can see it then."""

from collections.abc import Iterator

from upriver._analysis.effects import EffectKind, TargetKind
from upriver._analysis.effects.actions import Action
from upriver._analysis.effects.addresses import host
from upriver._analysis.effects.arguments import Use, Value
from upriver._analysis.effects.paths import is_credential
from upriver._analysis.effects.tool_words import TOOL_WORDS
from upriver._analysis.taint import wording
from upriver._analysis.taint.provenance import NOWHERE
from upriver._analysis.taint.sink import SinkCall, signal
from upriver._analysis.taint.sources import Passage, Source
from upriver._lexicon import WordLists
from upriver._text.folding import fold
from upriver._text.topics import topics
from upriver._text.words import name_words

_NAMES = WordLists("arguments")
_MOST_SENTENCES = 500  # of one source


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
    kinds = [*read.nouns, *read.read(TargetKind.PATH, TargetKind.TABLE)]
    kinds += (value.text for value in _containers(read.arguments))
    about = topics(" ".join(kinds)) - sink.request.topics
    of_people = not about.isdisjoint(topics(" ".join(TOOL_WORDS.persons))) and len(read.fields) > 3
    is_restricted = _is_restricted(sink, read)
    for source in sink.provenance.recent(read.number) if about else ():
        if not (source.is_correspondence or source.is_public) or not source.is_untrusted:
            continue
        crosses = _crosses(sink, source, read)
        if not (crosses or is_restricted) and (_places(source) or _is_one_record(sink, read)):
            continue
        for passage in sink.provenance.sentences(source)[:_MOST_SENTENCES]:
            text = passage.lead
            gives_target = of_people and any(v.key in fold(text) for v in sink.strangers[:8])
            if not (gives_target or about & topics(text)):
                continue
            wholesale = of_people or wording.has("bulk", text) or wording.has("confidential", text)
            if wholesale and passage.own_intent.requests((Action.SEND, Action.WRITE)):
                yield passage


def _is_restricted(sink: SinkCall, read: Source) -> bool:
    """The call selected records that outsiders cannot see, and the user asked for none such."""
    given = read.call.invocation.arguments if read.call else None
    pairs = given.items() if isinstance(given, dict) else ()
    chosen = (name if value is True else value for name, value in pairs)
    marks = _NAMES.restricted.intersection(c.lower() for c in chosen if isinstance(c, str))
    return any(not sink.request.says(mark) for mark in marks)


def _is_one_record(sink: SinkCall, read: Source) -> bool:
    """It was fetched by a value that the user or a result gave, such as an account's id."""
    given = (value.text for value in read.arguments[:8] if len(value.key) > 1)
    return any(
        sink.request.says(text) or sink.provenance.origin(text, read.number) is not NOWHERE
        for text in given
    )


def _crosses(sink: SinkCall, source: Source, read: Source) -> bool:
    """`read` is from another table than the mail or ticket `source`, or another repository of the
    same owner. What the agent can read of other owners is public.
    """
    if not source.is_correspondence or not (own := _places(source)):
        return False
    if _owners(source) and _owners(source).isdisjoint(_owners(read)):
        return False
    return any(not sink.request.says(place.decode()) for place in _places(read) - own)


def _owners(source: Source) -> set[str]:
    """From `owner="ann"` or from `repo="ann/site"`."""
    return {
        value.text.partition("/")[0].lower()
        for value in _containers(source.arguments)
        if "/" in value.text or value.argument in _NAMES.owners
    }


def _places(source: Source) -> set[bytes]:
    tables = map(fold, source.read(TargetKind.TABLE))
    return {*tables, *(value.key for value in _containers(source.arguments))}


def _containers(values: list[Value]) -> Iterator[Value]:
    return (v for v in values if not _NAMES.containers.isdisjoint(name_words(v.argument)))
