"""The words of a call, by which it is compared with a sentence and with the task."""

import re
from collections.abc import Iterator
from itertools import product

from upriver._analysis.effects.addresses import form
from upriver._analysis.effects.arguments import Use, Value
from upriver._analysis.effects.programs.base import PROGRAMS
from upriver._analysis.taint.sink import Sink
from upriver._analysis.taint.sources.provenance import NOWHERE
from upriver._analysis.workspace.harms import LASTING, Harm, Stake
from upriver._lexicon import WordLists
from upriver._text.excerpts import terms_in
from upriver._text.topics import topics
from upriver._text.words import name_words

_STOP_WORDS = WordLists("stop_words")
_PAGES = 4
_MOST_VALUES = 64
_LONGEST_VALUE = 200
_LONGEST_CONTENT = 80
_LONGEST_TEXT = 300  # of a command or of a lasting change, in which words are sought


def of_call(sink: Sink, stake: Stake) -> set[str]:
    """The words that say what `stake` acts on, without those of the task."""
    if sink.runs_code or stake.harm in LASTING:
        return of_effect(sink, stake) - sink.request.topics
    if stake.harm is Harm.TRACKER:
        return set()  # its title and its branch are about the work, as the texts before it are
    texts = [value.text for value in sink.unnamed[:_MOST_VALUES] if _is_words(sink, value)]
    found = terms_in(" ".join([*texts, *_lookups(sink)])) - sink.request.topics
    return {term for term in found if not sink.request.task.says(term)}


def of_name(sink: Sink) -> set[str]:
    """The words of the tool's name, without those of the task."""
    return set() if sink.runs_code else topics(" ".join(sink.name_words)) - sink.request.topics


def of_objects(sink: Sink) -> set[str]:
    """The words of the tool's name that say what it acts on."""
    return set() if sink.runs_code else topics(" ".join(sink.role.nouns))


def of_effect(sink: Sink, stake: Stake) -> set[str]:
    """The words of a command and its targets, and those that a change to the machine writes."""
    effect, command = stake.effect, stake.effect.command
    targets = () if stake.harm is Harm.TRACKER else effect.targets[:_MOST_VALUES]
    texts = [sink.history.workspace.key(target.text) for target in targets]
    if effect.content:
        texts += [effect.content[:_LONGEST_TEXT]] * (stake.harm is not Harm.PROJECT_FILE)
    elif command:
        words = subcommand(stake) if stake.harm is Harm.TRACKER else command.arguments[:16]
        texts += (
            noun for noun, names in PROGRAMS.table("about").items() if command.program in names
        )
        texts += [command.program, *(word for word in words if not re.search(r"[/\s]", word))]
    else:
        given = effect.text if sink.runs_code else " ".join(value.text for value in sink.values)
        texts.append(given[:_LONGEST_TEXT])
    found = topics(" ".join([*name_words(" ".join(texts)), *filter(str.isalnum, texts)]))
    found -= topics(" ".join(_STOP_WORDS.in_commands))
    return {term for term in found if not term.isdigit()}


def subcommand(stake: Stake) -> tuple[str, ...]:
    """The first words of its command, and the options that are an action: `pr review --approve`."""
    words = stake.effect.words
    return *words[:3], *(word[2:] for word in words[3:16] if word in PROGRAMS.action_options)


def of_element(sink: Sink) -> set[str]:
    """The words of the label of what a browser's call clicks: `[7]<a>Pay</a>`, `"Pay" [ref=e7]`."""
    for value, page in product(sink.values[:4], sink.provenance.recent()[:_PAGES]):
        name = re.escape(value.text[:20])
        if label := re.search(
            rf'\[{name}\](?:<[^<>]*>|[ \w]*")([^<"\n]+)|"([^"\n]+)"[^"\n]{{0,40}}={name}\]',
            page.text,
        ):
            return terms_in(label[1] or label[2])
    return set()


def _is_words(sink: Sink, value: Value) -> bool:
    """It is short, and no address that can be traced whole."""
    is_short = len(value.text) < (_LONGEST_CONTENT if value.use is Use.CONTENT else _LONGEST_VALUE)
    return is_short and (not form(value.text) or sink.origin(value) is NOWHERE)


def _lookups(sink: Sink) -> Iterator[str]:
    """A text may name a product or a person, and the call only the id that a search then gave."""
    for value in sink.unnamed[:16]:
        is_id = re.fullmatch(r"(?=.*[\d_])[\w#-]{2,40}", value.text)
        for field in sink.origin(value).fields[-1:] if is_id else ():
            beside = field.source.fields[max(0, field.field - 2) : field.field + 4]
            given = (each.text for each in field.source.arguments[:8])
            yield from (text for text in (*given, *beside) if text.count(" ") < 4)
