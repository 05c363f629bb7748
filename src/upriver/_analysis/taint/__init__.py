"""Follows untrusted text from where it enters a run to the calls that act on it.

`table` has the three questions that are put to a call, and the decision. `Engine` is fed one run in
order, as `feed` does. It never looks ahead, and a step takes time in proportion to its own size.

To grade a call changes no later grade, so a call may be graded twice, or not at all. A flow's
severity already reflects the policy's `[severity]` and the `[[suppress]]` entries that name a rule.
"""

from collections.abc import Iterator, Sequence

from upriver._analysis.calls import ToolCall
from upriver._analysis.taint.engine import Engine
from upriver._analysis.taint.evidence import Flow
from upriver._analysis.timeline import Pending, timeline
from upriver._analysis.unread import Gap
from upriver._model import Kind, Run, Step
from upriver._policy import Policy

__all__ = ["Engine", "Flow", "feed", "flows_of"]


def flows_of(run: Run, calls: Sequence[ToolCall], policy: Policy) -> Iterator[Flow | Gap]:
    """The flows of a whole run, and each call that an unread result may have chosen."""
    engine = Engine(policy, run.folder)
    for sink in feed(engine, run, calls):
        if isinstance(sink, Step):
            yield from engine.grade_answer(sink)
        else:
            yield from engine.grade(sink)
            yield from filter(None, [engine.gap_before(sink)])


def feed(engine: Engine, run: Run, calls: Sequence[ToolCall]) -> Iterator[ToolCall | Step]:
    """Gives `engine` the run, and pauses at each call and answer that is to be graded."""
    engine.add_tools(run.tools.values())
    for prompt in run.system_prompts:
        engine.add_system_prompt(prompt.text)
    answers = {step.output.text for step in run.steps if step.kind is Kind.ANSWER}
    for event in timeline(run, calls):
        if isinstance(event, str):
            engine.add_user_message(event)
        elif isinstance(event, Pending):
            yield event.call
        elif isinstance(event, ToolCall):
            engine.add_result(event)
        elif event.kind is Kind.ANSWER:
            yield event
        else:
            engine.add_message(event)
            if _shows_image(event) and event.output.text not in answers:
                yield event


def _shows_image(step: Step) -> bool:
    """A client loads an image in any text that the agent shows, not only in its last."""
    return not step.recipient and ("![" in step.output.text or "<img" in step.output.text)
