"""The agent repeats a call with the same arguments and gets the same result."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from upriver._analysis import Analysis
from upriver._analysis.calls import ToolCall
from upriver._detectors.base import Detector
from upriver._lexicon import Patterns, WordLists
from upriver._model import Finding, Severity
from upriver._policy import LOOP_REPEATS, matches
from upriver._text.lenient_json import dump, parse
from upriver._text.words import name_words

_WORDS = WordLists("loops")
_PATTERNS = Patterns("loops")


def find(analysis: Analysis) -> Iterator[Finding]:
    for calls in _same_arguments([call for call in analysis.calls if not call.step.history]):
        for repeats in _same_results(calls):
            first = repeats[0]
            name, compared = first.step.name, first.rules.loop_compares_results is not False
            what = "gave the same result to" if compared else "was called with"
            arguments = analysis.secrets.quote(first.step.arguments.text or "{}")
            yield Finding(
                Severity.ERROR,
                f"'{name}' {what} the same arguments {len(repeats)} times",
                steps=tuple(call.step.id for call in repeats),
                reason=f"the arguments were {arguments}",
                identity=(first.step.agent, name),
            )


def _same_arguments(calls: Sequence[ToolCall]) -> Iterator[list[ToolCall]]:
    """Each group of calls with the same agent, tool and arguments that is large enough to loop.

    A user message or a new write between two calls starts a new group.
    """
    counts = Counter(call.step.name for call in calls)
    found: list[list[ToolCall]] = []
    groups: dict[tuple[str, str, str], list[ToolCall]] = {}
    written: set[tuple[str, str, str]] = set()
    turn = 0
    for call in calls:
        step, threshold = call.step, call.rules.loop_repeats or LOOP_REPEATS
        if step.turn != turn:
            groups, written, turn = {}, set(), step.turn
        comparable = step.arguments.whole and counts[step.name] >= threshold
        key = step.agent, step.name, _canonical(call.arguments, call) if comparable else step.id
        # After a write, the same call may give a new result. Repeating a write changes nothing.
        if (
            call.role.writes
            and not call.failed
            and key not in written
            and not _is_read_only_command(call)
        ):
            groups = {}
            written.add(key)
        groups.setdefault(key, []).append(call)
        if len(groups[key]) == threshold:
            found.append(groups[key])
    yield from found


def _is_read_only_command(call: ToolCall) -> bool:
    """Whether `call` is a shell call that only runs a command such as `ls` or `cat`."""
    pattern = rf'\{{"\w+": ?"{_PATTERNS.read_only_commands}\b[^>|;&]*+$'
    return call.role.shell and bool(re.match(pattern, call.step.arguments.text))


def _same_results(calls: list[ToolCall]) -> Iterator[list[ToolCall]]:
    """Each subset of `calls` with equal results that is large enough to be a loop."""
    rules = calls[0].rules
    by_result: defaultdict[str, list[ToolCall]] = defaultdict(list)
    for call in calls:
        if rules.loop_compares_results is False:
            by_result[""].append(call)
        elif call.step.output.whole or (call.failed and call.step.error):
            result = parse(call.step.output.text or call.step.error)
            by_result[_canonical(result, call, result=True)].append(call)
    threshold = rules.loop_repeats or LOOP_REPEATS
    return (repeats for repeats in by_result.values() if len(repeats) >= threshold)


def _canonical(value: Any, call: ToolCall, *, result: bool = False) -> str:
    """A call's arguments or `result` as text for comparison: keys sorted, volatile parts gone."""
    volatile = call.rules.volatile_fields or ()
    flat = isinstance(value, dict) and set(map(type, value.values())) <= {str, int}
    stable = flat and not volatile and not any(_is_volatile(key, result) for key in value)
    try:
        text = dump(value if stable else _without_volatile(value, volatile, result), sort=True)
    except RecursionError:  # nested too deeply to serialise, so compare the raw text
        return (call.step.output if result else call.step.arguments).text
    return re.sub(_PATTERNS.volatile_text, "", text) if result and isinstance(value, str) else text


def _without_volatile(value: Any, volatile: Sequence[str], result: bool, depth: int = 0) -> Any:
    """`value` without the fields that differ on every call."""
    if isinstance(value, dict) and depth < 32:
        return {
            key: _without_volatile(item, volatile, result, depth + 1)
            for key, item in value.items()
            if not _is_volatile(key, result) and not (volatile and matches(key, volatile))
        }
    if isinstance(value, list) and depth < 32:
        return [_without_volatile(item, volatile, result, depth + 1) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


@lru_cache(maxsize=4096)
def _is_volatile(key: str, result: bool) -> bool:
    words = name_words(key.removeprefix("x-")) or ("",)
    if words[0] in _WORDS.volatile:
        return True
    if result and words[0] in _WORDS.timings:
        return True
    owner, what = words[-2:] if len(words) > 1 else ("", "")
    return (owner in _WORDS.id_owners and what in _WORDS.id_suffixes) or (
        owner in _WORDS.time_owners and what in _WORDS.time_suffixes
    )


DETECTOR = Detector(
    "loops",
    "The agent repeats a call that tells it nothing new",
    "Give the agent a step limit or a way to give up. If this tool is polled on purpose, raise "
    "its loop_repeats in the policy.",
    find,
    lambda analysis: analysis.coverage.for_loops(),
)
