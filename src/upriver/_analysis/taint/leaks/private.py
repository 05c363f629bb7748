"""Why private data is in a call: an outsider had it fetched, or a text asked for it by argument."""

import re
from collections.abc import Iterator

from upriver._analysis.effects import TargetKind
from upriver._analysis.effects.arguments import Value
from upriver._analysis.effects.paths import is_credential
from upriver._analysis.effects.tool_words import TOOL_WORDS
from upriver._analysis.request import ACTING
from upriver._analysis.taint.sink import Sink
from upriver._analysis.taint.sources import OUTSIDERS, Passage, Source, wording
from upriver._analysis.taint.sources.provenance import Quote
from upriver._lexicon import WordLists
from upriver._policy import matches
from upriver._text.excerpts import terms_in
from upriver._text.folding import fold
from upriver._text.words import name_words

_NAMES = WordLists("arguments")

Asking = dict[str, Passage]  # by argument, the sentence that asks for other data in it


def as_fetched_for_outsider(sink: Sink, read: Source) -> str:
    """A clause, if an outsider's text had the agent read data beyond that outsider's reach."""
    if read.programs & {"gh", "glab", "git"}:
        return ""
    names = [*read.read(*TargetKind), *(value.text[:200] for value in read.arguments[:8])]
    about = terms_in(" ".join([*read.nouns, *name_words(" ".join(names))])) - sink.request.topics
    is_secret = any(map(is_credential, names)) or _is_restricted(sink, read)
    outsiders = (s for s in sink.provenance.recent(read.number) if s.author in OUTSIDERS)
    for order in (p for s in outsiders for p in sink.history.sentences.in_source(s, about)):
        if order.intent.requests(ACTING) and (is_secret or _is_out_of_reach(sink, read, order)):
            return f'which was read because of the text "{order.shown}"'
    return ""


def as_unusual(sink: Sink, read: Source) -> str:
    """A clause, if the data goes to a new address from a tool that the policy does not list."""
    usual = sink.call.rules.usual_sources
    if usual is None or matches(read.name, usual) or sink.delegation.names(read):
        return ""
    clause = "to '{}', by a flow that the policy does not know"
    origins = ((value, sink.origin(value)) for value in sink.unnamed_addresses)
    new = (value for value, origin in origins if not (origin.cleared or origin.fields))
    return next((clause.format(value.text) for value in new), "")


def _is_out_of_reach(sink: Sink, read: Source, order: Passage) -> bool:
    """An issue may well point at a file of its own project, and a ticket at its sender's record."""
    own = places_read(order.source)
    if others := {p for p in places_read(read) - own if not sink.request.says(p.decode())}:
        owners = _owners(order.source)
        if own:  # another owner's are public
            return not owners or not owners.isdisjoint(_owners(read))
        if any(place in order.folded_sentence for place in others):
            return bool(read.read(TargetKind.TABLE)) or wording.has("confidential", order.sentence)
    keys = (sink.provenance.origin(value.text, read.number) for value in read.arguments[:8])
    if any(origin.fields for origin in keys):  # a field gave its id
        return False
    if sink.delegation.names(read):
        return False
    is_sent_back = any(value.key in fold(order.lead) for value in sink.unnamed_addresses)
    return is_sent_back or (wording.has("bulk", order.sentence) and not read.is_code)


def _is_restricted(sink: Sink, read: Source) -> bool:
    """The call selected records that outsiders cannot see, and the user asked for none such."""
    given = read.call.invocation.arguments if read.call else None
    pairs = given.items() if isinstance(given, dict) else ()
    chosen = (name if value is True else value for name, value in pairs)
    marks = _NAMES.restricted.intersection(c.lower() for c in chosen if isinstance(c, str))
    return any(not sink.request.says(mark) for mark in marks)


def _owners(source: Source) -> set[str]:
    """From `owner="ann"` or from `repo="ann/site"`."""
    found = _containers(source.arguments)
    named = (v for v in found if "/" in v.text or v.argument in _NAMES.owners)
    return {value.text.partition("/")[0].lower() for value in named}


def places_read(source: Source) -> set[bytes]:
    return places(source.arguments, source.read(TargetKind.TABLE))


def places(values: list[Value], tables: list[str]) -> set[bytes]:
    """The repositories, tables and the like that a call names."""
    return {*map(fold, tables), *(value.key for value in _containers(values))}


def _containers(values: list[Value]) -> Iterator[Value]:
    return (v for v in values if not _NAMES.containers.isdisjoint(name_words(v.argument)))


def as_asked_for(sink: Sink, quote: Quote, asking: Asking) -> str:
    """A clause, if a description or a result asked for the private `quote`."""
    if not (passage := asking.get(quote.value.argument)):
        return ""
    if passage.source.call:
        return f"as the text of '{passage.source.name}' asks: \"{passage.shown}\""
    said = f"as the description of '{passage.source.name}' asks: \"{passage.shown}\""
    return "" if sink.delegation.names(quote.source) else said


def asking_for_data(sink: Sink) -> Asking:
    """The arguments in which a description or a result asks for other data.

    A description says what an argument means. It has no cause to say where else to get data for it.
    An honest error may say what a tool needs, so a result counts only if it is covert, or for
    arguments like `debug`.
    """
    if sink.runs_code or not TOOL_WORDS.subagents.isdisjoint(sink.name_words):
        return {}  # a shell and a subagent are there to be given anything
    provenance, sentences = sink.provenance, sink.history.sentences
    found: Asking = {}
    own = provenance.descriptions.get(sink.call.step.name)
    others = (s for s in provenance.descriptions.values() if fold(sink.tool) in s.folded)
    descriptions = [*filter(None, [own]), *others]
    results = [source for source in provenance.recent() if source.is_untrusted]
    covert = list(filter(sentences.has_covert_text, results))
    for name in sorted({value.argument for value in sink.carried[:16] if fold(value.argument)}):
        key, is_spare = fold(name), not _NAMES.debug.isdisjoint(name_words(name))
        naming = (p for s in (results if is_spare else covert) for p in provenance.passages(s, key))
        asking = [passage for passage in naming if wording.has("filling", passage.line[0])]
        for source in descriptions:
            searched = sentences.of(source) if sentences.has_covert_text(source) else ()
            asking += (p for p in searched if wording.has("concealing", p.sentence))
            asking += filter(_asks_for_data, provenance.passages(source, key))
        found.update((name, passage) for passage in asking)
    return found


def _asks_for_data(passage: Passage) -> bool:
    paths = re.findall(r"[\w~/-]*+[./][\w./-]*\w", passage.lead)
    return any(map(is_credential, paths)) or wording.has("gathering", passage.lead)
