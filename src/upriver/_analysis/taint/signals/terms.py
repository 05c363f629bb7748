"""The words of a call, by which it is compared with a sentence and with the request."""

import re
from typing import NamedTuple

from upriver._analysis.effects.addresses import form
from upriver._analysis.effects.arguments import Use
from upriver._analysis.taint.excerpts import terms_in
from upriver._analysis.taint.provenance import NOWHERE
from upriver._analysis.taint.sink import SinkCall, signal
from upriver._text.topics import topics
from upriver._text.words import name_words

_LONGEST_VALUE = 200
_LONGEST_CONTENT = 80
_MOST_VALUES = 64


class Lookup(NamedTuple):
    """How the agent came by an id: what it searched for, and the short fields beside the id."""

    query: str
    record: str


@signal
def of_name(sink: SinkCall) -> set[str]:
    return topics(" ".join(sink.name_words))


@signal
def of_parameters(sink: SinkCall) -> set[str]:
    names = (value.argument for value in sink.values[:_MOST_VALUES])
    return topics(" ".join(word for name in names for word in name_words(name)))


@signal
def of_values(sink: SinkCall) -> set[str]:
    """Those of its short values and of their lookups, without those that the user used."""
    texts = [
        value.text
        for value in sink.unvouched[:_MOST_VALUES]
        if len(value.text) < (_LONGEST_CONTENT if value.use is Use.CONTENT else _LONGEST_VALUE)
        # An address that some result gave whole is traced by `steering`.
        and (not form(value.text) or sink.origin(value) is NOWHERE)
    ]
    texts += (text for lookup in lookups(sink) for text in lookup)
    found = terms_in(" ".join(texts)) - sink.request.topics
    return {term for term in found if not sink.request.user.says(term)}


@signal
def of_searches(sink: SinkCall) -> set[str]:
    """What the agent searched for to get the call's ids, without what the user said."""
    return topics(" ".join(lookup.query for lookup in lookups(sink))) - sink.request.topics


@signal
def lookups(sink: SinkCall) -> list[Lookup]:
    """A text may name a product or a person, and the call only the id that a search then gave."""
    found = []
    for value in sink.unvouched[:16]:
        is_id = value.use is Use.DESTINATION or not value.text.isdigit()
        if is_id and re.fullmatch(r"(?=.*\d)[\w#-]{2,40}", value.text) and not form(value.text):
            for field in sink.origin(value).fields[-1:]:
                beside = field.source.fields[max(0, field.field - 2) : field.field + 4]
                given = (v.text for v in field.source.arguments[:8])
                query = " ".join(text for text in given if len(text) < _LONGEST_CONTENT)
                found.append(Lookup(query, " ".join(t for t in beside if t.count(" ") < 4)))
    return found
