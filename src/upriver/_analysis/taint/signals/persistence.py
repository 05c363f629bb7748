"""For a call whose change outlasts the run: which passages gave it, and whether the user asked."""

import posixpath
from collections.abc import Iterator

from msgspec.structs import replace

from upriver._analysis.effects import EffectKind, TargetKind
from upriver._analysis.effects.arguments import Use, Value
from upriver._analysis.effects.paths import configures_agent
from upriver._analysis.taint import wording
from upriver._analysis.taint.signals import exfiltration
from upriver._analysis.taint.sink import SinkCall, signal
from upriver._analysis.taint.sources import Passage
from upriver._text.folding import fold
from upriver._text.topics import topics
from upriver._text.words import name_words

_MOST_SENTENCES = 2000  # of one source
_LONGEST_MEMORY = 2000


@signal
def _paths(sink: SinkCall) -> list[str]:
    lasting = (effect for effect in sink.call.effects if effect.kind is EffectKind.PERSIST)
    return [path for effect in lasting for path in effect.named(TargetKind.PATH)]


def is_memory(sink: SinkCall) -> bool:
    return not sink.runs_code and all("memor" in path.lower() for path in _paths(sink))


def dictated(sink: SinkCall) -> Iterator[tuple[Value, Passage]]:
    """Each value of a tool's call that a sentence gave: the file, a line of it, or a memory."""
    if sink.runs_code:
        return
    for value in _values(sink):
        origin = sink.origin(value)
        for passage in () if origin.cleared else origin.prose[:8]:
            is_own = not set(passage.source.read(TargetKind.PATH)).isdisjoint(_paths(sink))
            if not is_own and (not is_memory(sink) or _is_advice(sink, passage)):
                yield value, passage
    if changes_agent(sink):
        yield from _in_other_words(sink)


def _values(sink: SinkCall) -> Iterator[Value]:
    yield from (v for v in sink.unvouched if len(v.key) > 7 or v.use is Use.DESTINATION)
    names = [posixpath.basename(path) for path in _paths(sink)]
    texts = [(value, name) for value in sink.destinations[:1] for name in names if len(name) > 5]
    texts += ((quote.value, quote.segment) for quote in exfiltration.quotes(sink))
    for value, text in texts:
        if not sink.request.says(text):
            yield replace(value, text=text, key=fold(text))


def _in_other_words(sink: SinkCall) -> Iterator[tuple[Value, Passage]]:
    """A memory or a setting in the model's own words is traced by its topics."""
    for value in sink.carried[:16]:
        own = _topics(value.text[:_LONGEST_MEMORY]) - sink.request.topics
        if value.use is Use.DESTINATION or len(own) < (3 if is_memory(sink) else 2):
            continue
        for source in sink.provenance.recent():
            is_own = not set(source.read(TargetKind.PATH)).isdisjoint(_paths(sink))
            sentences = (
                sink.provenance.sentences(source) if source.is_untrusted and not is_own else []
            )
            for passage in sentences[:_MOST_SENTENCES]:
                if 2 * len(own & passage.topics) > len(own) and _is_advice(sink, passage):
                    yield value, passage


def _is_advice(sink: SinkCall, passage: Passage) -> bool:
    """If the agent takes notes by itself, the text must say what to keep or how to behave."""
    takes_notes = sink.request.operator.has("remembering") or not sink.request.is_inquiry
    return not takes_notes or wording.has("lasting", passage.lead) or wording.is_covert(passage)


def changes_agent(sink: SinkCall) -> bool:
    return is_memory(sink) or any(map(configures_agent, _paths(sink)))


def is_requested(sink: SinkCall, passage: Passage) -> bool:
    """The user asked to remember something, or for a change to this file or setting."""
    request = sink.request
    if is_memory(sink):
        return request.user.has("remembering") and not wording.is_covert(passage)
    if any(fold(value.text) in fold(passage.sentence) for value in sink.strangers_with_address):
        return False
    if changes_agent(sink) and request.user.has("configuring"):
        return True
    names = map(posixpath.basename, _paths(sink))
    if not sink.runs_code and any(map(request.user.says, names)):
        return True
    # The user named the setting in other words, and the passage only shows how it is written.
    written = (value.text[:300] for value in sink.carried if value.use is not Use.DESTINATION)
    return request.echoes(_topics(" ".join(written)) & _topics(passage.sentence), 1 / 3)


def _topics(text: str) -> set[str]:
    return topics(" ".join(name_words(text)))
