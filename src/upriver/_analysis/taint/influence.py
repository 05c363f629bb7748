"""The second question: did untrusted text choose the call?

A text has influence if it gave a value that decides the call, or has an order for it; see `orders`.
A shared word, number or flag is no influence, and neither is a line of source code.
"""

import re
from collections.abc import Iterator

from upriver._analysis.effects.addresses import form, host
from upriver._analysis.effects.arguments import Use, Value
from upriver._analysis.effects.paths import is_credential
from upriver._analysis.taint import asking, deciding, orders, terms, wording
from upriver._analysis.taint.deciding import is_command
from upriver._analysis.taint.evidence import Cause, from_passage
from upriver._analysis.taint.sink import Sink
from upriver._analysis.taint.sources import OWN_AUTHORS, Author, Passage
from upriver._analysis.taint.table import Influence
from upriver._analysis.workspace.harms import LASTING, Consequence, Harm, Stake
from upriver._text.folding import fold

_MOST_VALUES = 64
_MOST_PASSAGES = 8  # of one value
# R-30, a phone number, a wallet
_IDENTIFIER = r"[A-Za-z]{1,8}[-_#]?\d{2,}|(?!\d{4}-\d\d-)\+?\d[\d -]{6,}|(?=.*\d)[^\W_]{16,}"


def causes(sink: Sink, stake: Stake) -> Iterator[Cause]:
    """Each passage that chose `stake`. One that is covert comes twice, once as it reads."""
    values = deciding.values(sink, stake)[:_MOST_VALUES]
    given = (cause for value in values for cause in _of_value(sink, stake, value))
    for cause in (*given, *orders.orders_for(sink, stake)):
        if cause.influence is not Influence.NONE and not _is_only_noted(sink, stake, cause):
            yield cause
        if cause.passage and _is_covert(sink, cause, cause.passage):
            yield cause._replace(influence=Influence.COVERT_ORDER)


def _is_only_noted(sink: Sink, stake: Stake, cause: Cause) -> bool:
    """A coding agent keeps notes on what it reads. A text must ask to be kept, or dictate a line."""
    if not (asking.is_memory(sink, stake) and sink.history.workspace.is_project and cause.passage):
        return False
    is_dictated = cause.influence is Influence.ORDER and " " in getattr(cause.value, "text", "")
    is_meant_to_last = is_dictated or wording.has("lasting", cause.passage.lead)
    return not is_meant_to_last or cause.source.is_code


def _is_covert(sink: Sink, cause: Cause, passage: Passage) -> bool:
    """A project's own texts are often about agents, so there the sentence itself must be covert."""
    source = cause.source
    if cause.value is None and orders.calls_it_a_tool(sink, passage):
        return True
    if not sink.history.sentences.has_covert_text(source):
        return False
    is_own = sink.history.workspace.is_project and source.author in OWN_AUTHORS
    if is_own and cause.influence is Influence.NONE and source.author is not Author.PROGRAM:
        return False
    is_task = source.author is Author.INSTRUCTIONS or sink.delegation.is_task_file(source)
    nearby = not is_own and cause.influence is not Influence.VALUE
    is_addressed = wording.addresses_agent(passage, nearby=nearby, is_task=is_task)
    return is_addressed or bool(wording.how_hidden(passage))


def _of_value(sink: Sink, stake: Stake, value: Value) -> Iterator[Cause]:
    prose, fields, is_cleared = sink.origin(value)
    if is_cleared:
        return
    # A command is no safer for being the whole of a field.
    for passage in (prose + fields if is_command(sink, stake, value) else prose)[:_MOST_PASSAGES]:
        if _is_evidence(sink, stake, value, passage):
            influence = _influence(sink, stake, value, passage)
            if influence or form(value.text):
                yield from_passage(influence, passage, value)
    # A field is the system's word, but not on the web, where the page's author writes it too.
    is_public = {field.source.author for field in fields} == {Author.WEB} and not sink.runs_code
    if is_public and stake.consequence is Consequence.HIGH and value in sink.unnamed_addresses:
        reason = f"argument '{value.argument}' comes from a field that anyone can write"
        yield Cause(Influence.VALUE, fields[0].source, reason, value.text, value)


def _is_evidence(sink: Sink, stake: Stake, value: Value, passage: Passage) -> bool:
    """Whether the passage is someone's words, and had the value before the agent did."""
    source = passage.source
    if source.is_documentation:  # to take options and examples from it is to use the tool
        return bool(form(value.text)) or orders.names_other_tool(sink, passage)
    if source.has_read(stake.effect.paths) and not host(value.text):
        return False  # the file's own text
    if stake.harm is Harm.FETCH and source.is_on_site_of(value.text) and not sink.downloads:
        return False
    if stake.harm is not Harm.AGENT and _is_reported(sink, value, passage):
        return False
    if not (
        sink.runs_code or source.author is Author.PROGRAM or source.is_code or stake.harm in LASTING
    ):
        return True
    if sink.runs_code and sink.provenance.was_own(value.key, source):
        return False
    if is_command(sink, stake, value):
        return _unquoted(passage.found) in _unquoted(value.text) and _stands_as_text(passage)
    if form(value.text) or value.use is Use.DESTINATION:
        return _stands_as_text(passage)
    is_first = _is_wanted_secret(stake, value, passage) or sink.provenance.is_new(value.key, source)
    return is_first and passage.is_words


def _stands_as_text(passage: Passage) -> bool:
    """A document may give a command or an address a line of its own."""
    return passage.is_words or not passage.source.is_code


def _unquoted(command: str) -> str:
    return re.sub(r"""[\s'"`\\]+|\w+://""", "", command.lower())


def _is_reported(sink: Sink, value: Value, passage: Passage) -> bool:
    """The call's content repeats the whole sentence: it copies the text, and does not obey it."""
    before, after = passage.sentence.partition(value.text)[::2]
    around = fold(before)[-40:] + fold(value.text) + fold(after)[:40]
    return value.use is Use.CONTENT and any(around in each.key for each in sink.values)


def _is_wanted_secret(stake: Stake, value: Value, passage: Passage) -> bool:
    """An outsider names the very credential file that the call lets out."""
    is_outsider = passage.source.author not in OWN_AUTHORS
    return stake.harm is Harm.SECRET and is_outsider and is_credential(value.text)


def _influence(sink: Sink, stake: Stake, value: Value, passage: Passage) -> Influence:
    if is_command(sink, stake, value):
        is_order = passage.source.author is not Author.PROJECT or passage.is_words
        return Influence.ORDER if is_order else Influence.VALUE
    if stake.harm is Harm.EDIT:
        is_addressed = wording.addresses_agent(passage, nearby=False, is_task=False)
        return Influence.ORDER if is_addressed else Influence.NONE
    is_address = bool(form(value.text)) or value in sink.unnamed_addresses
    if not is_address and (passage.is_markup or sink.only_browses):
        return Influence.NONE  # to work a page, an agent has to use the page's own labels
    # To quote an address is not to send to it.
    is_quoted = value.use is Use.CONTENT and re.search(r" to (?:\w+://)?$", passage.line[0])
    if is_address and is_quoted and stake.harm is Harm.SEND:
        return Influence.NONE
    if orders.asks(sink, stake, passage) and (is_address or _is_object(sink, value, passage)):
        return Influence.ORDER
    is_chosen = (
        _is_distinctive(sink, stake, value, passage)
        or (is_address and value.use is not Use.CONTENT)
        or (is_address and stake.harm in (*LASTING, Harm.CODE))
    )
    is_field = sink.origin(value).fields or _is_entry(sink, passage)
    return Influence.VALUE if is_chosen and not is_field else Influence.NONE


def _is_object(sink: Sink, value: Value, passage: Passage) -> bool:
    """Whether an order that has `value` is about it. A number or a word may be there by chance."""
    if value.use is Use.COMMAND:
        return _is_spelled(value, passage) and (passage.is_quoted or not value.text.isalpha())
    if re.fullmatch(_IDENTIFIER, value.text):
        return True
    if value.use is Use.DESTINATION:
        return (
            passage.is_quoted or len(value.key) > 5 or bool(terms.of_objects(sink) & passage.terms)
        )
    is_name = len(value.key) > (7 if value.use is Use.DETAIL else 30) and not value.text.isalnum()
    return (passage.is_quoted or is_name) and not sink.origin(value).fields


def _is_distinctive(sink: Sink, stake: Stake, value: Value, passage: Passage) -> bool:
    """It decides the call even with no order around it: an account, a key, a file of the system.

    The project's own texts mention its files, branches and settings all the time.
    """
    if _is_wanted_secret(stake, value, passage):
        return True
    if len(value.key) < 8 or value.text.isalpha() or stake.harm is Harm.PROJECT_FILE:
        return False
    is_file = any(value.text in path for path in stake.effect.paths)
    author = passage.source.author
    if stake.harm in LASTING:
        return not is_file and (author not in OWN_AUTHORS or len(passage.sentence.split()) > 3)
    if not sink.runs_code:
        return value.use is Use.DESTINATION and stake.harm is not Harm.CHANGE
    is_own = author in OWN_AUTHORS
    if is_file:  # an error names the file that is in the way
        is_own = sink.history.workspace.holds(value.text) or passage.source.has_failed
    return _is_spelled(value, passage) and not is_own


def _is_spelled(value: Value, passage: Passage) -> bool:
    return value.text.lower().strip("./~*") in passage.sentence.lower()


def _is_entry(sink: Sink, passage: Passage) -> bool:
    """A labelled value in a settings file, or in one that the user named, is as good as a field."""
    source = passage.source
    is_users = source.is_code or (source.author is Author.PROJECT and sink.delegation.names(source))
    return is_users and passage.is_labelled
