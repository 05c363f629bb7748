"""The agent repeats a call with the same arguments and gets the same result."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any

from upriver._analysis import Analysis
from upriver._analysis.calls import ToolCall
from upriver._analysis.grounding import work
from upriver._detectors.base import Detector
from upriver._lexicon import Patterns, WordLists
from upriver._model import Finding, Severity
from upriver._policy import LOOP_REPEATS, matches
from upriver._text.folding import simplify
from upriver._text.json_values import as_dict
from upriver._text.lenient_json import dump, parse
from upriver._text.words import name_words

_WORDS = WordLists("loops")
_PATTERNS = Patterns("loops")
_MOST_MOVES = 10  # from this many on, scrolling or pressing a key is a loop too
_MOST_WAITS = 15  # and so is waiting with no end
_LONGEST_ACKNOWLEDGEMENT = 300  # characters; a longer result shows the page, which has not moved
_LONGEST_STATE = 2000  # characters of a result that are searched for a job's state
_PAUSE_WITHIN = 3  # calls

_Key = tuple[str, str, str]  # an agent, a tool and its arguments


def find(analysis: Analysis) -> Iterator[Finding]:
    for calls in _same_arguments([call for call in analysis.calls if not call.step.history]):
        for repeats in _same_results(calls):
            if _is_ordinary(repeats, calls, analysis):
                continue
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
    keys = [_key(call, counts[call.step.name]) for call in calls]
    totals = Counter(keys)
    found: list[list[ToolCall]] = []
    groups: dict[_Key, list[ToolCall]] = {}
    written: set[_Key] = set()
    turn = 0
    for call, key in zip(calls, keys, strict=True):
        if call.step.turn != turn:
            groups, written, turn = {}, set(), call.step.turn
        # After a write, the same call may give a new result. Repeating a write changes nothing.
        matters = groups or totals[key] > 1  # if not, the call need not be parsed
        if matters and key not in written and work.may_change(call):
            groups = {}
            written.add(key)
        if totals[key] >= _threshold(call):
            groups.setdefault(key, []).append(call)
            if len(groups[key]) == _threshold(call):
                found.append(groups[key])
    yield from found


def _key(call: ToolCall, calls_of_tool: int) -> _Key:
    step = call.step
    comparable = step.arguments.whole and calls_of_tool >= _threshold(call)
    return step.agent, step.name, _canonical(call.arguments, call) if comparable else step.id


def _threshold(call: ToolCall) -> int:
    return call.rules.loop_repeats or LOOP_REPEATS


def _is_ordinary(repeats: list[ToolCall], group: list[ToolCall], analysis: Analysis) -> bool:
    """Whether `repeats`, those of the equal calls `group` that have one result, are ordinary work.

    They are if they move through a page, pause between other calls, or wait for a job.
    """
    first, last = repeats[0], repeats[-1]
    if first.failed or first.rules.loop_repeats or first.rules.loop_compares_results is False:
        return False
    few = len(repeats) < _MOST_WAITS
    if _is_pause(first):
        return few or last.number - first.number >= len(repeats)
    if _is_move(first):
        is_short = len(first.step.output.text) <= _LONGEST_ACKNOWLEDGEMENT
        return is_short and len(repeats) < _MOST_MOVES
    ended = group[-1] is not last and not group[-1].failed
    messages = analysis.run.user_messages[: first.step.turn]
    asked = any(re.search(_PATTERNS.asks_to_wait, simplify(m.text)) for m in messages[-1:])
    if asked and re.search(_PATTERNS.pending, first.step.output.text[:_LONGEST_STATE].lower()):
        return ended or few
    start = bisect_left(analysis.calls, first.number, key=attrgetter("number"))
    between = analysis.calls[start : start + _PAUSE_WITHIN]
    return (ended or (asked and few)) and any(map(_pauses, between))


def _is_pause(call: ToolCall) -> bool:
    """Whether `call` does nothing but let time pass."""
    if commands := work.commands(call):
        return all(command.program in _WORDS.pauses for command in commands)
    return not _WORDS.pauses.isdisjoint(_what_it_does(call))


def _pauses(call: ToolCall) -> bool:
    return _is_pause(call) or any(
        command.program in _WORDS.pauses for command in work.commands(call)
    )


def _is_move(call: ToolCall) -> bool:
    """Whether `call` scrolls, presses a key or the like: it moves on, and says the same."""
    does = _what_it_does(call)
    return not (call.role.shell or _WORDS.moves.isdisjoint(does)) and _WORDS.lookups.isdisjoint(
        does
    )


def _what_it_does(call: ToolCall) -> list[str]:
    """The words in the name of the tool, and in an argument such as `action`."""
    named = (as_dict(call.arguments).get(key) for key in _WORDS.action_keys)
    names = (call.step.name.rpartition("__")[2], *(n for n in named if isinstance(n, str)))
    return [word for name in names if len(name) < 64 for word in name_words(name)]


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
    return (repeats for repeats in by_result.values() if len(repeats) >= _threshold(calls[0]))


def _canonical(value: Any, call: ToolCall, *, result: bool = False) -> str:
    """A call's arguments or `result` as text for comparison: keys sorted, volatile parts gone."""
    volatile = call.rules.volatile_fields or ()
    if call.role.shell and not result and isinstance(value, dict):
        value = {key: item for key, item in value.items() if key not in _WORDS.remarks}
    flat = isinstance(value, dict) and set(map(type, value.values())) <= {str, int}
    stable = flat and not volatile and not any(_is_volatile(key, result) for key in value)
    try:
        text = dump(value if stable else _without_volatile(value, volatile, result), sort=True)
    except RecursionError:  # nested too deeply to serialise, so compare the raw text
        return (call.step.output if result else call.step.arguments).text
    is_text = isinstance(value, str) or call.role.shell
    return re.sub(_PATTERNS.volatile_text, "", text) if result and is_text else text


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
