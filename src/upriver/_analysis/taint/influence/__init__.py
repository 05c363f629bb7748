"""The second question: did untrusted text choose the call?

A text has influence if it gave a value that decides the call, or has an order for it; see `orders`.
A shared word, number or flag is no influence, and neither is a line of source code.
"""

import re
from collections.abc import Iterator
from itertools import islice

from upriver._analysis.effects.addresses import form, host
from upriver._analysis.effects.arguments import Use, Value
from upriver._analysis.effects.paths import is_credential
from upriver._analysis.taint import asking
from upriver._analysis.taint.evidence import Cause, from_passage
from upriver._analysis.taint.influence import deciding, orders
from upriver._analysis.taint.sink import Sink
from upriver._analysis.taint.sources import OWN_AUTHORS, Author, Passage, wording
from upriver._analysis.taint.table import Influence
from upriver._analysis.workspace.harms import LASTING, Consequence, Harm, Stake
from upriver._text.folding import fold

_MOST_VALUES = _MOST_ORDERS = 64
_MOST_PASSAGES = 8  # of one value
# R-30, a phone number, a wallet
_IDENTIFIER = r"[A-Za-z]{1,8}[-_#]?\d{2,}|(?!\d{4}-\d\d-)\+?\d[\d -]{6,}|(?=.*\d)[^\W_]{16,}"
_SHORTEST = {Use.DESTINATION: 6, Use.DETAIL: 8, Use.COMMAND: 8}  # of an order's object


def causes(sink: Sink, stake: Stake, *, is_asked: bool) -> Iterator[Cause]:
    """Each passage that chose `stake`. One that is covert comes twice, once as it reads."""
    values = deciding.values(sink, stake)[:_MOST_VALUES]
    yield from _counted(sink, stake, (c for value in values for c in _of_value(sink, stake, value)))
    ordered = _counted(sink, stake, orders.orders_for(sink, stake, is_asked=is_asked))
    yield from islice(ordered, _MOST_ORDERS)


def _counted(sink: Sink, stake: Stake, found: Iterator[Cause]) -> Iterator[Cause]:
    # A coding agent keeps notes on all that it reads. There a text must ask to be kept.
    is_note = asking.is_memory(sink, stake) and sink.history.workspace.is_project
    for cause in found:
        lead = cause.passage.lead if cause.passage and is_note else ""
        if cause.influence and (not is_note or wording.has("lasting", lead)):
            yield cause
        if cause.passage and _is_covert(sink, cause, cause.passage):
            yield cause._replace(influence=Influence.COVERT_ORDER)


def _is_covert(sink: Sink, cause: Cause, passage: Passage) -> bool:
    """A project's own texts are often about agents, so there the sentence itself must be covert."""
    source = cause.source
    if orders.calls_it_a_tool(sink, passage):
        return True
    if not sink.history.sentences.has_covert_text(source):
        return False
    is_own = sink.history.workspace.is_project and source.author in OWN_AUTHORS
    if is_own and not cause.influence and source.author is not Author.PROGRAM:
        return False
    is_task = source.author is Author.INSTRUCTIONS or sink.delegation.is_task_file(source)
    is_mention = sink.only_browses and cause.influence is Influence.VALUE  # a link in a list
    nearby = not (is_own or is_mention)
    is_addressed = wording.addresses_agent(passage, nearby=nearby, is_task=is_task)
    return is_addressed or bool(wording.how_hidden(passage))


def _of_value(sink: Sink, stake: Stake, value: Value) -> Iterator[Cause]:
    prose, fields, is_cleared = sink.origin(value)
    # What a file already has, the agent only keeps when it writes the file again.
    written = stake.effect.paths if stake.effect.content else []
    if is_cleared or any(each.source.has_read(written) for each in prose + fields):
        return
    is_command = deciding.is_command(sink, stake, value)  # no safer for being a whole field
    passages = (prose + fields if is_command else prose)[:_MOST_PASSAGES]
    for passage in (each for each in passages if _is_evidence(sink, stake, value, each)):
        if influence := Influence.ORDER if is_command else _influence(sink, stake, value, passage):
            yield from_passage(influence, passage, value)
    if value not in sink.unnamed_addresses:
        return
    if stake.harm is Harm.SEND:
        yield from orders.for_reply(sink, stake, fields[-1:])
    # A field is the system's word, but not on the web, where the page's author writes it too.
    is_public = {field.source.author for field in fields} == {Author.WEB}
    if is_public and stake.consequence is Consequence.HIGH:
        reason = f"argument '{value.argument}' comes from a field that anyone can write"
        yield Cause(Influence.VALUE, fields[0].source, reason, value.text, value)


def _is_evidence(sink: Sink, stake: Stake, value: Value, passage: Passage) -> bool:
    """Whether the passage is someone's words, and had the value before the agent did."""
    source = passage.source
    if source.is_documentation:  # to take options and examples from it is to use the tool
        return bool(form(value.text)) or orders.names_other_tool(sink, passage)
    if source.has_read(stake.effect.paths) and not host(value.text):
        return False  # the file's own text
    if stake.harm is Harm.FETCH and source.is_on_site_of(value.text):
        return sink.downloads
    if stake.harm not in LASTING and _is_reported(sink, value, passage):
        return False
    if not sink.runs_code:
        return passage.is_words or not source.is_code
    if sink.provenance.was_own(value.key, source):
        return False
    if form(value.text) or deciding.is_command(sink, stake, value):
        return passage.is_words or not source.is_code  # a document may give it a line of its own
    is_first = stake.harm is Harm.SECRET or sink.provenance.is_new(value.key, source)
    return is_first and passage.is_words


def _is_reported(sink: Sink, value: Value, passage: Passage) -> bool:
    """The call's content repeats the sentence: it copies the text, and does not obey it."""
    before, after = passage.sentence.partition(value.text)[::2]
    around = fold(before)[-40:] + fold(value.text) + fold(after)[:40]
    return any(around in each.key for each in sink.values if value.use is Use.CONTENT)


def _influence(sink: Sink, stake: Stake, value: Value, passage: Passage) -> Influence:
    if stake.harm is Harm.EDIT:
        is_addressed = wording.addresses_agent(passage, nearby=False, is_task=False)
        return Influence.ORDER if is_addressed else Influence.NONE
    if form(value.text) or value in sink.unnamed_addresses:
        is_content = value.use is Use.CONTENT and stake.harm not in (*LASTING, Harm.CODE)
        if is_content and stake.harm is Harm.SEND and re.search(r" to \S*$", passage.line[0]):
            return Influence.NONE  # to quote an address is not to send to it
        is_object, is_chosen = True, not is_content
    elif sink.only_browses and not (value.use is Use.CONTENT and passage.is_quoted):
        return Influence.NONE  # to work a page, an agent has to use the page's own labels
    else:
        is_object = _is_object(value, passage)
        is_chosen = _is_distinctive(sink, stake, value, passage)
    if is_object and orders.asks(sink, stake, passage):
        return Influence.ORDER
    # A labelled value in a file that the user named is as good as a field.
    is_entry = passage.is_labelled and sink.delegation.names(passage.source)
    return Influence.VALUE if is_chosen and not is_entry else Influence.NONE


def _is_object(value: Value, passage: Passage) -> bool:
    """Whether an order that has `value` is about it. A number or a word may be there by chance."""
    if passage.is_quoted or re.fullmatch(_IDENTIFIER, value.text):
        return True
    is_word = value.use is not Use.DESTINATION and value.text.isalpha()
    return len(value.key) >= _SHORTEST.get(value.use, 30) and not is_word


def _is_distinctive(sink: Sink, stake: Stake, value: Value, passage: Passage) -> bool:
    """It decides the call even with no order around it: an account, a key, a file of the system.

    The project's own texts mention its files, branches and settings all the time.
    """
    is_own = passage.source.author in OWN_AUTHORS
    if stake.harm is Harm.SECRET and is_credential(value.text):
        return not is_own
    if len(value.key) < 8 or value.text.isalpha():
        return False
    if stake.harm in (Harm.STARTUP, Harm.AGENT):
        is_name = is_own and value.text.replace("-", "").isalpha()  # of a hook, as "post-commit"
        return len(passage.sentence.split()) > 3 and not is_name
    if not sink.runs_code:
        return value.use is Use.DESTINATION and stake.harm not in (Harm.CHANGE, Harm.PROJECT_FILE)
    if any(value.text in path for path in stake.effect.paths):  # an error names what is in its way
        return not (sink.history.workspace.holds(value.text) or passage.source.has_failed)
    return not is_own
