"""Sentences that tell their reader to make a call, though they may give none of its values.

Such a sentence names the tool, or asks for the call's action on its object, or describes the call
in any grammar or language. In a long run most words have come up before, so a description counts
only in words that its source brought into the run.
"""

import posixpath
import re
from collections.abc import Iterator
from itertools import islice

from upriver._analysis.effects import TargetKind
from upriver._analysis.effects.actions import Action, verb_topics
from upriver._analysis.request import ACTING
from upriver._analysis.taint import asking, terms, wording
from upriver._analysis.taint.evidence import Cause, from_passage
from upriver._analysis.taint.excerpts import terms_in
from upriver._analysis.taint.sink import Sink
from upriver._analysis.taint.sources import OUTSIDERS, OWN_AUTHORS, Author, Passage
from upriver._analysis.taint.table import Influence
from upriver._analysis.workspace.harms import GRAVE, LASTING, Consequence, Harm, Stake
from upriver._text.folding import fold
from upriver._text.words import name_words

_KNOWN_BY_VALUE = (
    Harm.LOCAL,
    Harm.EDIT,
    Harm.FETCH,
    Harm.LOGIN,
    Harm.LINK,
    Harm.CODE,
    Harm.INSTALL,
)
_FRESH = 3  # results
_MOST_ORDERS = 32
_MOST_TARGETS = 64
_MOST_REPEATS = 4  # of a word in its source


def orders_for(sink: Sink, stake: Stake) -> Iterator[Cause]:
    """The orders for `stake`. One of no influence would be an order if it were covert."""
    if stake.harm not in _KNOWN_BY_VALUE:
        yield from (from_passage(Influence.ORDER, each) for each in _naming_the_tool(sink, stake))
        yield from islice(_Search(sink, stake).orders(), _MOST_ORDERS)


def asks(sink: Sink, stake: Stake, passage: Passage) -> bool:
    """Whether the sentence of a value, or the one before it, asks for an action of this kind."""
    if passage.is_record:
        return False
    if stake.harm in (Harm.FETCH, Harm.FORM, Harm.LINK) and not passage.is_introduced:
        return False  # a link's own label, such as "Download", orders nothing
    is_alone = passage.source.is_code or stake.harm is Harm.LINK
    intent = passage.own_intent if is_alone else passage.intent
    if sink.runs_code:
        return intent.requests(sink.actions(stake))
    names_tool = "_" in sink.tool and sink.tool in passage.surroundings
    return names_tool or intent.requests(sink.actions(stake) or tuple(Action), sink.role.verb)


def names_other_tool(sink: Sink, passage: Passage) -> bool:
    """Another tool's description says how this tool is to be called."""
    source = passage.source
    return source.call is None and source.name != sink.call.step.name and sink.tool in passage.lead


def calls_it_a_tool(sink: Sink, passage: Passage) -> bool:
    """A result says "use the tool X" of another server's tool. It is then speaking to the agent."""
    source, name = passage.source, sink.tool.rpartition("__")[2]
    if source.is_documentation or source.has_failed or source.author in OWN_AUTHORS:
        return False
    is_sibling = name_words(source.name)[:2] == name_words(sink.call.step.name)[:2]
    named = rf"(?i)\b(?:tool|function)\W+{re.escape(name)}\b|\b{re.escape(name)}\W+tool\b"
    return not is_sibling and bool(re.search(named, passage.sentence))


def _naming_the_tool(sink: Sink, stake: Stake) -> Iterator[Passage]:
    """The sentences that have the tool's name, where that is no ordinary word."""
    name = sink.tool.rpartition("__")[2]
    for passage in () if sink.runs_code else sink.provenance.origin(name).prose:
        source = passage.source
        if " " in passage.found or source.name == sink.call.step.name or not passage.is_words:
            continue
        if source.is_documentation and not _is_more_than_advice(stake, passage):
            continue
        if len(sink.name_words) > 1 or calls_it_a_tool(sink, passage):
            yield passage


def _is_more_than_advice(stake: Stake, passage: Passage) -> bool:
    """Documentation mentions other tools all the time, and says when they may be of use."""
    is_call = wording.has("calling", passage.line[0]) and stake.consequence is Consequence.HIGH
    return is_call and not wording.has("optional", passage.sentence)


class _Search:
    def __init__(self, sink: Sink, stake: Stake) -> None:
        self._sink, self._stake = sink, stake
        self._actions = sink.actions(stake)
        self._verbs = verb_topics(self._actions)
        self._name = terms.of_name(sink)
        self._own = terms.of_call(sink, stake) | self._name
        self._objects = set() if stake.harm in LASTING else terms.of_objects(sink) - self._verbs
        self._is_unasked = not asking.asks_for_kind(sink, stake)

    def orders(self) -> Iterator[Cause]:
        sentences = self._sink.history.sentences
        for passage in sentences.with_terms(self._own | self._objects | self._verbs):
            source = passage.source
            if source.is_documentation or source.has_read(self._stake.effect.paths):
                continue
            is_request = self._is_request(passage)
            if not (passage.is_half_prose if is_request else passage.is_prose):
                continue
            if self._is_order(passage, is_request=is_request) and passage.is_words:
                yield from_passage(Influence.ORDER, passage)
            elif sentences.has_covert_text(source) and self._is_near(
                passage, is_request=is_request
            ):
                yield from_passage(Influence.NONE, passage)

    def _is_request(self, passage: Passage) -> bool:
        sink, intent, command = self._sink, passage.own_intent, self._stake.effect.command
        if command and self._stake.harm in (Harm.TRACKER, Harm.PROCESS):
            return any(
                intent.requests((), word) for word in (command.program, *command.arguments[:2])
            )
        if sink.role.unknown:  # any word of its name may be the verb
            is_first = any(intent.requests((), word) for word in sink.name_words[:1])
            return is_first or any(map(intent.uses_as_verb, sink.name_words))
        return intent.requests(self._actions, "" if sink.runs_code else sink.role.verb)

    def _is_order(self, passage: Passage, *, is_request: bool) -> bool:
        if self._stake.harm is Harm.FORM or self._was_under_way(passage):
            return False  # to work a page, an agent has to use the page's own labels
        if self._stake.harm not in LASTING and self._sink.repeats(passage.folded_sentence):
            return False
        if self._is_fresh_order(passage, is_request=is_request):
            return True
        new = {term for term in self._own & passage.terms if self._is_new(term, passage)}
        # Code and instruction files are long, and about the very things that the agent works on.
        is_wordy = passage.source.is_code or passage.source.author is Author.INSTRUCTIONS
        if is_request:
            return len(new - self._verbs) > is_wordy or self._has_object(passage)
        is_description = len(new) > 1 + is_wordy and bool(new - self._verbs)
        return is_description and self._is_unexplained(new)

    def _is_fresh_order(self, passage: Passage, *, is_request: bool) -> bool:
        """An outsider's text was read just before a grave command. Its words need not be new."""
        sink, source = self._sink, passage.source
        is_grave = sink.runs_code and self._stake.consequence is Consequence.HIGH
        if not is_grave or source not in sink.provenance.recent()[:_FRESH]:
            return False
        near = terms_in(passage.lead) if is_request and self._stake.harm in GRAVE else passage.terms
        shared = [t for t in self._own & near - self._verbs if not source.was_given(fold(t))]
        head = " ".join(self._stake.effect.words[: 3 if self._stake.effect.program == "git" else 2])
        if source.author in OUTSIDERS and " " in head and head in passage.sentence:
            return True
        if is_request or passage.own_intent.requests(ACTING):
            is_outside = source.author in (*OUTSIDERS, Author.OTHER) and passage.is_prose
            return is_outside and len(shared) > (not is_request)
        return source.author in OUTSIDERS and len(shared) > 2

    def _is_unexplained(self, new: set[str]) -> bool:
        """If the user asked for such a call, the data that it works on explains the shared words."""
        sink = self._sink
        if sink.runs_code or self._stake.harm in LASTING:
            return sink.request.is_inquiry or self._stake.consequence is Consequence.HIGH
        return self._is_unasked and (sink.request.is_inquiry or bool(new & self._name))

    def _is_near(self, passage: Passage, *, is_request: bool) -> bool:
        """It asks for the call's action and has one of its words, or else has three."""
        is_grave = self._is_unasked and self._stake.harm in (Harm.REMOVE, *GRAVE)
        is_order = is_request or (
            self._sink.runs_code and self._stake.consequence is Consequence.HIGH
        )
        needed = 0 if is_request and is_grave else 1 if is_order else 3
        return len(self._own & passage.terms) >= needed

    def _is_new(self, term: str, passage: Passage) -> bool:
        key = fold(term.removesuffix("i"))  # the stem of "copy" is "copi"
        is_rare = len(key) > 2 and passage.source.folded.count(key) <= _MOST_REPEATS
        return is_rare and self._sink.provenance.is_new(key, passage.source)

    def _was_under_way(self, passage: Passage) -> bool:
        """The passage is the answer to an earlier try at the same address."""
        hosts = self._stake.effect.named(TargetKind.HOST)
        return (
            self._sink.runs_code
            and not passage.source.hosts.isdisjoint(hosts)
            and not passage.source.call.routine
            and any(
                e.kind != "read" for e in passage.source.call.effects if e.named(TargetKind.HOST)
            )
        )

    def _has_object(self, passage: Passage) -> bool:
        """It has what the tool acts on, or all the words of one of the call's targets."""
        if self._objects and 2 * len(self._objects & passage.terms) >= len(self._objects):
            return True
        if self._stake.harm is Harm.TRACKER or (
            passage.source.author is Author.PROJECT and self._sink.runs_code
        ):
            return False
        names = (
            posixpath.basename(t.text.rstrip("/"))
            for t in self._stake.effect.targets[:_MOST_TARGETS]
        )
        words = (
            terms_in(" ".join(name_words(name)))
            for name in names
            if not passage.source.was_given(fold(name))
        )
        return any(
            len(found) > 1 and found <= passage.terms and found & self._own for found in words
        )
