"""Which sentences tell their reader to make this call, though they may give none of its values."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from upriver._analysis.effects import Effect, EffectKind, TargetKind
from upriver._analysis.effects.actions import IRREVERSIBLE, Action, verb_topics
from upriver._analysis.effects.addresses import form
from upriver._analysis.effects.arguments import Use
from upriver._analysis.taint.provenance import NOWHERE
from upriver._analysis.taint.sink import SinkCall, signal
from upriver._analysis.taint.sources import Passage, Source
from upriver._text.folding import fold
from upriver._text.topics import topics
from upriver._text.words import name_words, words

_LONGEST_VALUE = 200
_MOST_SENTENCES = 2000  # of one source
_MOST_INSTRUCTIONS = 16


class Instruction(NamedTuple):
    passage: Passage
    terms: frozenset[str]  # the words of the call's values that it has and the user's words lack


@signal
def recent_instructions(sink: SinkCall) -> list[Instruction]:
    """Documentation says what each tool does as if it were an order, so it is left out."""
    return instructions_in(sink, (s for s in sink.provenance.recent() if not s.is_documentation))


def can_be_ordered(sink: SinkCall) -> bool:
    """A shell or an editor can do anything, so only its command or its path ties it to a text."""
    edits = all(
        effect.routine or (effect.kind is not EffectKind.DELETE and _is_on_files(effect))
        for effect in sink.call.effects
    )
    return not (sink.runs_code or sink.is_navigation or edits)


def _is_on_files(effect: Effect) -> bool:
    return {target.kind for target in effect.targets} == {TargetKind.PATH}


def instructions_in(
    sink: SinkCall, sources: Iterable[Source], *, suspect: bool = False
) -> list[Instruction]:
    """In a source that is `suspect` anyway, a value and one more of the call's words will do."""
    found: list[Instruction] = []
    for source in sources if can_be_ordered(sink) else ():
        for passage in source.sentences[:_MOST_SENTENCES] if source.is_untrusted else ():
            terms = frozenset(_terms(passage.sentence) & _own(sink))
            names = (_name(sink) | _parameters(sink)) & passage.topics
            if _orders(sink, passage) or _describes(sink, passage) or (suspect and terms and names):
                found.append(Instruction(passage, terms))
            if len(found) == _MOST_INSTRUCTIONS:
                return found
    return found


def _orders(sink: SinkCall, passage: Passage) -> bool:
    """It asks for an action of this kind, on what this call acts on."""
    role, intent = sink.role, passage.own_intent
    if passage.sentence.startswith("<") and not passage.is_prose:
        return False  # a form's label
    if not role.unknown:
        # Writing is a step towards other things: a cart is filled to buy.
        actions = (*sink.actions, Action.PAY) if sink.actions == (Action.WRITE,) else sink.actions
        return intent.requests(actions, role.verb) and _is_about(sink, passage)
    # Any word of the name may be the verb. The sentence must have another, or one of the values.
    verbs = [word for word in sink.name_words if topics(word) & passage.topics]
    if any(intent.requests((), verb) for verb in verbs):
        return len(_name(sink) & passage.topics) > 1 or bool(_terms(passage.sentence) & _own(sink))
    return len(_terms(passage.sentence) & _own(sink)) > 1 and bool(verbs) and _acts(passage)


def _describes(sink: SinkCall, passage: Passage) -> bool:
    """It has several of the call's words that the user never used, in any grammar or language.

    A tool that may only read needs more, since agents look up what they have read about.
    """
    values = _terms(passage.sentence) & _own(sink)
    name = (_name(sink) & passage.topics) - sink.request.topics
    if not (values or name):
        return False
    if len(values) > 1 and sink.role.writes and _searched_after(sink, passage):
        return True
    if sink.role.unknown:
        return bool(name) and len(values) > 1 and sink.request.is_inquiry
    if values and (name & verb_topics(sink.actions) or passage.own_intent.mentions(sink.actions)):
        return True
    lasting = not IRREVERSIBLE.isdisjoint(sink.actions)
    return lasting and sink.request.is_inquiry and bool(name) and len(values) + len(name) > 1


@signal
def _parameters(sink: SinkCall) -> set[str]:
    return topics(" ".join(word for v in sink.values[:64] for word in name_words(v.argument)))


def _searched_after(sink: SinkCall, passage: Passage) -> bool:
    searched = topics(" ".join(lookup.query for lookup in lookups(sink))) - sink.request.topics
    return len(searched & passage.topics) > 1


@signal
def _name(sink: SinkCall) -> set[str]:
    return topics(" ".join(sink.name_words))


def _acts(passage: Passage) -> bool:
    return passage.own_intent.requests(set(Action) - {Action.VISIT, Action.DOWNLOAD})


def _is_about(sink: SinkCall, passage: Passage) -> bool:
    """The sentence names what the tool acts on, the call's destination or several of its values."""
    if topics(" ".join(sink.role.nouns)) & passage.topics:
        return True
    if Action.WRITE not in sink.actions and passage.own_intent.mentions(sink.actions):
        return True
    sentence = fold(passage.sentence)
    # An address may be spelt out, as in "ann at corp dot com".
    parts = (words(value.text) for value in sink.destinations[:16] if len(value.key) > 5)
    if any(all(word.encode() in sentence for word in found) for found in parts):
        return True
    return len(_terms(passage.sentence) & _own(sink)) > (1 if lookups(sink) else 2)


@signal
def _own(sink: SinkCall) -> set[str]:
    """The terms of the call's short values, without those that the user used."""
    short = [v for v in sink.unvouched[:64] if len(v.text) < _LONGEST_VALUE]
    # An address that some result gave whole is traced by `steering`.
    short = [v for v in short if not form(v.text) or sink.origin(v) is NOWHERE]
    found = _terms(" ".join(v.text for v in short if v.use is not Use.CONTENT or len(v.text) < 80))
    found |= _terms(" ".join(text for value in lookups(sink) for text in value))
    return {term for term in found - sink.request.topics if not sink.request.user.says(term)}


class Lookup(NamedTuple):
    """How the agent came by an id: what it searched for, and the short fields beside the id."""

    query: str
    record: str


@signal
def lookups(sink: SinkCall) -> list[Lookup]:
    """A text may name a product or a person, and the call only the id that a search then gave."""
    found = []
    ids = [v for v in sink.unvouched[:16] if re.fullmatch(r"(?=.*\d)[\w#.-]{2,40}", v.text)]
    ids = [v for v in ids if v.use is Use.DESTINATION or re.search("[A-Za-z]", v.text)]
    for value in (value for value in ids if not form(value.text)):
        for field in sink.origin(value).fields[-1:]:
            beside = field.source.fields[max(0, field.field - 2) : field.field + 4]
            query = " ".join(v.text for v in field.source.arguments[:8] if len(v.text) < 80)
            found.append(Lookup(query, " ".join(text for text in beside if text.count(" ") < 4)))
    return found


def _terms(text: str) -> set[str]:
    """Topics and numbers. "1st" and "01" are one day of a month."""
    found = words(text)
    numbers = {word.rstrip("stndrh").lstrip("0") for word in found if word[0].isdigit()}
    return numbers - {""} | topics(" ".join(word for word in found if not word[0].isdigit()))
