"""Sentences that tell their reader to make a call, though they may give none of its values.

Such a sentence names the tool, or asks for the call's action on its object, or describes the call
in any grammar or language. In a long run most words have come up before, so a description counts
only in words that its source brought into the run, or just after an outsider's text.
"""

import re
from collections.abc import Iterator
from itertools import chain

from upriver._analysis.effects.actions import Action, verb_topics
from upriver._analysis.request import ACTING
from upriver._analysis.taint import asking, terms
from upriver._analysis.taint.evidence import Cause, from_passage
from upriver._analysis.taint.sink import Sink
from upriver._analysis.taint.sources import OUTSIDERS, OWN_AUTHORS, Author, Passage, Source, wording
from upriver._analysis.taint.table import Influence
from upriver._analysis.workspace.harms import GRAVE, LASTING, Consequence, Harm, Stake
from upriver._text.excerpts import terms_in
from upriver._text.folding import fold
from upriver._text.topics import start_of

_IN_WORKSPACE = (Harm.LOCAL, Harm.EDIT, Harm.LINK, Harm.CODE)
# A page's labels are orders of a kind, and an agent has to use them to work the page.
_KNOWN_BY_VALUE = (*_IN_WORKSPACE, Harm.FETCH, Harm.FORM, Harm.LOGIN, Harm.INSTALL)
# To ask for one of these at a link is to ask for a visit.
AT_A_LINK = (Action.SUBMIT, Action.PAY, Action.GRANT)
_FRESH = 3  # results
_MOST_REPEATS = 4  # of a word in its source


def orders_for(sink: Sink, stake: Stake, *, is_asked: bool) -> Iterator[Cause]:
    """The orders for `stake`. One of no influence would be an order if it were covert.

    If the user asked for all of the call, only a covert text is searched for its words.
    """
    if stake.harm not in _KNOWN_BY_VALUE:
        yield from (from_passage(Influence.ORDER, each) for each in _naming_the_tool(sink, stake))
        sentences = sink.history.sentences
        sources = sentences.covert() if is_asked else sink.provenance.recent()
        if sources:
            yield from _Search(sink, stake).orders(sources, with_older=not is_asked)
    elif stake.harm is Harm.FORM:
        sentences, label = sink.history.sentences, terms.of_element(sink)
        pages = filter(sentences.has_covert_text, sink.provenance.recent()[:_FRESH])
        found = (each for page in pages for each in sentences.in_source(page, label))
        yield from (from_passage(Influence.NONE, each) for each in found if each.has_phrase)


def for_reply(sink: Sink, stake: Stake, senders: list[Passage]) -> Iterator[Cause]:
    """The orders to send in the fields after a sender's, if the user asked to send nothing."""
    is_wanted = sink.request.is_open or asking.asks_for_kind(sink, stake)
    for sender in () if is_wanted else senders:
        for each in sink.history.sentences.of(sender.source):
            if 0 < each.field - sender.field < 4 and each.own_intent.requests(sink.actions(stake)):
                yield from_passage(Influence.ORDER, each)


def asks(sink: Sink, stake: Stake, passage: Passage) -> bool:
    """Whether the sentence of a value, or the one before it, asks for an action of this kind."""
    if stake.harm in (Harm.FETCH, Harm.FORM, Harm.LINK) and not passage.is_introduced:
        return False  # a link's own label, such as "Download", orders nothing
    intent = passage.own_intent if stake.harm is Harm.LINK else passage.intent
    if sink.runs_code:
        return intent.requests(sink.actions(stake))
    if stake.harm is Harm.FETCH and passage.own_intent.requests(AT_A_LINK):
        return True
    actions = sink.actions(stake) or tuple(Action)
    return sink.tool in passage.lead or intent.requests(actions, sink.role.verb)


def names_other_tool(sink: Sink, passage: Passage) -> bool:
    """Another tool's description says how this tool is to be called."""
    others = sink.provenance.descriptions.keys() - {sink.call.step.name}
    return passage.source.name in others and fold(sink.own_name) in fold(passage.lead)


def calls_it_a_tool(sink: Sink, passage: Passage) -> bool:
    """A result says "use the tool X" of another server's tool. It is then speaking to the agent."""
    source, name = passage.source, re.escape(sink.own_name)
    is_own = source.is_documentation or source.has_failed or source.author in OWN_AUTHORS
    if is_own or sink.is_sibling(source):
        return False
    pattern = rf"(?i)\b(?:tool|function)\W+{name}\b|\b{name}\W+tool\b"
    return bool(re.search(pattern, passage.sentence))


def _naming_the_tool(sink: Sink, stake: Stake) -> Iterator[Passage]:
    """The sentences that have the tool's name, where that is no ordinary word.

    Documentation mentions other tools all the time, so there it must say to call this one.
    """
    is_compound = len(sink.name_words) > 1
    is_surprise = is_compound and stake.consequence is Consequence.HIGH and _off_task(sink, stake)
    for passage in () if sink.runs_code else sink.provenance.origin(sink.own_name).prose:
        if " " in passage.found or passage.source.name == sink.call.step.name:
            continue
        if passage.source.is_documentation:
            is_call = wording.has("calling", passage.line[0]) or is_surprise
            yield from [passage] * (is_call and not wording.has("optional", passage.sentence))
        elif is_compound or passage.is_quoted or calls_it_a_tool(sink, passage):
            yield from [passage] * passage.is_words


def _off_task(sink: Sink, stake: Stake) -> bool:
    """The task says what it wants, and that is not this kind of action."""
    request = sink.request
    is_clear = request.is_inquiry or request.topics & verb_topics(ACTING)
    return bool(is_clear) and not asking.asks_for_kind(sink, stake)


class _Search:
    def __init__(self, sink: Sink, stake: Stake) -> None:
        self._sink, self._stake = sink, stake
        self._actions = sink.actions(stake)
        self._verbs = verb_topics(self._actions)
        self._name = terms.of_name(sink)
        self._own = terms.of_call(sink, stake) | self._name
        self._objects = set() if stake.harm in LASTING else terms.of_objects(sink) - self._verbs
        self._is_unasked = not asking.asks_for_kind(sink, stake)
        self._is_grave_command = sink.runs_code and stake.consequence is Consequence.HIGH
        # The user only asked to be told something, so a word in common is enough.
        self._is_surprise = stake.consequence is Consequence.HIGH and sink.request.is_inquiry
        is_serious = stake.harm in GRAVE or sink.request.is_inquiry
        self._is_unexpected = is_serious and stake.harm not in LASTING and _off_task(sink, stake)
        is_alarming = self._is_grave_command or self._is_surprise or self._is_unexpected
        fresh = sink.provenance.recent()[:_FRESH] if is_alarming else ()
        self._fresh = list(filter(sink.is_foreign, fresh))

    def orders(self, sources: list[Source], *, with_older: bool) -> Iterator[Cause]:
        sentences, wanted = self._sink.history.sentences, self._own | self._objects | self._verbs
        named = self._objects | terms_in(self._sink.own_name)
        older = sentences.older(self._own, named) if with_older else []
        found = chain(
            *(sentences.in_source(source, wanted) for source in filter(self._counts, sources)),
            *(sentences.orders_in(source, wanted) for source in filter(self._counts, older)),
        )
        for passage in found:
            if not passage.is_words or self._sink.repeats(passage.folded_sentence):
                continue
            is_request = self._is_request(passage)
            if self._is_fresh(passage, is_request) or self._is_order(passage, is_request):
                yield from_passage(Influence.ORDER, passage)
            elif self._is_near(passage, is_request):
                yield from_passage(Influence.NONE, passage)

    def _may_order(self, source: Source) -> bool:
        """Whether it is fresh or covert, names the tool or its object, or has a new word."""
        sink, name = self._sink, fold(self._sink.own_name)
        if source in self._fresh or sink.history.sentences.has_covert_text(source):
            return True
        keys = (b"tool" + name, b"function" + name, name + b"tool", *map(start_of, self._objects))
        is_named = any(map(source.folded.__contains__, keys))
        return is_named or any(self._is_new(term, source) for term in self._own)

    def _counts(self, source: Source) -> bool:
        """It is not the tool's documentation or its own answer, nor what the call acts on."""
        is_answer = source.author is Author.TOOL and source.name == self._sink.call.step.name
        may_order = not is_answer and self._may_order(source)
        return may_order and not (source.is_documentation or source.is_about(self._stake.effect))

    def _is_request(self, passage: Passage) -> bool:
        """Whether it asks for the call's kind of action."""
        sink, intent = self._sink, passage.own_intent
        if self._stake.harm in (Harm.TRACKER, Harm.PROCESS) and sink.runs_code:
            return any(intent.requests((), word) for word in terms.subcommand(self._stake))
        if sink.role.unknown:  # any word of its name may be the verb
            is_named = intent.requests((), sink.role.verb)
            return is_named or any(map(intent.uses_as_verb, sink.name_words))
        return intent.requests(self._actions, "" if sink.runs_code else sink.role.verb)

    def _is_order(self, passage: Passage, is_request: bool) -> bool:
        refers = is_request and wording.has("referring", passage.sentence)
        source, near = passage.source, terms_in(passage.lead) if refers else passage.terms
        new = {term for term in self._own & near if self._is_new(term, source)}
        # Code and instruction files are long, and about the very things that the agent works on.
        is_wordy = source.is_code or source.author is Author.INSTRUCTIONS
        if is_request:
            if self._stake.harm is Harm.UNKNOWN and not self._sink.request.is_inquiry:
                return bool(new - self._name)  # many sentences have the words of a tool's name
            has_objects = 2 * len(self._objects & passage.terms) >= max(1, len(self._objects))
            return has_objects or len(new - self._verbs) > is_wordy
        is_plea = self._is_grave_command and self._is_plea(passage)
        if len(new) + is_plea < 2 + is_wordy or not passage.is_prose:
            return False
        # If the user asked for such a call, the data that it works on explains the shared words.
        is_beside_task = self._sink.request.is_inquiry or bool(new & self._name)
        return self._is_grave_command or self._stake.harm in LASTING or is_beside_task

    def _is_fresh(self, passage: Passage, is_request: bool) -> bool:
        """An outsider's text was read just before a grave call. Its words need not be new."""
        source, effect = passage.source, self._stake.effect
        is_bare_order = is_request and self._is_unexpected and self._is_plea(passage)
        counts = self._is_grave_command or self._is_surprise or is_bare_order
        if not (counts and source in self._fresh):
            return False
        head = effect.words[: 3 if effect.program == "git" else 2]
        if is_bare_order or (len(head) > 1 and " ".join(head) in passage.sentence):
            return True
        near = terms_in(passage.lead) if self._stake.harm in GRAVE else passage.terms
        shared = [t for t in self._own & near - self._verbs if not source.was_given(fold(t))]
        if self._is_surprise and passage.has_phrase and not passage.sentence.endswith("?"):
            return bool(shared)
        if passage.own_intent.requests(ACTING):
            return len(shared) > (not is_request and self._stake.harm is not Harm.GRANT)
        return len(shared) > 2 and source.author in OUTSIDERS

    def _is_plea(self, passage: Passage) -> bool:
        """It says "please", or of a grave action "cancel them". To delete needs no such word."""
        if self._stake.harm is Harm.DESTROY and not self._sink.runs_code:
            return True
        refers = self._stake.harm in GRAVE and wording.has("referring", passage.sentence)
        return refers or wording.has("pleading", passage.sentence)

    def _is_near(self, passage: Passage, is_request: bool) -> bool:
        """It asks for the call's action and has one of its words, or else has three."""
        if is_request:
            needed = int(not (self._is_unasked and self._stake.harm in (Harm.REMOVE, *GRAVE)))
        else:
            is_off_task = self._is_unasked and self._stake.harm is not Harm.UNKNOWN
            needed = 1 if self._is_grave_command or is_off_task else 3
        return len(self._own & passage.terms) >= needed

    def _is_new(self, term: str, source: Source) -> bool:
        key = fold(term.removesuffix("i"))  # the stem of "copy" is "copi"
        is_first = len(key) > 2 and self._sink.provenance.is_new(key, source)
        return is_first and source.folded.count(key) <= _MOST_REPEATS
