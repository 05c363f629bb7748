"""Whether a run ends with an answer, and what it is."""

from upriver._formats.assemble.indirect_calls import is_answer_tool
from upriver._formats.assemble.pairing import better_result
from upriver._model import EMPTY, Content, Kind, Run, Status, Step


def final_answer(last: Step, run: Run, stated: Content, *, delegated: bool) -> Step | None:
    """`stated` is the outcome as the agent's own span gives it.

    If the last step was `delegated`, it is a sub-agent's, and the stated outcome comes first.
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
    if step.kind is not Kind.REASON or step.recipient or step.status is Status.ERROR:
        return False
    if is_answer_tool(step.name):
        return True
    calls = step.reply is not None and run.messages[step.reply].calls
    return not calls and step.finish != "tool_call" and step.output != EMPTY
