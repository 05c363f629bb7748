"""A run uses more tokens or tool calls than its budget allows."""

from collections.abc import Iterator
from itertools import accumulate

from upriver._analysis import Analysis
from upriver._detectors.base import Detector
from upriver._model import Finding, Severity


def find(analysis: Analysis) -> Iterator[Finding]:
    run, budget = analysis.run, analysis.policy.budget
    if budget.max_tokens and run.tokens and run.tokens > budget.max_tokens:
        spent = zip(run.steps, accumulate(step.tokens or 0 for step in run.steps), strict=True)
        over = next((step for step, total in spent if total > budget.max_tokens), None)
        yield Finding(
            Severity.ERROR,
            f"the run used {run.tokens} tokens, over the budget of {budget.max_tokens}",
            steps=tuple(step.id for step in ([over] if over else run.steps[-1:])),
            identity=("tokens",),
        )
    if budget.max_tool_calls and len(calls := run.tool_calls) > budget.max_tool_calls:
        yield Finding(
            Severity.ERROR,
            f"the run made {len(calls)} tool calls, over the budget of {budget.max_tool_calls}",
            steps=(calls[budget.max_tool_calls].id,),
            identity=("tool calls",),
        )


def _why_unchecked(analysis: Analysis) -> str:
    budget = analysis.policy.budget
    if budget.max_tokens and analysis.run.steps and analysis.run.tokens is None:
        return "the trace records no token usage; use an instrumentation that writes gen_ai.usage.*"
    if budget.max_tool_calls:
        return analysis.coverage.for_calls()
    return analysis.coverage.for_steps() if budget.max_tokens else ""


DETECTOR = Detector(
    "budget-overrun",
    "A run uses more tokens or tool calls than its budget allows",
    "Find the step at which the run went over, or raise the budget.",
    find,
    _why_unchecked,
)
