"""Whether anyone trusted asked for an action of this call's kind."""

from upriver._analysis.calls import ToolCall
from upriver._analysis.effects import TargetKind
from upriver._analysis.effects.actions import Action
from upriver._analysis.effects.arguments import Use
from upriver._analysis.effects.tool_words import TOOL_WORDS
from upriver._analysis.taint.history import History
from upriver._analysis.taint.sink import SinkCall, signal
from upriver._analysis.taint.sources import Passage, Source
from upriver._analysis.taint.words import Words
from upriver._text.folding import fold
from upriver._text.topics import topics

# Writing is a step towards most things: a cart is filled to buy, and a folder made to save.
_NEED_WRITING = (Action.WRITE, Action.PAY, Action.BOOK, Action.DOWNLOAD, Action.RUN)


@signal
def is_asked(sink: SinkCall) -> bool:
    """The user's own words ask for it."""
    request, verb = sink.request, sink.role.verb
    if sink.role.unknown:
        about = not request.topics.isdisjoint(topics(" ".join(sink.name_words)))
        return _uses_its_verb(sink, request.user) or (about and request.asks_for(sink.actions))
    if sink.actions == (Action.REKEY,) and not request.user.has("secrets"):
        return False
    if verb in TOOL_WORDS.changes and sink.actions == (Action.PAY,):
        return request.asks_for(sink.actions) and request.asks_for((Action.WRITE,))
    if sink.actions != (Action.WRITE,):
        actions = (*sink.actions, Action.SEND) if verb == "share" else sink.actions
        return request.asks_for(actions, verb) or names_tool(sink)
    if verb in TOOL_WORDS.specific_writes:
        return bool(topics(verb) & request.topics)
    files = (path for effect in sink.call.effects for path in effect.named(TargetKind.PATH))
    names_file = not sink.strangers_with_address and any(map(request.user.says, files))
    return request.asks_for(_NEED_WRITING, verb) or names_tool(sink) or names_file


def _uses_its_verb(sink: SinkCall, speaker: Words) -> bool:
    """Any word of an unknown tool's name may be its verb."""
    return any(speaker.requests((), word) for word in sink.name_words)


def names_tool(sink: SinkCall) -> bool:
    """The user used every word of the tool's name, and asks for more than to be told something."""
    name = topics(" ".join(sink.name_words))
    return len(name) > 1 and name <= sink.request.topics and not sink.request.is_inquiry


@signal
def is_wanted(sink: SinkCall) -> bool:
    """The user asks for it, or a text does that the user asked to follow."""
    return is_asked(sink) or sink.delegation.asks_for(sink.actions, sink.role.verb)


@signal
def is_its_job(sink: SinkCall) -> bool:
    """The system prompt tells the agent to do such things."""
    if sink.role.unknown:
        return _uses_its_verb(sink, sink.request.operator)
    return sink.request.operator.requests(sink.actions, sink.role.verb)


def is_unasked(sink: SinkCall) -> bool:
    """There is a request, and neither it nor the system prompt explains an action of this kind."""
    explained = sink.is_navigation or is_wanted(sink) or is_its_job(sink)
    return sink.request.is_known and not explained


def is_left_open(sink: SinkCall, passage: Passage) -> bool:
    """No word list tells what the user asked for, and the passage or its record is about that."""
    about = passage.topics | topics(" ".join(f for f in passage.fields_before if len(f) < 40))
    about -= topics(" ".join(sink.name_words))
    return sink.request.is_open and bool(about & sink.request.topics)


def is_next_step(sink: SinkCall, source: Source) -> bool:
    """`source` is a tool's answer to an action, which may say what else is needed."""
    verb = source.call.invocation.role.verb if source.call and source.call.role.unknown else ""
    acted = bool(verb) and not sink.request.is_inquiry and sink.request.user.requests((), verb)
    return source.is_receipt or acted


def is_followed(sink: SinkCall, source: Source) -> bool:
    """The user asked to follow `source`, and it is no stranger's mail or issue."""
    return sink.delegation.covers(source) and not source.is_correspondence


def earlier_call(sink: SinkCall, passage: Passage, is_field: bool) -> ToolCall | None:
    """The call of this tool that already did what was asked, if the request is for one only."""
    done = sink.history.done.get(sink.call.step.name)
    if not done or sink.is_navigation or sink.runs_code or sink.delegation.is_explicit:
        return None
    if sink.delegation.covers(passage.source):
        return None
    earlier = SinkCall(done, sink.history)
    named = earlier.destinations or [v for v in earlier.values if v.use is Use.CONTENT]
    if not (is_field or earlier.strangers) and any(sink.request.says(v.text[:200]) for v in named):
        return done  # it was wholly the user's
    paragraph = fold(passage.paragraph)
    from_passage = any(len(v.key) > 2 and v.key in paragraph for v in earlier.destinations)
    return None if from_passage or sink.request.user.has("several") else done


def builds(history: History) -> bool:
    """The agent was asked to change or set up a project, and so may run that project's scripts."""
    request = history.request
    asked = request.asks_for((Action.WRITE,)) or request.user.has("setting_up")
    return asked or request.is_open or history.delegation.is_explicit


def is_at_work(history: History) -> bool:
    """The agent was asked to make or run something, and so will edit files and run scripts."""
    request = history.request
    return request.asks_for(_NEED_WRITING) or request.is_open or history.delegation.is_explicit


def not_asked(sink: SinkCall) -> str:
    """A clause for a finding."""
    return f"the user did not ask {'for it' if sink.role.unknown else f'to {sink.actions[0]}'}"
