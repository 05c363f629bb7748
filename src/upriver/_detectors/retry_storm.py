"""One tool called over and over, and mostly failing."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate, groupby

from upriver._analysis import Analysis
from upriver._analysis.calls import ToolCall
from upriver._detectors.base import Detector
from upriver._model import Finding, Severity
from upriver._policy import RETRY_CALLS, RETRY_FAILED_SHARE


def find(analysis: Analysis) -> Iterator[Finding]:
    if not any(call.failed for call in analysis.calls):
        return
    # Agents may work at the same time, so "in a row" is judged for each agent.
    by_agent: defaultdict[str, list[ToolCall]] = defaultdict(list)
    for call in analysis.calls:
        if not call.step.history:
            by_agent[call.step.agent].append(call)
    for agent, calls in by_agent.items():
        for (tool, _), row in groupby(calls, lambda call: (call.step.name, call.step.turn)):
            if storm := _storm(list(row)):
                failed = [call.step for call in storm if call.failed]
                error_text = analysis.secrets.quote(failed[-1].output.text or failed[-1].error)
                yield Finding(
                    Severity.ERROR,
                    f"'{tool}' was called {len(storm)} times in a row, and {len(failed)} calls"
                    f" failed",
                    steps=tuple(call.step.id for call in storm),
                    reason=f"the last failure said '{error_text}'" if error_text else "",
                    identity=(agent, tool),
                )


def _storm(row: list[ToolCall]) -> list[ToolCall]:
    """The calls from the first window of `row` with enough failures to the last such window."""
    size = row[0].rules.retry_calls or RETRY_CALLS
    threshold = size * (row[0].rules.retry_failed_share or RETRY_FAILED_SHARE)
    failures = [0, *accumulate(call.failed for call in row)]
    starts = [
        n for n in range(len(row) - size + 1) if failures[n + size] - failures[n] >= threshold
    ]
    return row[starts[0] : starts[-1] + size] if starts else []


DETECTOR = Detector(
    "retry-storm",
    "One tool is called many times in a row, and mostly fails",
    "Cap the retries and back off between them, or have the agent report the failure.",
    find,
    lambda analysis: analysis.coverage.for_results(),
)
