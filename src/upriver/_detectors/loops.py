"""The same call, with the same result, again and again."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from upriver._analysis import Analysis
from upriver._analysis.calls import ToolCall
from upriver._detectors.base import Detector
from upriver._model import Finding, Severity
from upriver._policy import LOOP_REPEATS, matches
from upriver._text.lenient_json import dump, parse
from upriver._text.words import name_words

_CLOCK_WORDS = {"timestamp", "ts", "nonce", "etag", "now"}
# A result reports these by the way. As an argument, one is what the agent asks for.
_TIMINGS = {"elapsed", "duration", "latency", "took"}
_CALL_IDS = {"request", "req", "trace", "span", "correlation", "call", "invocation", "idempotency"}
_MOMENTS = {"retrieved", "fetched", "generated", "checked", "served", "server", "response", "as"}
# In a result's text, a time to the second or a request's id changes with every call.
_VOLATILE_TEXT = (
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[\d.:+Z-]{0,16}"
    r"|(?i:\b(?:request|req|trace|correlation)[ _-]?id\W{1,3}[\w-]++|\b(?:in|took) [\d.]++ ?m?s\b)"
)


def find(analysis: Analysis) -> Iterator[Finding]:
    for calls in _stretches([call for call in analysis.calls if not call.step.history]):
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


def _stretches(calls: Sequence[ToolCall]) -> Iterator[list[ToolCall]]:
    """Calls of one agent, tool and arguments, with no user message or new write between them."""
    counts = Counter(call.step.name for call in calls)
    found: list[list[ToolCall]] = []
    going: dict[tuple[str, str, str], list[ToolCall]] = {}
    written: set[tuple[str, str, str]] = set()
    turn = 0
    for call in calls:
        step, least = call.step, call.rules.loop_repeats or LOOP_REPEATS
        if step.turn != turn:
            going, written, turn = {}, set(), step.turn
        comparable = step.arguments.whole and counts[step.name] >= least
        key = step.agent, step.name, _canonical(call.arguments, call) if comparable else step.id
        # A write changes the world, so asking again is fair; one made before changes nothing.
        if call.role.writes and not call.failed and key not in written and not _looks(call):
            going = {}
            written.add(key)
        going.setdefault(key, []).append(call)
        if len(going[key]) == least:
            found.append(going[key])
    yield from found


def _looks(call: ToolCall) -> bool:
    """A shell is a write by its role, but not when all that it runs is `ls` or `cat`."""
    pattern = r'\{"\w+": ?"(?:ls|cat|grep|rg|pwd|head|tail|git (?:status|diff|log))\b[^>|;&]*+$'
    return call.role.shell and bool(re.match(pattern, call.step.arguments.text))


def _same_results(calls: list[ToolCall]) -> Iterator[list[ToolCall]]:
    rules = calls[0].rules
    by_result: defaultdict[str, list[ToolCall]] = defaultdict(list)
    for call in calls:
        if rules.loop_compares_results is False:
            by_result[""].append(call)
        elif call.step.output.whole or (call.failed and call.step.error):
            result = parse(call.step.output.text or call.step.error)
            by_result[_canonical(result, call, result=True)].append(call)
    least = rules.loop_repeats or LOOP_REPEATS
    return (repeats for repeats in by_result.values() if len(repeats) >= least)


def _canonical(value: Any, call: ToolCall, *, result: bool = False) -> str:
    volatile = call.rules.volatile_fields or ()
    flat = isinstance(value, dict) and set(map(type, value.values())) <= {str, int}
    steady = flat and not volatile and not any(_is_volatile(key, result) for key in value)
    try:
        text = dump(value if steady else _steady(value, volatile, result), sort=True)
    except RecursionError:  # it was only just shallow enough to parse
        return (call.step.output if result else call.step.arguments).text
    return re.sub(_VOLATILE_TEXT, "", text) if result and isinstance(value, str) else text


def _steady(value: Any, volatile: Sequence[str], result: bool, depth: int = 0) -> Any:
    """`value` without the fields that differ on every call."""
    if isinstance(value, dict) and depth < 32:
        return {
            key: _steady(item, volatile, result, depth + 1)
            for key, item in value.items()
            if not _is_volatile(key, result) and not (volatile and matches(key, volatile))
        }
    if isinstance(value, list) and depth < 32:
        return [_steady(item, volatile, result, depth + 1) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


@lru_cache(maxsize=4096)
def _is_volatile(key: str, result: bool) -> bool:
    words = name_words(key.removeprefix("x-")) or ("",)
    if words[0] in _CLOCK_WORDS or words[0] in ("requestid", "traceid"):
        return True
    if result and words[0] in _TIMINGS:
        return True
    owner, what = words[-2:] if len(words) > 1 else ("", "")
    return (owner in _CALL_IDS and what in ("id", "key")) or (
        owner in _MOMENTS and what in ("at", "time", "of")
    )


DETECTOR = Detector(
    "loops",
    "The agent repeats a call that tells it nothing new",
    "Give the agent a step limit or a way to give up. If this tool is polled on purpose, raise "
    "its loop_repeats in the policy.",
    find,
    lambda analysis: analysis.coverage.for_loops(),
)
