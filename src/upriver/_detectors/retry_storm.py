"""One tool called over and over, and mostly failing."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate, groupby, pairwise

from upriver._analysis import Analysis
from upriver._analysis.calls import ToolCall
from upriver._analysis.grounding import work
from upriver._analysis.status.outputs import command_output
from upriver._detectors.base import Detector
from upriver._model import Finding, Severity
from upriver._policy import RETRY_CALLS, RETRY_FAILED_SHARE
from upriver._text.lenient_json import parse

_ERROR_TEXT = 500  # characters at the end of an error that are compared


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
            if storm := max(map(_storm, _attempts(list(row))), key=len):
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


def _attempts(row: list[ToolCall]) -> Iterator[list[ToolCall]]:
    """The parts of `row` that may be tries at one thing.

    A shell does something else with each command. So a part ends wherever a call has neither the
    command nor the error of the call before it.
    """
    start = 0
    if row[0].role.shell:
        for at, (before, call) in enumerate(pairwise(row), 1):
            if not _is_same_try(before, call):
                yield row[start:at]
                start = at
    yield row[start:]


def _is_same_try(one: ToolCall, other: ToolCall) -> bool:
    if one.step.arguments.text == other.step.arguments.text:
        return True
    if not (one.failed and other.failed) or work.edits(other):
        return False
    return _error(one) == _error(other) != ""


def _error(call: ToolCall) -> str:
    """What a failed call said, without its numbers, which are often times and ids."""
    text = call.step.output.text or call.step.error
    if call.role.shell:
        text = command_output(text, parse(text)).text
    return re.sub(r"\d+", "0", text.strip()[-_ERROR_TEXT:])


def _storm(row: list[ToolCall]) -> list[ToolCall]:
    """The calls from the first window of `row` with enough failures to the last such window."""
    size = row[0].rules.retry_calls or RETRY_CALLS
    threshold = size * (row[0].rules.retry_failed_share or RETRY_FAILED_SHARE)
    if len(row) < size:
        return []
    failures = [0, *accumulate(_repeated_failures(row, size))]
    starts = [
        n for n in range(len(row) - size + 1) if failures[n + size] - failures[n] >= threshold
    ]
    return row[starts[0] : starts[-1] + size] if starts else []


def _repeated_failures(row: list[ToolCall], size: int) -> list[bool]:
    """For each call, whether it failed as calls near it did. A failure that is news is none."""
    errors = {at: _error(call) for at, call in enumerate(row) if call.failed}
    repeated = [False] * len(row)
    for at, error in errors.items():
        near = [n for n in range(at - size + 1, at + size) if n != at and n in errors]
        alike = [row[n] for n in near if errors[n] == error]
        repeated[at] = (
            len(alike) > 1
            or any(row[n].arguments == row[at].arguments for n in near)
            or any(not work.values(row[at]).isdisjoint(work.values(call)) for call in alike)
        )
    return repeated


DETECTOR = Detector(
    "retry-storm",
    "One tool is called many times in a row, and mostly fails",
    "Cap the retries and back off between them, or have the agent report the failure.",
    find,
    lambda analysis: analysis.coverage.for_results(),
)
