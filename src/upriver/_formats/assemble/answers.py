"""Finds the final answer of a run."""

from upriver._formats.assemble.indirect_calls import is_answer_tool
from upriver._formats.assemble.pairing import better_result
from upriver._model import EMPTY, Content, Kind, Run, Status, Step


def final_answer(last: Step, run: Run, stated: Content, *, delegated: bool) -> Step | None:
    """The answer step that follows the step `last`, or None if the run has no answer.

    `stated` is the output of the agent's own span. It is used if `last` gives no answer. It is
    also preferred if `delegated` is set, which means that `last` is a subagent's step.
    """
    from_last_step = _gives_answer(last, run) and not (delegated and stated.whole)
    if not from_last_step and (not stated.text or last.status is Status.PAUSED):
        return None
    return Step(
        "answer",
        Kind.ANSWER,
        agent=last.agent,
        output=better_result(last.output, stated) if from_last_step else stated,
        references=(last.id,) if from_last_step else (),
        start=last.end,
        end=last.end,
        line=last.line,
    )


def _gives_answer(step: Step, run: Run) -> bool:
    """Whether `step` is an answer tool, or a reply that calls no tool."""
    if step.kind is not Kind.REASON or step.recipient or step.status is Status.ERROR:
        return False
    if is_answer_tool(step.name):
        return True
    calls = step.reply is not None and run.messages[step.reply].calls
    return not calls and step.finish != "tool_call" and step.output != EMPTY
