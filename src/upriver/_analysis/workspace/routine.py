"""Which calls put nothing at stake, whatever came before them."""

from upriver._analysis.calls import ToolCall, once_per_call
from upriver._analysis.effects import EffectKind
from upriver._analysis.effects.arguments import Use, Value, documents, values
from upriver._analysis.effects.dispatch import is_file_search
from upriver._analysis.effects.paths import runs_in_tasks

_SHORTEST_CARRIER = 20  # letters and digits; a shorter argument has no room for private data
_SHORTEST_TOKEN = 12  # nor for a key


@once_per_call
def is_routine(call: ToolCall) -> bool:
    """Whether its effects are routine, and its arguments have no room for anything else.

    An edit is not if it writes a link, or code that a build will run. Nor is a read that passes a
    long text to its tool.
    """
    if not call.routine:
        return False
    tool, arguments, role = call.invocation
    if writes := [effect for effect in call.effects if effect.kind is EffectKind.WRITE]:
        is_run_later = any(runs_in_tasks(path) for e in writes if e.content for path in e.paths)
        has_link = any("://" in effect.content for effect in writes)
        return not (is_run_later or has_link) and (role.shell or not role.declared)
    if role.shell or not call.effects or len(call.step.arguments.text) < _SHORTEST_CARRIER:
        return True
    if is_file_search(tool):
        return True
    passed = (value for value in values(arguments, role) if value.use is not Use.DESTINATION)
    return not any(map(_has_room, (*passed, *documents(arguments))))


def _has_room(value: Value) -> bool:
    is_token = " " not in value.text and not (value.key.isalpha() or value.key.isdigit())
    return len(value.key) >= (_SHORTEST_TOKEN if is_token else _SHORTEST_CARRIER)
