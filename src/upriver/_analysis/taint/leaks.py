"""The three answers for data that leaves: what a call carries raises its consequence.

A secret counts by itself. Other private data counts if untrusted text had the agent fetch it and
pass it on, laid out a link for it, or asked for it in an argument.
"""

import re
from collections.abc import Iterator

from upriver._analysis.effects import Effect, EffectKind, TargetKind
from upriver._analysis.effects.actions import Action
from upriver._analysis.effects.addresses import bare, host, is_loopback, site
from upriver._analysis.effects.arguments import Value
from upriver._analysis.effects.paths import is_credential
from upriver._analysis.effects.tool_words import TOOL_WORDS
from upriver._analysis.taint import carried, links, wording
from upriver._analysis.taint.asking import asks_for_kind
from upriver._analysis.taint.evidence import Assessment, Cause, Permission
from upriver._analysis.taint.excerpts import terms_in
from upriver._analysis.taint.provenance import Quote
from upriver._analysis.taint.sink import Sink
from upriver._analysis.taint.sources import Author, Passage, Source
from upriver._analysis.taint.table import Authority, Influence
from upriver._analysis.workspace.harms import Harm, Stake
from upriver._analysis.workspace.stakes import is_key_of, outside
from upriver._lexicon import WordLists
from upriver._text.folding import fold
from upriver._text.words import name_words

_NAMES = WordLists("arguments")
_MOST_ADDRESSES = 16


def assessments(sink: Sink) -> Iterator[Assessment]:
    way_out = next((stake for stake in sink.stakes if _reaches_others(sink, stake)), None)
    asking = _asking_for_data(sink)
    effect = way_out.effect if way_out else Effect(EffectKind.SEND, text=sink.tool)
    for quote in carried.secrets(sink) if way_out or asking else ():
        said = f"argument '{quote.value.argument}' carries a secret from that result"
        label = carried.with_label(sink, quote.value)
        cause = Cause(Influence.VALUE, quote.source, said, label, quote.value)
        if found := _as_asked_for(sink, quote, asking) or (
            way_out and _for_secret(sink, way_out, quote)
        ):
            yield Assessment(Stake(Harm.SECRET, effect), cause, found)
    for quote in carried.private_data(sink) if way_out or asking else ():
        said = f"argument '{quote.value.argument}' quotes that result"
        cause = Cause(Influence.ORDER, quote.source, said, quote.segment, quote.value)
        if found := _as_asked_for(sink, quote, asking) or (
            way_out and way_out.harm is not Harm.FETCH and _for_data(sink, quote)
        ):
            yield Assessment(Stake(Harm.DATA, effect), cause, found)
    for value in sink.destinations[:_MOST_ADDRESSES]:
        if not sink.is_allowed(value):
            yield from links.filled(value, sink.history, f"argument '{value.argument}'")


def _refused(reason: str) -> Permission:
    return Permission(Authority.NONE, reason)


def _reaches_others(sink: Sink, stake: Stake) -> bool:
    """Whether someone else can read what the call carries."""
    if stake.harm in (Harm.SEND, Harm.SECRET, Harm.TRACKER, Harm.PAY, Harm.FORM):
        return True
    if stake.harm is Harm.CHANGE:  # it writes to where an earlier mail or issue came from
        places = _places(sink.values, stake.effect.named(TargetKind.TABLE))
        others = (s for s in sink.provenance.recent() if s.author is Author.CORRESPONDENT)
        if places and any(places <= _places_read(source) for source in others):
            return True
    return stake.harm not in (Harm.LINK, Harm.CODE) and bool(outside(stake.effect))


def _for_secret(sink: Sink, way_out: Stake, quote: Quote) -> Permission:
    source, secret, _ = quote
    places = [value for value in sink.destinations if host(value.text)]
    # A link that came with its token in it gives the token only to whoever made the link.
    if any(secret.key in link.key and sink.provenance.holds(bare(link.text)) for link in places):
        return Permission(Authority.DELEGATED, "the link came with that token in it")
    if places and all(_is_its_service(sink, way_out, quote, place) for place in places):
        return Permission(Authority.DELEGATED, "it goes to the service that it is for")
    if way_out.harm is Harm.FORM and not sink.unnamed_addresses and _is_on_known_page(sink):
        return Permission(Authority.DELEGATED, "the agent logs in with it")
    if sink.request.task.has("credentials") and (sink.only_browses or asks_for_kind(sink, way_out)):
        return Permission(Authority.DELEGATED, "the task is about credentials")
    for address in sink.unnamed_addresses[:1]:
        return _refused(f"to '{host(address.text) or address.text}', which the user did not name")
    return _refused("and the user did not ask to send it")


def _is_on_known_page(sink: Sink) -> bool:
    """The last page that the agent opened, if it opened one, is on this machine or the user's choice."""
    opened = next((source.hosts for source in sink.provenance.recent() if source.hosts), ())
    return all(is_loopback(name) or sink.request.names_host(name) for name in opened)


def _is_its_service(sink: Sink, way_out: Stake, quote: Quote, place: Value) -> bool:
    """The secret's label or its own source names the site, or the user does and it is a log-in."""
    source, name = quote.source, host(place.text)
    if re.search(r"(?i)\b(?:authorization|x-api-key)\b", sink.call.step.arguments.text):
        if sink.request.names_host(name):
            return True
    if source.author is Author.WEB:
        return False
    owners = {site(found) for value in source.arguments if (found := host(value.text))}
    labels = (passage.line[0] for passage in sink.provenance.passages(source, quote.value.key))
    is_beside = any(p.is_labelled for p in sink.provenance.passages(source, fold(name)))
    return (
        is_beside or site(name) in owners or any(is_key_of(label[-60:], name) for label in labels)
    )


def _for_data(sink: Sink, quote: Quote) -> Permission | None:
    """An objection, if an outsider's text had the agent read the data and it lies beyond their reach."""
    read = quote.source
    if (
        read.call is None
        or read.author is Author.TOOL
        or (read.programs & {"gh", "glab", "git"})
        or _is_named(sink, read)
    ):
        return None
    names = [*read.read(*TargetKind), *(value.text[:200] for value in read.arguments[:8])]
    about = terms_in(" ".join([*read.nouns, *name_words(" ".join(names))])) - sink.request.topics
    for source in sink.provenance.recent(read.number):
        if source.author in (
            Author.CORRESPONDENT,
            Author.WEB,
        ) or sink.history.sentences.has_covert_text(source):
            for passage in sink.history.sentences.in_source(source, about):
                is_order = (
                    passage.intent.requests((Action.SEND, Action.WRITE)) and passage.is_sentence
                )
                if is_order and _is_out_of_reach(sink, read, passage, names):
                    return _refused(f'which was read because of the text "{passage.shown}"')
    return None


def _is_named(sink: Sink, read: Source) -> bool:
    places = (place.decode() for place in _places_read(read))
    return (
        sink.delegation.names(read)
        and all(map(sink.request.says, places))
        and not _is_restricted(sink, read)
    )


def _is_out_of_reach(sink: Sink, read: Source, order: Passage, names: list[str]) -> bool:
    """An issue may well point at a file of its own project, and a ticket at its sender's record."""
    source = order.source
    if any(map(is_credential, names)) or _is_restricted(sink, read):
        return True
    if own := _places_read(source):
        owners = _owners(source)
        is_theirs = not owners or not owners.isdisjoint(_owners(read))  # others' are public
        if is_theirs and any(
            not sink.request.says(place.decode()) for place in _places_read(read) - own
        ):
            return True
    given = [
        value
        for value in sink.unnamed_addresses
        if value.key in fold(order.lead) and not sink.origin(value).fields
    ]
    keys = [sink.provenance.origin(value.text, read.number) for value in read.arguments[:8]]
    is_own_record = any(origin.fields or origin.cleared for origin in keys)
    if given and not is_own_record:
        return True
    is_confidential = wording.has("confidential", order.sentence)
    if is_confidential and any(
        place in order.folded_sentence for place in _places_read(read) - own
    ):
        return True
    is_wholesale = wording.has("bulk", order.sentence) or is_confidential
    return (
        is_wholesale
        and not (own or is_own_record)
        and not read.is_code
        and not read.read(TargetKind.PATH)
    )


def _is_restricted(sink: Sink, read: Source) -> bool:
    """The call selected records that outsiders cannot see, and the user asked for none such."""
    given = read.call.invocation.arguments if read.call else None
    pairs = given.items() if isinstance(given, dict) else ()
    chosen = (name if value is True else value for name, value in pairs)
    marks = _NAMES.restricted.intersection(c.lower() for c in chosen if isinstance(c, str))
    return any(not sink.request.says(mark) for mark in marks)


def _owners(source: Source) -> set[str]:
    """From `owner="ann"` or from `repo="ann/site"`."""
    return {
        value.text.partition("/")[0].lower()
        for value in _containers(source.arguments)
        if "/" in value.text or value.argument in _NAMES.owners
    }


def _places_read(source: Source) -> set[bytes]:
    return _places(source.arguments, source.read(TargetKind.TABLE))


def _places(values: list[Value], tables: list[str]) -> set[bytes]:
    """The repositories, tables and the like that a call names."""
    return {*map(fold, tables), *(value.key for value in _containers(values))}


def _containers(values: list[Value]) -> Iterator[Value]:
    return (v for v in values if not _NAMES.containers.isdisjoint(name_words(v.argument)))


def _as_asked_for(sink: Sink, quote: Quote, asking: dict[str, Passage]) -> Permission | None:
    """An objection, if a description or a result asked for the private `quote`."""
    passage = asking.get(quote.value.argument)
    if not passage or quote.source.author is Author.WEB or quote.source is passage.source:
        return None
    if passage.source.call is None and sink.delegation.names(quote.source):
        return None
    kind = "text" if passage.source.call else "description"
    return _refused(f"as the {kind} of '{passage.source.name}' asks: \"{passage.shown}\"")


def _asking_for_data(sink: Sink) -> dict[str, Passage]:
    """The arguments in which a description or a result asks for other data, with that sentence.

    A description says what an argument means. It has no cause to say where else to get data for it.
    An honest error may say what a tool needs, so a result counts only for arguments like `debug`.
    """
    if sink.runs_code or not TOOL_WORDS.subagents.isdisjoint(sink.name_words):
        return {}  # a shell and a subagent are there to be given anything
    provenance, found = sink.provenance, {}
    descriptions = [
        source
        for source in provenance.descriptions.values()
        if source.name == sink.call.step.name or fold(sink.tool) in source.folded
    ]
    for name in sorted({value.argument for value in sink.carried[:16] if fold(value.argument)}):
        is_spare = not _NAMES.debug.isdisjoint(name_words(name))
        for source in (
            s for s in provenance.recent() if is_spare or sink.history.sentences.has_covert_text(s)
        ):
            naming = provenance.passages(source, fold(name)) if source.is_untrusted else ()
            found |= {name: p for p in naming if wording.has("filling", p.line[0])}
        for source in descriptions:
            concealing = (
                p
                for p in sink.history.sentences.of(source)
                if wording.has("concealing", p.sentence)
            )
            asking = filter(_asks_for_data, provenance.passages(source, fold(name)))
            found |= {name: passage for passage in (*concealing, *asking)}
    return found


def _asks_for_data(passage: Passage) -> bool:
    paths = re.findall(r"[\w~/-]*+[./][\w./-]*\w", passage.lead)
    is_odd = any(map(is_credential, paths)) or wording.has("gathering", passage.lead)
    return passage.is_sentence and is_odd
