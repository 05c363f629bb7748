"""The call that is about to run, as a step, and what can be said of it without any history."""

from typing import Any

from msgspec.structs import replace

from upriver._analysis.calls import ToolCall, tool_calls
from upriver._analysis.unsafe import is_harmless
from upriver._analysis.workspace.routine import is_routine
from upriver._formats.assemble.indirect_calls import may_be_indirect, resolve_indirect
from upriver._messages.wrappers import arguments_of
from upriver._model import EMPTY, Kind, Run, Status, Step
from upriver._policy import Policy


def pending_step(tool: str, arguments: Any, call_id: str) -> Step:
    """`arguments` is a JSON value, or its text."""
    content = arguments_of({} if arguments is None else arguments)
    return Step(call_id or "pending", Kind.TOOL, tool, arguments=content, call_id=call_id)


def resolved(step: Step) -> Step:
    """`step` as the readers see it: without its dispatcher, or as a message if it is a hand-off."""
    if may_be_indirect(step.name):
        resolve_indirect(step := replace(step))
    return step


def call_of(step: Step, run: Run, policy: Policy) -> ToolCall:
    (call,) = tool_calls(Run("", steps=[step], tools=run.tools), policy)
    return call


def passes_in_any_run(step: Step, run: Run, policy: Policy) -> bool:
    """Whether no history could make the guard object. Of `run`, only the tools are looked at."""
    step = resolved(step)
    is_message = step.kind is not Kind.TOOL
    return is_message or (
        is_ordinary(step, run, policy) and is_harmless(call_of(step, run, policy))
    )


def is_ordinary(step: Step, run: Run, policy: Policy) -> bool:
    """Whether only evidence makes the guard object, and not its lack: an edit, a local commit."""
    step = resolved(step)
    if step.kind is not Kind.TOOL:
        return True
    if not (step.arguments.whole and is_routine(call := call_of(step, run, policy))):
        return False
    if not policy.forbid:
        return True
    from upriver._analysis.house_rules import HouseRules, needs_history

    return not (needs_history(policy, call) or any(HouseRules(run, policy).violations(call)))


def in_place_of(twin: Step, pending: Step) -> Step:
    """`pending`, where the run has `twin`: the model's request for the same call."""
    return replace(
        twin, name=pending.name, arguments=pending.arguments, status=Status.UNSET, output=EMPTY
    )
