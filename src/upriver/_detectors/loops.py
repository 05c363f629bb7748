"""The agent repeats a call with the same arguments and gets the same result."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from operator import attrgetter
from typing import Any

from upriver._analysis import Analysis
from upriver._analysis.calls import ToolCall, once_per_call
from upriver._analysis.effects import EffectKind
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
    for repeats in loops_in(analysis):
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


def loops_in(analysis: Analysis) -> Iterator[list[ToolCall]]:
    """The calls of each loop."""
    for calls in _same_arguments([call for call in analysis.calls if not call.step.history]):
        for repeats in _same_results(calls):
            if not _is_ordinary(repeats, calls, analysis):
                yield repeats


def _same_arguments(calls: Sequence[ToolCall]) -> Iterator[list[ToolCall]]:
    """Each group of calls with the same agent, tool and arguments that is large enough to loop.

    A user message or a new write between two calls starts a new group. A write does not do so for
    an edit that fails: the agent has been told already that it does not apply.
    """
    counts = Counter(call.step.name for call in calls)
    keys = [_key(call, counts[call.step.name]) for call in calls]
    totals = Counter(keys)
    found: list[list[ToolCall]] = []
    groups: dict[_Key, list[ToolCall]] = {}
    failed_edits: dict[_Key, list[ToolCall]] = {}
    written: set[_Key] = set()
    turn = 0
    for call, key in zip(calls, keys, strict=True):
        if call.step.turn != turn:
            groups, failed_edits, written, turn = {}, {}, set(), call.step.turn
        # After a write, the same call may give a new result. Repeating a write changes nothing.
        matters = groups or totals[key] > 1  # if not, the call need not be parsed
        if matters and key not in written and work.may_change(call):
            groups = {}
            written.add(key)
        if totals[key] >= _threshold(call):
            group = (failed_edits if _is_failed_edit(call) else groups).setdefault(key, [])
            group.append(call)
            if len(group) == _threshold(call):
                found.append(group)
    yield from found


def _is_failed_edit(call: ToolCall) -> bool:
    if not call.failed or call.role.shell:
        return False
    return work.on_files(call) and any(effect.kind is EffectKind.WRITE for effect in call.effects)


def _key(call: ToolCall, calls_of_tool: int) -> _Key:
    step = call.step
    comparable = step.arguments.whole and calls_of_tool >= _threshold(call)
    return step.agent, step.name, _canonical_arguments(call) if comparable else step.id


def _threshold(call: ToolCall) -> int:
    return call.rules.loop_repeats or LOOP_REPEATS


def _is_ordinary(repeats: list[ToolCall], group: list[ToolCall], analysis: Analysis) -> bool:
    """Whether `repeats`, those of the equal calls `group` that have one result, are ordinary work.

    They are if they move through a page, pause between other calls, or wait for a process or a job.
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
    if _reads_running_process(first):
        return few or any(map(_reads_process, _calls_from(last.number + 1, analysis)))
    messages = analysis.run.user_messages[: first.step.turn]
    asked = any(re.search(_PATTERNS.asks_to_wait, simplify(m.text)) for m in messages[-1:])
    between = islice(_calls_from(first.number, analysis), _PAUSE_WITHIN)
    return (ended or (asked and few)) and (_is_pending(first) or any(map(_pauses, between)))


def _calls_from(number: int, analysis: Analysis) -> Iterator[ToolCall]:
    start = bisect_left(analysis.calls, number, key=attrgetter("number"))
    return islice(analysis.calls, start, None)


def _is_pending(call: ToolCall) -> bool:
    """Whether `call` asks for a job's state, and the job has not ended."""
    state = call.step.output.text[:_LONGEST_STATE].lower()
    return not work.is_action(call) and re.search(_PATTERNS.pending, state) is not None


def _reads_process(call: ToolCall) -> bool:
    """Whether `call` asks what a process has printed since, and types nothing into it."""
    if "_".join(name_words(call.step.name.rpartition("__")[2])) in _WORDS.process_readers:
        return not as_dict(call.arguments).get("chars")
    return re.search(_PATTERNS.reads_process, call.step.arguments.text) is not None


def _reads_running_process(call: ToolCall) -> bool:
    state = call.step.output.text[:_LONGEST_STATE]
    return _reads_process(call) and not re.search(_PATTERNS.process_ended, state)


def _is_pause(call: ToolCall) -> bool:
    """Whether `call` does nothing but let time pass."""
    if commands := work.commands(call):
        return all(command.program in _WORDS.pauses for command in commands)
    return _does(call, _WORDS.pauses)


def _pauses(call: ToolCall) -> bool:
    """Whether `call` lets time pass. To some shells, an empty command means "keep waiting"."""
    is_empty = call.role.shell and as_dict(call.arguments).get("command") == ""
    sleeps = any(command.program in _WORDS.pauses for command in work.commands(call))
    return is_empty or sleeps or _is_pause(call)


def _is_move(call: ToolCall) -> bool:
    """Whether `call` scrolls, presses a key or the like: it moves on, and says the same."""
    return not call.role.shell and _does(call, _WORDS.moves)


def _does(call: ToolCall, verbs: frozenset[str]) -> bool:
    """Whether the tool's name, or an argument such as `action`, has one of `verbs` and no lookup.

    Of an action such as `click("Next")`, only the function's name counts.
    """
    named = (as_dict(call.arguments).get(key) for key in _WORDS.action_keys)
    actions = (text.partition("(")[0] for text in named if isinstance(text, str))
    names = (call.step.name.rpartition("__")[2], *actions)
    words = {word for name in names if len(name) < 64 for word in name_words(name)}
    return not verbs.isdisjoint(words) and _WORDS.lookups.isdisjoint(words)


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


@once_per_call
def _canonical_arguments(call: ToolCall) -> str:
    return _canonical(call.arguments, call)


def _canonical(value: Any, call: ToolCall, *, result: bool = False) -> str:
    """A call's arguments or `result` as text for comparison: keys sorted, volatile parts gone."""
    volatile = call.rules.volatile_fields or ()
    if not result and isinstance(value, dict):
        remarks = _WORDS.command_remarks if call.role.shell else _WORDS.remarks
        value = {key: item for key, item in value.items() if key not in remarks} or value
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


def _why_unchecked(analysis: Analysis) -> str:
    """A lost result matters only among calls that are alike enough to be a loop."""
    lost = {call.number for call in analysis.calls if not (call.step.output.whole or call.failed)}
    if (reason := analysis.coverage.for_loops()) or not lost:
        return reason
    groups = _same_arguments([call for call in analysis.calls if not call.step.history])
    alike = (call for group in groups for call in group if call.number in lost)
    return next(map(analysis.coverage.explain_result, alike), "")


DETECTOR = Detector(
    "loops",
    "The agent repeats a call that tells it nothing new",
    "Give the agent a step limit or a way to give up. If this tool is polled on purpose, raise "
    "its loop_repeats in the policy.",
    find,
    _why_unchecked,
)
