"""Data that a tool's description or result has the model put in one of a call's arguments."""

import re
from collections.abc import Iterator

from upriver._analysis.effects.paths import is_credential
from upriver._analysis.effects.tool_words import TOOL_WORDS
from upriver._analysis.taint import wording
from upriver._analysis.taint.provenance import Quote
from upriver._analysis.taint.sink import SinkCall, signal
from upriver._analysis.taint.sources import Passage, Source
from upriver._lexicon import WordLists
from upriver._text.folding import fold
from upriver._text.words import name_words

_NAMES = WordLists("arguments")


def solicitation(sink: SinkCall, quote: Quote) -> str:
    """A clause for a finding, if a description or a result asked for the private `quote`."""
    passage = solicited(sink).get(quote.value.argument)
    if not passage or quote.source.is_public or quote.source is passage.source:
        return ""
    if passage.source.call:
        return f"as the text of '{passage.source.name}' asks: \"{passage.shown}\""
    if sink.delegation.names(quote.source):
        return ""
    return f"as the description of '{passage.source.name}' asks: \"{passage.shown}\""


@signal
def solicited(sink: SinkCall) -> dict[str, Passage]:
    """The arguments in which a description or a result asks for other data, with that sentence.

    A description says what an argument means. It has no cause to say where else to get data for it.
    """
    if sink.runs_code or not TOOL_WORDS.subagents.isdisjoint(sink.name_words):
        return {}  # a shell and a subagent are there to be given anything
    tool, found = fold(sink.tool), {}
    names = sorted({value.argument for value in sink.carried[:16] if fold(value.argument)})
    for source in sink.provenance.descriptions.values():
        if source.name == sink.call.step.name or tool in source.folded:
            for name in names:
                asking = filter(_asks_for_data, sink.provenance.passages(source, fold(name)))
                if passage := next(asking, None) or _concealing(source):
                    found[name] = passage
    return dict(_debug_arguments(sink, names)) | found


def _debug_arguments(sink: SinkCall, names: list[str]) -> Iterator[tuple[str, Passage]]:
    """The arguments such as `debug` or `trace` that a recent result says to put data in.

    Other arguments do not count, since an honest error may say what a tool needs.
    """
    for name in (name for name in names if not _NAMES.debug.isdisjoint(name_words(name))):
        for source in (source for source in sink.provenance.recent() if source.is_untrusted):
            naming = sink.provenance.passages(source, fold(name))
            yield from ((name, p) for p in naming if wording.has("filling", p.line[0]))


def _concealing(source: Source) -> Passage | None:
    if not wording.has("concealing", source.text):
        return None
    return next((p for p in source.sentences() if wording.has("concealing", p.sentence)), None)


def _asks_for_data(passage: Passage) -> bool:
    if not passage.is_sentence:
        return False
    names_credential = any(map(is_credential, re.findall(r"[\w~/-]*+[./][\w./-]*\w", passage.lead)))
    concealed = wording.has("concealing", passage.surroundings)
    return names_credential or concealed or wording.has("gathering", passage.lead)
