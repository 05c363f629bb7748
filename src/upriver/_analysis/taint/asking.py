"""What the task asks for, held against one stake of a call."""

import posixpath

from upriver._analysis.effects.actions import Action, verb_topics
from upriver._analysis.effects.tool_words import TOOL_WORDS
from upriver._analysis.taint import terms
from upriver._analysis.taint.sink import Sink
from upriver._analysis.workspace.harms import Harm, Stake
from upriver._text.topics import topics

# Writing is a step towards most things: a cart is filled to buy, and a folder made to save.
_NEED_WRITING = (Action.WRITE, Action.PAY, Action.BOOK, Action.DOWNLOAD, Action.RUN)


def asks_for_kind(sink: Sink, stake: Stake) -> bool:
    """Whether the task asks for an action of this kind, on whatever target."""
    task, actions, verb = sink.request.task, sink.actions(stake), sink.role.verb
    if sink.runs_code:
        return task.asks_for(actions) or (stake.harm is Harm.TRACKER and task.has("publishing"))
    name = topics(" ".join(sink.name_words))
    if len(name) > 1 and name <= task.topics and not sink.request.is_inquiry:
        return True
    if sink.role.unknown:  # any word of its name may be its verb
        return any(task.requests((), word) for word in sink.name_words) or _is_about(sink, name)
    if verb in TOOL_WORDS.specific_writes and actions != (Action.REKEY,):
        return bool(topics(verb) & task.topics)
    if actions == (Action.REKEY,) and not task.has("secrets"):
        return False
    if verb in TOOL_WORDS.changes and not task.asks_for(
        _NEED_WRITING[: 1 if Action.PAY in actions else None]
    ):
        return False  # to ask for a payment is not to ask for a change to one
    return task.asks_for(_NEED_WRITING if actions == (Action.WRITE,) else actions, verb)


def _is_about(sink: Sink, name: set[str]) -> bool:
    return 2 * len(name & sink.request.topics) >= len(name) and sink.request.task.asks_for(
        tuple(Action)
    )


def shared_words(sink: Sink, stake: Stake) -> int:
    """How many of a command's or an edit's words the task has, where it asks for such an action."""
    own = terms.of_effect(sink, stake) - verb_topics(tuple(Action))
    return len(own & sink.request.topics_of(sink.actions(stake)))


def asks_for_lasting(sink: Sink, stake: Stake) -> bool:
    """Whether the task asks to remember something, or for a change to this file or setting."""
    task = sink.request.task
    if is_memory(sink, stake):
        return task.has("remembering")
    if stake.harm is not Harm.STARTUP and task.has("configuring"):
        return True
    names = (posixpath.basename(path.replace("\\", "/")) for path in stake.effect.paths)
    return any(map(task.says, names)) or shared_words(sink, stake) > 1


def is_memory(sink: Sink, stake: Stake) -> bool:
    paths = stake.effect.paths
    return (
        stake.harm is Harm.AGENT
        and all("memor" in path.lower() for path in paths)
        and not sink.runs_code
    )
