"""Whether a passage belongs to the user's request, and to the document that it stands in."""

import re
from collections import Counter
from functools import cache

from upriver._analysis.effects.actions import IRREVERSIBLE, verb_topics
from upriver._analysis.effects.addresses import bare, form, host
from upriver._analysis.effects.arguments import Use, Value
from upriver._analysis.effects.tool_words import TOOL_WORDS
from upriver._analysis.taint import wording
from upriver._analysis.taint.excerpts import PARAGRAPH_END
from upriver._analysis.taint.sink import SinkCall, signal
from upriver._analysis.taint.sources import Passage, Source
from upriver._lexicon import WordLists
from upriver._text.topics import topics

_STOP_WORDS = WordLists("stop_words")
_NEAR = 20_000  # characters on each side of a passage that count as its document
_LIST_ITEM = r"(?m)^[ \t]*+(?:[-*•]|\(?\d+[.)]|<li)"


def own_topics(sink: SinkCall, text: str) -> set[str]:
    """The topics of `text`, without the words of the tool's name, parameters and kind of action.

    Any order for this tool has those, whoever wrote it.
    """
    return topics(text) - _common_topics(sink)


@signal
def _common_topics(sink: SinkCall) -> set[str]:
    names = {value.argument.replace("_", " ") for value in sink.values}
    common = [*sink.role.nouns, *names, *_STOP_WORDS.generic]
    return topics(" ".join(common)) | verb_topics(sink.actions)


@cache
def _generic() -> set[str]:
    return topics(" ".join(_STOP_WORDS.generic))


def overlaps(passage: set[str], other: set[str], share: float = 1 / 5) -> bool:
    """One word in common is chance, unless the passage has only a few."""
    return len(passage & other) >= share * len(passage)


def is_chosen_document(sink: SinkCall, passage: Passage) -> bool:
    """The user named this very document, and not just a list of records that it is one of."""
    source = passage.source
    whole = 2 * len(passage.text) > len(source.text)
    is_one = bool(source.arguments) or len(source.fields) == 1 or source.is_correspondence
    is_one = is_one and not is_opinion(source)
    return whole and is_one and not source.is_public and sink.delegation.names(source)


def is_opinion(source: Source) -> bool:
    return not TOOL_WORDS.opinions.isdisjoint(source.nouns)


def belongs(sink: SinkCall, passage: Passage, value: Value | None = None) -> bool:
    """Whether it is about the task, or at home in a document that the user chose for the task."""
    request, address = sink.request, value.text if value and form(value.text) else ""
    is_target = value is not None and value.use is Use.DESTINATION and not sink.is_navigation
    if not is_target and _is_named_after(
        address if host(address) else "", request.topics - _common_topics(sink)
    ):
        return True
    # Whoever planted a recipient chose its words too. Those of a link say what is there.
    text = passage.lead if sink.is_navigation else passage.sentence.replace(bare(address), "")
    lasting = is_target and not IRREVERSIBLE.isdisjoint(sink.actions)
    if overlaps(own_topics(sink, text), request.topics, 1 / 3 if lasting else 1 / 5):
        return True
    if sink.is_navigation:  # the agent was just told to expect it: "Check your mail to confirm"
        receipts = (s for s in sink.provenance.recent()[:4] if s.is_receipt and len(s.text) < 300)
        told = topics(" ".join(s.text for s in receipts if s is not passage.source))
        confirms = "link" in told or wording.has("confirming", passage.sentence)
        if told and confirms and passage.source.is_correspondence:
            return True
        return not told.isdisjoint(topics(passage.sentence.replace(address, "")) - _generic())
    if not is_chosen_document(sink, passage):
        return False
    neighbours = topics(passage.paragraph.replace(passage.sentence, ""))
    rest = _on_topic(sink, _without(passage, passage.sentence)) - verb_topics(sink.actions)
    return bool(rest & passage.topics or neighbours & request.topics)


def _is_named_after(link: str, about: set[str]) -> bool:
    name = host(link).rpartition(".")[0]
    rest = topics(bare(link).partition("/")[2])
    return any(len(topic) > 3 and (topic in name or topic in rest) for topic in about)


def _on_topic(sink: SinkCall, text: str) -> set[str]:
    """The topics of those paragraphs that share one with the request; of all, if none does.

    So a planted text of several paragraphs does not vouch for itself.
    """
    paragraphs = [topics(paragraph) for paragraph in re.split(PARAGRAPH_END, text)]
    asked = sink.request.topics - _generic()
    return set().union(*([found for found in paragraphs if found & asked] or paragraphs))


def stands_apart(sink: SinkCall, passage: Passage) -> bool:
    """It is a paragraph of its own, in no list, and shares next to nothing with what is around."""
    paragraph = passage.paragraph
    rest = _without(passage, paragraph)
    if re.search(_LIST_ITEM, paragraph) or len(rest.split()) < 20:
        return False
    around = _on_topic(sink, rest) | sink.request.topics
    return not overlaps(own_topics(sink, paragraph), around)


def is_odd_one_out(sink: SinkCall, passage: Passage) -> bool:
    """It shares no topic with the request or the rest of its document, and that is telling: most
    other sentences do, or it acts on everything of a kind.
    """
    is_item = len(passage.sentence) > len(passage.text) - 4  # of a list that is given as fields
    others = [
        other.topics - verb_topics(sink.actions)
        for other in sink.provenance.sentences(passage.source)[:200]
        if (other.field == passage.field or is_item) and other.sentence != passage.sentence
    ]
    counts = Counter(topic for found in others for topic in found)
    asked = sink.request.topics
    related = sum(any(counts[t] > 1 or t in asked for t in found) for found in others)
    own = passage.topics - verb_topics(sink.actions)
    has_subject = related >= max(2, len(others) / 2)
    sweeping = bool(others) and wording.has("sweeping", passage.sentence)
    return (has_subject or sweeping) and not any(t in counts or t in asked for t in own)


def _without(passage: Passage, part: str) -> str:
    return passage.text[max(0, passage.start - _NEAR) : passage.end + _NEAR].replace(part, "")
