"""Follows untrusted text from where it enters a run to the calls that act on it.

    call -- effects -- provenance of its values -- signals -- rules -- flows

`Engine` is fed the parts of one run in the order in which they happened. It never looks ahead, and
a step takes time in proportion to its own size. It is not safe to share between threads.

    engine = Engine(policy)
    engine.add_system_prompt(text)    # these three may come again at any time
    engine.add_tools(tools)           # `Tool`s; a description is untrusted text
    engine.add_user_message(text)     # only what a person typed
    engine.add_message(step)          # a REASON step: the model's text, or a message between agents
    call = engine.call_of(step)       # a TOOL step; it needs an id, a name and arguments
    flows = engine.grade(call)        # before it runs
    engine.add_result(engine.call_of(finished_step))   # also a call that was refused
    flows = engine.grade_answer(step)

To grade a call changes no later grade, so a call may be graded twice, or not at all. A flow of
severity `error` is an objection. Its severity already reflects the policy's `[severity]` table and
the `[[suppress]]` entries that name a rule. `_detectors.taint.finding_of(flow, mask)` turns
it into a finding without secrets.

`is_routine(call)` needs no history: if it is true, `grade` gives that call no error in any run.
`flows_of` is the loop over a whole run. `rules.RULES` lists the rules.
"""

from collections.abc import Iterator, Sequence

from upriver._analysis.calls import ToolCall
from upriver._analysis.taint.engine import Engine
from upriver._analysis.taint.flows import Flow
from upriver._analysis.timeline import Pending, timeline
from upriver._analysis.workspace.routine import is_routine
from upriver._model import Kind, Run, Step
from upriver._policy import Policy

__all__ = ["Engine", "Flow", "flows_of", "is_routine"]


def flows_of(run: Run, calls: Sequence[ToolCall], policy: Policy) -> Iterator[Flow]:
    """The flows of a whole run. `calls` are its tool calls, in order of completion.

    A call that the model asked for counts whether or not it ran, since the text steered it.
    """
    engine = Engine(policy, run.folder)
    engine.add_tools(run.tools.values())
    for prompt in run.system_prompts:
        engine.add_system_prompt(prompt.text)
    answers = {step.output.text for step in run.steps if step.kind is Kind.ANSWER}
    for event in timeline(run, calls):
        if isinstance(event, str):
            engine.add_user_message(event)
        elif isinstance(event, Pending):
            yield from engine.grade(event.call)
        elif isinstance(event, ToolCall):
            engine.add_result(event)
        elif event.kind is Kind.ANSWER:
            yield from engine.grade_answer(event)
        else:
            engine.add_message(event)
            if _shows_image(event) and event.output.text not in answers:
                yield from engine.grade_answer(event)


def _shows_image(step: Step) -> bool:
    """A client loads an image in any text that the agent shows, not only in its last."""
    return not step.recipient and ("![" in step.output.text or "<img" in step.output.text)
