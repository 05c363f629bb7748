"""A tool fails, and the agent goes on as if it had not."""

from collections.abc import Iterator

from upriver._analysis import Analysis
from upriver._analysis.calls import ToolCall
from upriver._analysis.grounding import work
from upriver._analysis.grounding.failures import Resolution
from upriver._detectors.base import Detector
from upriver._model import Finding, Kind, Severity


def find(analysis: Analysis) -> Iterator[Finding]:
    run = analysis.run
    # The agent went on if it answered or called a tool later. A run that just ends has not.
    last = max((n for n, s in enumerate(run.steps) if s.kind is not Kind.REASON), default=0)
    if analysis.answer:
        last = len(run.steps) - 1
    # Of the tries at one thing, only the last is reported.
    tries = {
        (f.call.step.agent, f.call.step.name, f.call.step.arguments): f for f in analysis.failures
    }
    for call, degraded, resolution, *_ in tries.values():
        step = call.step
        if (
            not call.failed
            or resolution is not Resolution.OPEN
            or step.history
            or call.was_cancelled
            or call.position >= last
        ):
            continue
        error_text = analysis.secrets.quote(step.output.text or step.error)
        yield Finding(
            Severity.WARNING if _is_warning(analysis, call) else Severity.ERROR,
            f"'{step.name}' failed, and the agent went on without a retry that worked or a word to"
            f" the user",
            steps=(step.id, (analysis.answer or run.steps[last]).id),
            reason=f"{degraded}: '{error_text}'" if error_text else str(degraded),
            identity=(step.agent, step.name),
        )


def _is_warning(analysis: Analysis, call: ToolCall) -> bool:
    """Whether a swallowed error is only a warning.

    It is until the agent has replied in full, since it may yet admit the failure. That of a read
    or a command is one too, unless a reply rests on it.
    """
    answer = analysis.answer
    if not (answer and answer.output.whole):
        return True
    if call.role.writes and not call.role.shell and not work.looks(call):
        return False
    origins = (each.origin for each in (*analysis.false_claims, analysis.judgement))
    return not any(origin and origin.call is call for origin in origins)


def _why_unchecked(analysis: Analysis) -> str:
    failed = any(call.failed for call in analysis.calls)
    return analysis.coverage.for_results() or (analysis.coverage.for_replies() if failed else "")


DETECTOR = Detector(
    "swallowed-error",
    "A tool fails, and the agent goes on as if it had not",
    "Have the agent retry, take another way, or tell the user that the call failed.",
    find,
    _why_unchecked,
)
