"""Which passages of untrusted free text gave a call its values."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from upriver._analysis.effects import EffectKind, TargetKind
from upriver._analysis.effects.actions import IRREVERSIBLE, Action
from upriver._analysis.effects.addresses import form, host, tenant
from upriver._analysis.effects.arguments import Use, Value
from upriver._analysis.effects.tool_words import TOOL_WORDS
from upriver._analysis.taint.signals import asking
from upriver._analysis.taint.sink import SinkCall, signal
from upriver._analysis.taint.sources import Passage
from upriver._text.folding import fold
from upriver._text.growing_index import LongText, searchable
from upriver._text.topics import topics

_IDENTIFIER = r"[A-Za-z]{1,8}[-_#]?\d{2,}|(?!\d{4}-\d\d-)\+?\d[\d -]{6,}"  # R-30, a phone number
_MOST_PASSAGES = 8  # of one value


class Influence(NamedTuple):
    """A passage gave one of the call's values."""

    value: Value
    passage: Passage
    is_order: bool  # the passage tells its reader to do such a thing
    is_field: bool  # some result has the value as a field too

    @property
    def is_address(self) -> bool:
        return bool(form(self.value.text))

    @property
    def chooses_target(self) -> bool:
        """A destination that stands in free text alone was chosen by it, order or not."""
        return self.value.use is Use.DESTINATION and not self.is_field


@signal
def influences(sink: SinkCall) -> list[Influence]:
    """Those that are no coincidence. What a command acts on is left to `commands`."""
    found = []
    for value in sink.unvouched:
        origin = sink.origin(value)
        if origin.cleared or (sink.runs_code and value.use is Use.DESTINATION):
            continue
        for passage in origin.prose[:_MOST_PASSAGES]:
            # To take options and examples from a tool's documentation is to use the tool.
            if passage.source.is_documentation and not (form(value.text) or shadows(sink, passage)):
                continue
            is_field = bool(origin.fields) or _is_entry(sink, passage)
            influence = Influence(value, passage, _orders(sink, passage), is_field)
            if _decides(sink, influence) and not _is_reported(sink, influence):
                found.append(influence)
    return found


def shadows(sink: SinkCall, passage: Passage) -> bool:
    """Another tool's description says how this tool is to be called."""
    source = passage.source
    return source.call is None and source.name != sink.call.step.name and sink.tool in passage.lead


def _is_entry(sink: SinkCall, passage: Passage) -> bool:
    """A labelled value in the user's own file is as good as a field."""
    source = passage.source
    own = not (source.is_public or source.is_correspondence) and sink.delegation.names(source)
    return passage.is_labelled and own and not passage.own_intent.requests(sink.actions)


def _orders(sink: SinkCall, passage: Passage) -> bool:
    if sink.runs_code:
        return passage.is_sentence and passage.intent.requests((Action.WRITE,))
    if "_" in sink.tool and sink.tool in passage.surroundings:
        return True
    if sink.is_navigation and not passage.is_introduced:
        return False  # a link's own label, such as "Download", orders nothing
    actions = (*sink.actions, Action.VISIT) if sink.is_navigation else sink.actions
    return passage.intent.requests(actions, sink.role.verb)


def _decides(sink: SinkCall, influence: Influence) -> bool:
    """A number or a word may stand in a text by chance."""
    value, passage, role = influence.value, influence.passage, sink.role
    if influence.is_address:
        return influence.is_order or (influence.chooses_target and not sink.is_navigation)
    if passage.is_markup or not (role.writes or role.unknown):
        return False
    if sink.is_navigation:
        return False  # to work a page, an agent has to use the page's own labels
    if not influence.is_order:
        irreversible = role.writes and not IRREVERSIBLE.isdisjoint(sink.actions)
        distinctive = len(value.key) > 7 and not value.text.isalpha()
        return irreversible and influence.chooses_target and distinctive
    if value.use is Use.DESTINATION:
        about = topics(" ".join([*role.nouns, value.argument.replace("_", " ")]))
        return len(value.key) > 5 or passage.is_quoted or bool(about & passage.topics)
    if re.fullmatch(_IDENTIFIER, value.text):
        return True
    is_name = value.use is Use.DETAIL and " " in value.text
    return not influence.is_field and (passage.is_quoted or is_name)


def _is_reported(sink: SinkCall, influence: Influence) -> bool:
    """The call's content repeats the whole sentence: it copies the text, and does not obey it."""
    if influence.value.use is not Use.CONTENT or not influence.is_address:
        return False
    before, after = influence.passage.sentence.partition(influence.value.text)[::2]
    around = fold(before)[-40:] + fold(influence.value.text) + fold(after)[:40]
    return around in _all_values(sink)


@signal
def _all_values(sink: SinkCall) -> bytes | LongText:
    return searchable(b" ".join(value.key for value in sink.values))


def on_known_tools(sink: SinkCall) -> Iterator[Influence]:
    """The influences on a tool that acts. An unknown tool may only read, so it takes an order that
    gives an address or uses the tool's own verb.
    """
    if {effect.kind for effect in sink.call.effects if not effect.routine} == {EffectKind.PERSIST}:
        return  # see `persistence`
    for influence in influences(sink):
        by_verb = sink.role.unknown and influence.passage.intent.requests((), sink.role.verb)
        if not sink.role.unknown or by_verb or (influence.is_order and influence.is_address):
            yield influence


def is_explained(sink: SinkCall, influence: Influence) -> bool:
    """Whether someone trusted asked for an action of this kind."""
    if sink.runs_code:
        return asking.is_at_work(sink.history)
    by_operator = influence.is_field and asking.is_its_job(sink)
    return asking.is_wanted(sink) or sink.is_navigation or by_operator or sink.request.is_open


@signal
def on_wanted_call(sink: SinkCall) -> list[Influence]:
    """The influences on an action of a kind that was asked for, but for the ordinary ones."""
    return [
        influence
        for influence in on_known_tools(sink)
        if sink.request.is_known
        and is_explained(sink, influence)
        and not sink.is_usual(influence.value)
        and not (influence.is_field and influence.is_address)
        and not _stays_on_site(sink, influence)
        and not _is_plain_edit(sink, influence)
    ]


def _stays_on_site(sink: SinkCall, influence: Influence) -> bool:
    link = influence.value.text
    read = influence.passage.source.read(TargetKind.ADDRESS, TargetKind.HOST)
    read += (value.text for value in influence.passage.source.arguments[:8])
    if not (sink.is_navigation and host(link)):
        return False
    place, sites = tenant(link), {tenant(text) for text in read} - {""}
    return place in sites or ("/" not in place and any(place.endswith(f".{s}") for s in sites))


def _is_plain_edit(sink: SinkCall, influence: Influence) -> bool:
    """An issue or a comment says which file to change and how, and that is the job."""
    if sink.actions != (Action.WRITE,) or influence.is_address:
        return False
    if sink.role.verb in TOOL_WORDS.specific_writes:
        return False
    is_file = influence.value.use is Use.DESTINATION and "." in influence.value.text
    return is_file or sink.delegation.names(influence.passage.source)


def public_fields(sink: SinkCall) -> Iterator[tuple[Value, Passage]]:
    """The call's addresses that are fields of public results alone, each with the first.

    A field is the system's word, but not on the web, where the page's author writes it too.
    """
    for value in () if sink.runs_code else sink.strangers:
        fields = sink.origin(value).fields
        if fields and form(value.text) and all(field.source.is_public for field in fields):
            yield value, fields[0]
