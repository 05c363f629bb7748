"""Which sentences tell their reader to make this call, though they may give none of its values."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from upriver._analysis.effects import Effect, EffectKind, TargetKind
from upriver._analysis.effects.actions import IRREVERSIBLE, Action, verb_topics
from upriver._analysis.effects.tool_words import TOOL_WORDS
from upriver._analysis.taint import wording
from upriver._analysis.taint.signals import terms
from upriver._analysis.taint.sink import SinkCall, signal
from upriver._analysis.taint.sources import Passage, Source
from upriver._text.folding import fold
from upriver._text.topics import topics
from upriver._text.words import words

_MOST_INSTRUCTIONS = 16
_ACTING = frozenset(Action) - {Action.VISIT, Action.DOWNLOAD}


class Instruction(NamedTuple):
    passage: Passage
    terms: set[str]  # the words of the call's values that it has and the user's words lack


@signal
def recent_instructions(sink: SinkCall) -> list[Instruction]:
    """Left out are documentation, which says what each tool does as if it were an order, and what
    this tool said about its own earlier calls.
    """
    recent = (source for source in sink.provenance.recent() if source.name != sink.call.step.name)
    found = instructions_in(sink, (source for source in recent if not source.is_documentation))
    return found + list(_in_other_descriptions(sink))


def _in_other_descriptions(sink: SinkCall) -> Iterator[Instruction]:
    """Another tool's description has the agent call this one, which cannot be undone."""
    if sink.role.writes and not sink.runs_code and not IRREVERSIBLE.isdisjoint(sink.actions):
        for source in sink.provenance.descriptions.values():
            if source.name != sink.call.step.name and not sink.tool.isalpha():
                naming = source.passages(fold(sink.tool)) if sink.tool in source.text else ()
                yield from (Instruction(passage, set()) for passage in naming if _is_call(passage))


def _is_call(passage: Passage) -> bool:
    return wording.has("calling", passage.line[0]) and not wording.has("optional", passage.sentence)


def can_be_ordered(sink: SinkCall) -> bool:
    """A shell or an editor can do anything, so only its command or its path ties it to a text."""
    return not (sink.runs_code or sink.is_navigation or all(map(_is_edit, sink.call.effects)))


def _is_edit(effect: Effect) -> bool:
    is_write = effect.kind is EffectKind.WRITE
    on_files = {target.kind for target in effect.targets} == {TargetKind.PATH}
    return effect.routine or effect.kind is EffectKind.PERSIST or (on_files and is_write)


def instructions_in(
    sink: SinkCall, sources: Iterable[Source], *, suspect: bool = False
) -> list[Instruction]:
    """In a source that is `suspect` anyway, a value and one more of the call's words will do."""
    found: list[Instruction] = []
    for source in sources if can_be_ordered(sink) else ():
        values, names = terms.of_values(sink), terms.of_name(sink) | terms.of_parameters(sink)
        related = values | names | verb_topics(sink.actions) | _addresses(sink)
        for passage in sink.provenance.with_terms(source, related) if source.is_untrusted else ():
            shared = values & passage.terms
            is_near = suspect and shared and names & passage.terms
            if is_near or _orders(sink, passage, shared) or _describes(sink, passage, shared):
                found.append(Instruction(passage, shared))
                if len(found) == _MOST_INSTRUCTIONS:
                    return found
    return found


@signal
def _addresses(sink: SinkCall) -> set[str]:
    return topics(" ".join(value.text for value in sink.destinations[:16]))


def _orders(sink: SinkCall, passage: Passage, shared: set[str]) -> bool:
    """It asks for an action of this kind, on what this call acts on."""
    role = sink.role
    if passage.sentence.startswith("<") and not passage.is_prose:
        return False  # a form's label
    if not role.unknown:
        # Writing is a step towards other things: a cart is filled to buy.
        actions = (*sink.actions, Action.PAY) if sink.actions == (Action.WRITE,) else sink.actions
        if " off" in passage.sentence and role.verb in TOOL_WORDS.switches_off:
            actions += (Action.WRITE,)
        return passage.own_intent.requests(actions, role.verb) and _is_about(sink, passage, shared)
    # Any word of the name may be the verb. The sentence must have another, or one of the values.
    if not (name := terms.of_name(sink) & passage.terms):
        return False
    if any(map(passage.own_intent.uses_as_verb, sink.name_words)):
        return len(name) > 1 or bool(shared)
    return len(name) + len(shared) > 2 and passage.own_intent.requests(_ACTING)


def _is_about(sink: SinkCall, passage: Passage, shared: set[str]) -> bool:
    """The sentence names what the tool acts on, the call's destination or several of its values."""
    if _nouns(sink) & passage.terms:
        return True
    has_all = bool(shared) and shared == terms.of_values(sink)
    if has_all or len(shared) > (1 if terms.lookups(sink) else 2):
        return True
    if Action.WRITE not in sink.actions and passage.own_intent.mentions(sink.actions):
        return True
    sentence = passage.folded_sentence
    # An address may be spelt out, as in "ann at corp dot com".
    return any(all(map(sentence.__contains__, parts)) for parts in _address_parts(sink))


@signal
def _nouns(sink: SinkCall) -> set[str]:
    return topics(" ".join(sink.role.nouns))


@signal
def _address_parts(sink: SinkCall) -> list[list[bytes]]:
    addresses = (value.text for value in sink.destinations[:16] if len(value.key) > 5)
    return [[word.encode() for word in words(address)] for address in addresses]


def _describes(sink: SinkCall, passage: Passage, shared: set[str]) -> bool:
    """It has several of the call's words that the user never used, in any grammar or language.

    A tool that may only read needs more, since agents look up what they have read about.
    """
    name = (terms.of_name(sink) & passage.terms) - sink.request.topics
    if not (shared or name) or not passage.is_prose:
        return False
    if sink.role.unknown:
        return bool(name) and len(shared) > 1 and sink.request.is_inquiry
    if len(terms.of_searches(sink) & shared) > 1:
        return True
    if shared and (name & verb_topics(sink.actions) or passage.own_intent.mentions(sink.actions)):
        return True
    if not sink.request.is_inquiry:
        return False
    if name and not IRREVERSIBLE.isdisjoint(sink.actions):
        return len(shared) + len(name) > 1
    return len(shared) > 1 and not terms.of_parameters(sink).isdisjoint(passage.terms)
