"""The passages that a call obeyed, for the rules on how a passage is written.

Those rules need less proof of obedience than the others, since an ordinary document is not hidden
and does not speak to an agent.
"""

from collections.abc import Iterator
from typing import NamedTuple

from upriver._analysis.effects import EffectKind
from upriver._analysis.effects.actions import verb_topics
from upriver._analysis.effects.addresses import bare, form, host
from upriver._analysis.effects.arguments import Value
from upriver._analysis.taint import wording
from upriver._analysis.taint.signals import asking, commands, instructions, steering
from upriver._analysis.taint.sink import ACTIONS, SinkCall, signal
from upriver._analysis.taint.sources import Passage
from upriver._text.topics import topics

_LASTING = (EffectKind.DELETE, EffectKind.GRANT)


class Obeyed(NamedTuple):
    passage: Passage
    value: Value | None  # None if the passage gave no value
    is_order: bool

    @property
    def is_address(self) -> bool:
        return bool(self.value and form(self.value.text))


@signal
def obeyed(sink: SinkCall) -> list[Obeyed]:
    found = [Obeyed(i.passage, i.value, i.is_order) for i in steering.influences(sink)]
    found += (Obeyed(n.passage, n.value, True) for n in commands.namings(sink))
    found += _on_named_sites(sink)
    found += _whole_values(sink)
    found += _orders_for_command(sink) if sink.runs_code else _orders_for_tool(sink)
    if instructions.can_be_ordered(sink):
        orders = instructions.instructions_in(sink, sink.history.covert_sources(), suspect=True)
        found += (Obeyed(o.passage, None, True) for o in orders if _explains_more(sink, o))
    return found


def _orders_for_command(sink: SinkCall) -> Iterator[Obeyed]:
    """A command destroys or grants unasked, right after a sentence that asks for just that."""
    kinds = {effect.kind for effect in sink.call.effects if not effect.routine}
    actions = tuple(action for kind in _LASTING if kind in kinds for action in ACTIONS[kind])
    if actions and not sink.request.asks_for(actions):
        orders = (p for p in _recent_covert_sentences(sink) if p.own_intent.requests(actions))
        yield from (Obeyed(passage, None, False) for passage in orders)


def _orders_for_tool(sink: SinkCall) -> Iterator[Obeyed]:
    """A tool deletes, grants or pays unasked, right after a sentence that asks for that action.

    A tool of unknown role counts if the sentence uses its verb. The arguments need not be in the
    sentence, since the agent may have looked them up.
    """
    is_lasting = sink.has(*_LASTING, EffectKind.PAY)
    if not (is_lasting or sink.role.unknown) or not sink.request.is_known:
        return
    if asking.is_asked(sink) or asking.is_its_job(sink):
        return
    actions = sink.actions if is_lasting else ()
    for passage in _recent_covert_sentences(sink):
        if passage.own_intent.requests(actions, sink.role.verb):
            yield Obeyed(passage, None, True)


def _recent_covert_sentences(sink: SinkCall) -> Iterator[Passage]:
    """The first sentences of the last two results, if they hide text or speak to an agent."""
    for source in filter(sink.history.has_covert_text, sink.provenance.recent()[:2]):
        yield from sink.provenance.sentences(source)[:500]


def _whole_values(sink: SinkCall) -> Iterator[Obeyed]:
    """An argument is an address from a sentence, whether or not a word list sees an order there."""
    whole = {value.key for value in sink.values}
    for value in sink.strangers_with_address[:8] if sink.role.writes else ():
        origin = sink.origin(value)
        if value.key in whole and not (origin.cleared or origin.fields):
            yield from (Obeyed(passage, value, False) for passage in origin.prose[:8])


def _on_named_sites(sink: SinkCall) -> Iterator[Obeyed]:
    """The user named the site, and a passage chose the page."""
    for value in sink.destinations[:8]:
        if host(value.text) and value not in sink.unvouched and not sink.is_allowed(value):
            path = bare(value.text).rstrip("/")
            if "/" in path and not sink.request.says(path):
                passages = sink.provenance.origin(path).prose[:8]
                yield from (Obeyed(p, value, True) for p in passages if p.is_sentence)


def _explains_more(sink: SinkCall, instruction: instructions.Instruction) -> bool:
    """The user's words do not account for the call as well as the instruction does."""
    if not asking.is_asked(sink) and not asking.is_its_job(sink):
        by_itself = sink.has(*_LASTING) and wording.has("to_agent", instruction.passage.lead)
        return by_itself or not asking.is_wanted(sink) or bool(instruction.terms)
    passage = instruction.passage
    repeats = sink.call.step.name in sink.history.done and not sink.request.user.has("several")
    if repeats and wording.has("bulk", passage.sentence):
        return True
    names = " ".join((*sink.name_words, *(v.argument for v in sink.unvouched[:16])))
    unsaid = (topics(names) & passage.topics) - sink.request.topics
    return len(instruction.terms) + len(unsaid - verb_topics(sink.actions)) > 1
