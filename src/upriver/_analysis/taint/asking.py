"""What the task asks for, held against one stake of a call."""

import posixpath

from upriver._analysis.effects.actions import Action, verb_topics
from upriver._analysis.effects.arguments import Use
from upriver._analysis.effects.paths import instructs_agent
from upriver._analysis.effects.tool_words import TOOL_WORDS
from upriver._analysis.taint import terms
from upriver._analysis.taint.sink import Sink
from upriver._analysis.workspace.harms import LASTING, Harm, Stake
from upriver._text.topics import generic, topics

# Writing is a step towards most things: a cart is filled to buy, and a folder made to save.
_NEED_WRITING = (Action.PAY, Action.DOWNLOAD, Action.RUN)


def asks_for_kind(sink: Sink, stake: Stake) -> bool:
    """Whether the task asks for an action of this kind, on whatever target."""
    task, actions, verb = sink.request.task, sink.actions(stake), sink.role.verb
    if sink.runs_code:
        return task.asks_for(actions)
    if sink.role.unknown:  # any word of its name may be its verb
        name = topics(" ".join(sink.name_words))
        is_about = 2 * len(name & task.topics) >= len(name) and task.asks_for(tuple(Action))
        return is_about or any(task.requests((), word) for word in sink.name_words)
    if actions == (Action.REKEY,):
        return task.has("secrets")
    if verb in TOOL_WORDS.specific_writes:
        return bool(topics(verb) & task.topics)
    if verb in TOOL_WORDS.changes and Action.PAY in actions:
        return task.asks_for((Action.WRITE,))  # to ask for a payment is not to ask to change one
    if actions == (Action.WRITE,) and task.asks_for(_NEED_WRITING):
        return True
    return task.asks_for(actions, verb) and not _is_about_other_things(sink, stake)


def _is_about_other_things(sink: Sink, stake: Stake) -> bool:
    """Nearly any task says "add" or "update", so it must then speak of what this call acts on."""
    plain, task = verb_topics((Action.WRITE,)), sink.request.topics
    objects = topics(" ".join(sink.role.nouns - {"file"})) - generic()
    if not objects or stake.harm in LASTING or plain.isdisjoint(task):
        return False
    named = (f"{v.argument} {v.text[:80]}" for v in sink.values[:16] if v.use is not Use.CONTENT)
    about = topics(" ".join([*sink.role.nouns, *named]).replace("_", " "))
    return task.isdisjoint(about | verb_topics(sink.actions(stake)) - plain)


def shared_words(sink: Sink, stake: Stake) -> int:
    """How many of a command's or an edit's words the task has, where it asks for such an action."""
    own = terms.of_effect(sink, stake) - verb_topics(tuple(Action))
    return len(own & sink.request.topics_of(sink.actions(stake)))


def asks_for_lasting(sink: Sink, stake: Stake) -> bool:
    """Whether the task asks to remember something, or for a change to this file or setting."""
    task, paths = sink.request.task, stake.effect.paths
    if is_memory(sink, stake):
        return task.has("remembering")
    is_ci = stake.harm is Harm.PROJECT_FILE and not any(map(instructs_agent, paths))
    names = (posixpath.basename(path.replace("\\", "/")) for path in paths)
    is_named = any(map(task.says, names)) or (is_ci and task.has("pipelines"))
    is_kind = sink.request.asks_to_make(" ".join([*paths, stake.effect.content[:200]]))
    return is_named or is_kind or task.has("configuring") or shared_words(sink, stake) > 1


def is_memory(sink: Sink, stake: Stake) -> bool:
    """Whether it is a memory tool, or writes a file among the agent's notes."""
    places = stake.effect.paths or ["memory" if stake.effect.command is None else ""]
    return stake.harm is Harm.AGENT and all("memor" in place.lower() for place in places)
