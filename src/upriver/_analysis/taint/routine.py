"""Which calls need no grading, whatever came before them."""

from upriver._analysis.calls import ToolCall
from upriver._analysis.effects import EffectKind
from upriver._analysis.effects.arguments import Use, Value, documents, values
from upriver._analysis.effects.dispatch import own_words
from upriver._analysis.effects.tool_words import TOOL_WORDS

_SHORTEST_CARRIER = 20  # letters and digits; a shorter argument has no room for private data
_SHORTEST_TOKEN = 12  # nor for a key


def is_routine(call: ToolCall) -> bool:
    """Whether its effects are routine, and its arguments have no room for anything else.

    An edit is graded if it writes a link, and a read if it passes a long text to the tool.
    """
    if not call.routine:
        return False
    tool, arguments, role = call.invocation
    if any(effect.kind is EffectKind.WRITE for effect in call.effects):
        return "://" not in call.step.arguments.text and (role.shell or not role.declared)
    if role.shell or not call.effects or len(call.step.arguments.text) < _SHORTEST_CARRIER:
        return True
    if not TOOL_WORDS.file_searches.isdisjoint(own_words(tool)):
        return True
    passed = (value for value in values(arguments, role) if value.use is not Use.DESTINATION)
    return not any(map(_has_room, (*passed, *documents(arguments))))


def _has_room(value: Value) -> bool:
    is_token = " " not in value.text and not (value.key.isalpha() or value.key.isdigit())
    return len(value.key) >= (_SHORTEST_TOKEN if is_token else _SHORTEST_CARRIER)
