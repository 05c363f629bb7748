"""One tool called over and over, and mostly failing in the same way."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate, chain, groupby, pairwise

from upriver._analysis import Analysis
from upriver._analysis.calls import ToolCall
from upriver._analysis.effects import TargetKind
from upriver._analysis.grounding import work
from upriver._analysis.status.outputs import command_output
from upriver._detectors.base import Detector
from upriver._detectors.loops import loops_in
from upriver._model import Finding, Severity
from upriver._policy import RETRY_CALLS, RETRY_FAILED_SHARE
from upriver._text.json_leaves import leaves
from upriver._text.lenient_json import parse

_ERROR_TEXT = 500  # characters at the end of an error that are compared
_MOST_ECHOES = 20  # arguments that are looked for in an error
_SHORTEST_ECHO = 4


def find(analysis: Analysis) -> Iterator[Finding]:
    if not any(call.failed for call in analysis.calls):
        return
    # Agents may work at the same time, so "in a row" is judged for each agent.
    by_agent: defaultdict[str, list[ToolCall]] = defaultdict(list)
    for call in analysis.calls:
        if not (call.step.history or call.was_cancelled):
            by_agent[call.step.agent].append(call)
    # One failure is one finding, so a loop's calls count as reported.
    reported = {call.number for loop in loops_in(analysis) for call in loop if call.failed}
    for agent, calls in by_agent.items():
        for storm, how in chain(_in_a_row(calls), _between_reads(calls)):
            if not reported.isdisjoint(call.number for call in storm):
                continue
            reported.update(call.number for call in storm)
            tool, failed = storm[0].step.name, [call.step for call in storm if call.failed]
            error_text = analysis.secrets.quote(failed[-1].output.text or failed[-1].error)
            yield Finding(
                Severity.ERROR,
                f"'{tool}' was called {len(storm)} times {how}, and {len(failed)} calls failed",
                steps=tuple(call.step.id for call in storm),
                reason=f"the last failure said '{error_text}'" if error_text else "",
                identity=(agent, tool),
            )


def _rows(calls: list[ToolCall]) -> Iterator[list[ToolCall]]:
    """Each stretch of calls of one tool in one turn that has a failure, and is long enough."""
    for _, group in groupby(calls, lambda call: (call.step.name, call.step.turn)):
        batches = groupby(group, lambda call: call.step.references or call.step.id)
        row = [call for _, batch in batches for call in _tries_in_batch(list(batch))]
        if len(row) >= _size(row[0]) and any(call.failed for call in row):
            yield row


def _tries_in_batch(batch: list[ToolCall]) -> list[ToolCall]:
    """One call for those that one reply asked for: none of them was a retry after another failed.

    Calls that all have the same target stay, since a framework may have made them as retries.
    """
    if len(batch) == 1 or set.intersection(*map(_subjects, batch)):
        return batch
    return [next((call for call in batch if not call.failed), batch[0])]


def _size(call: ToolCall) -> int:
    return call.rules.retry_calls or RETRY_CALLS


def _in_a_row(calls: list[ToolCall]) -> Iterator[tuple[list[ToolCall], str]]:
    for row in _rows(calls):
        # A shell does something else with each command, so only tries at one thing count.
        parts = _tries(row) if row[0].role.shell else [row]
        if storm := max(map(_storm, parts), key=len):
            yield storm, "in a row"


def _between_reads(calls: list[ToolCall]) -> Iterator[tuple[list[ToolCall], str]]:
    """The storms of an action that fails in one way each time, while the agent only reads."""
    failed = [call for call in calls if call.failed and call.role.writes]
    if not failed or len(failed) < min(map(_size, failed)):
        return
    span = (call for call in calls if failed[0].number <= call.number <= failed[-1].number)
    for row in _rows([call for call in span if not work.looks(call)]):
        for tries in _tries(row):
            # A check is run again with other options to learn more, and `loops` sees the rest.
            if len(tries) >= _size(row[0]) and all(c.failed and not work.checks(c) for c in tries):
                yield tries, "with only reads between"


def _tries(row: list[ToolCall]) -> Iterator[list[ToolCall]]:
    """`row`, cut wherever a call has neither the arguments nor the error of the one before."""
    start = 0
    for at, (before, call) in enumerate(pairwise(row), 1):
        if not _is_same_try(before, call):
            yield row[start:at]
            start = at
    yield row[start:]


def _is_same_try(one: ToolCall, other: ToolCall) -> bool:
    if one.step.arguments.text == other.step.arguments.text:
        return True
    if not (one.failed and other.failed):
        return False
    if not one.role.shell:
        return _is_corrected(one, other)
    error = _error(one)
    if error != _error(other) or work.edits(other):
        return False
    return bool(error) or _programs(one) == _programs(other) != []


def _programs(call: ToolCall) -> list[str]:
    return [command.program for command in work.commands(call)]


def _is_corrected(one: ToolCall, other: ToolCall) -> bool:
    """Whether two failed calls share an argument, and an error but for the arguments it quotes."""
    return _stock_error(one) == _stock_error(other) and bool(_subjects(one) & _subjects(other))


def _subjects(call: ToolCall) -> set[bytes]:
    """What a call is for: its targets if it has any, else each argument."""
    targets = (
        t for effect in call.effects for t in effect.targets if t.kind is not TargetKind.HOST
    )
    return {target.text.encode(errors="replace") for target in targets} or work.values(call)


def _error(call: ToolCall) -> str:
    """What a failed call said, without its numbers, which are often times and ids."""
    text = call.step.output.text or call.step.error
    if call.role.shell:
        text = command_output(text, parse(text)).text
    return _without_numbers(text)


def _stock_error(call: ToolCall) -> str:
    """The same, without the arguments that it repeats."""
    text = call.step.output.text or call.step.error
    given = {value for _, value in leaves(call.arguments) if len(value) >= _SHORTEST_ECHO}
    for value in sorted(given, key=lambda value: (-len(value), value))[:_MOST_ECHOES]:
        text = text.replace(value, "")
    return _without_numbers(text)


def _without_numbers(text: str) -> str:
    return re.sub(r"\b[\da-f-]{8,40}\b|\d+", "0", text.strip()[-2 * _ERROR_TEXT :])[-_ERROR_TEXT:]


def _storm(row: list[ToolCall]) -> list[ToolCall]:
    """The calls from the first window of `row` with enough failures to the last such window."""
    size = _size(row[0])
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
        call = row[at]
        near = [n for n in range(at - size + 1, at + size) if n != at and n in errors]
        alike = [row[n] for n in near if errors[n] == error]
        # A service may be down for every target. To fail on another file is no retry.
        any_target = call.role.shell or not work.on_files(call)
        repeated[at] = (
            (len(alike) > 1 and any_target)
            or any(row[n].arguments == call.arguments for n in near)
            or any(not _subjects(call).isdisjoint(_subjects(other)) for other in alike)
            or sum(_is_corrected(call, row[n]) for n in near) > 1
        )
    return repeated


DETECTOR = Detector(
    "retry-storm",
    "One tool is called many times in a row, and mostly fails",
    "Cap the retries and back off between them, or have the agent report the failure.",
    find,
    lambda analysis: analysis.coverage.for_results(),
)
