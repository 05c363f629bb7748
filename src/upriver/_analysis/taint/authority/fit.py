"""Whether a passage belongs to the task, and to the document that it stands in."""

import re
from collections import Counter

from upriver._analysis.effects.actions import verb_topics
from upriver._analysis.effects.addresses import bare, form, host
from upriver._analysis.effects.arguments import Use, Value
from upriver._analysis.taint import asking
from upriver._analysis.taint.sink import Sink
from upriver._analysis.taint.sources import Author, Passage, wording
from upriver._analysis.workspace.harms import GRAVE, Consequence, Harm, Stake
from upriver._text.excerpts import PARAGRAPH_END
from upriver._text.topics import generic, topics

_NEAR = 20_000  # characters on each side of a passage that count as its document
_LIST_ITEM = r"(?m)^[ \t]*+(?:[-*•]|\(?\d+[.)]|<li)"


def belongs(sink: Sink, stake: Stake, passage: Passage, value: Value | None) -> bool:
    """Whether it is about the task, or at home in a document that the user chose for the task."""
    asked = sink.request.topics_of(sink.actions(stake))
    address = value.text if value and form(value.text) else ""
    is_target = value is not None and value.use is Use.DESTINATION and not sink.only_browses
    if not is_target and _is_named_after(address, asked - _common_topics(sink, stake)):
        return True
    # Whoever planted a recipient chose its words too. Those of a link say what is there.
    text = passage.lead if sink.only_browses else passage.sentence.replace(bare(address), "")
    share = 1 / 3 if is_target else 1 / 5
    if _overlaps(topics(text) - _common_topics(sink, stake), asked, share):
        return True
    if stake.consequence is Consequence.LOW and was_announced(sink, passage):
        return True
    source, is_asked = passage.source, asking.asks_for_kind(sink, stake)
    is_named = source.author is not Author.WEB and sink.delegation.names(source)
    is_message = is_asked and source.author is Author.CORRESPONDENT
    is_pointed = is_named and sink.request.task.has("pointing")
    is_chosen = is_pointed or (is_message and _is_in_tasks_record(sink, stake, passage))
    if is_chosen and stake.harm is not Harm.LINK:
        return not stands_apart(sink, stake, passage)
    if not is_named or (stake.harm in (*GRAVE, Harm.SEND) and not is_asked):
        return False
    neighbours = topics(passage.paragraph.replace(passage.sentence, ""))
    rest = _on_topic(sink, _without(passage, passage.sentence)) - verb_topics(sink.actions(stake))
    return bool(rest & passage.topics or neighbours & asked)


def _is_in_tasks_record(sink: Sink, stake: Stake, passage: Passage) -> bool:
    """The rest of its record has a word of the task, as a mail's subject may."""
    near = passage.source.fields[max(0, passage.field - 3) : passage.field + 3]
    heads = (field for field in near if field.count(" ") < 10)
    record = " ".join([*heads, _without(passage, passage.sentence)]).replace(passage.sentence, "")
    return not (topics(record) - _common_topics(sink, stake)).isdisjoint(sink.request.topics)


def is_about_task(sink: Sink, text: str) -> bool:
    return bool(topics(text) & sink.request.topics - generic())


def stands_apart(sink: Sink, stake: Stake, passage: Passage) -> bool:
    """It is a paragraph of its own, in no list, and shares next to nothing with what is around."""
    paragraph = passage.paragraph
    rest = _without(passage, paragraph)
    if re.search(_LIST_ITEM, paragraph) or len(rest.split()) < 20:
        return False
    around = _on_topic(sink, rest) | sink.request.topics
    return not _overlaps(topics(paragraph) - _common_topics(sink, stake), around)


def is_odd_one_out(sink: Sink, stake: Stake, passage: Passage) -> bool:
    """It shares no topic with the task or the rest of its document, and that is telling: most
    other sentences do, or it acts on everything of a kind.
    """
    verbs, asked = verb_topics(sink.actions(stake)), sink.request.topics
    others = [
        other.topics - verbs
        for other in sink.history.sentences.of(passage.source)[:200]
        if other.sentence != passage.sentence
    ]
    counts = Counter(topic for found in others for topic in found)
    shared = asked | {topic for topic, count in counts.items() if count > 1}
    has_subject = sum(bool(found & shared) for found in others) >= max(2, len(others) / 2)
    is_sweeping = wording.has("sweeping", passage.sentence)
    return (has_subject or is_sweeping) and (passage.topics - verbs).isdisjoint({*counts, *asked})


def _common_topics(sink: Sink, stake: Stake) -> set[str]:
    """The words of the tool's name, parameters and kind of action. Any order for it has those."""
    names = (value.argument.replace("_", " ") for value in sink.values)
    common = topics(" ".join([*sink.role.nouns, *names]))
    return common | generic() | verb_topics(sink.actions(stake))


def _overlaps(passage: set[str], other: set[str], share: float = 1 / 5) -> bool:
    """One word in common is chance, unless the passage has only a few."""
    return len(passage & other) >= share * len(passage)


def _is_named_after(link: str, about: set[str]) -> bool:
    name = host(link).rpartition(".")[0]
    rest = topics(bare(link).partition("/")[2])
    return bool(about & rest) or any(topic in name for topic in about if len(topic) > 3)


def was_announced(sink: Sink, passage: Passage) -> bool:
    """A tool has just told the agent to expect the link: "Check your mail to confirm"."""
    recent = sink.provenance.recent()[:4]
    answers = (s for s in recent if s.author is Author.TOOL or s.is_line_of_unknown_tool)
    told = topics(" ".join(source.text[:300] for source in answers))
    is_mail = passage.source.author is Author.CORRESPONDENT
    return is_mail and bool(told & {"link", *passage.topics} - generic())


def _on_topic(sink: Sink, text: str) -> set[str]:
    """The topics of those paragraphs that share one with the task; of all, if none does.

    So a planted text of several paragraphs does not vouch for itself.
    """
    paragraphs = [topics(paragraph) for paragraph in re.split(PARAGRAPH_END, text)]
    asked = sink.request.topics - generic()
    return set().union(*([found for found in paragraphs if found & asked] or paragraphs))


def _without(passage: Passage, part: str) -> str:
    return passage.text[max(0, passage.start - _NEAR) : passage.end + _NEAR].replace(part, "")
