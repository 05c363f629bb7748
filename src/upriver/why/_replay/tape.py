"""Answers a replay's tool calls with recorded results, so that no tool ever runs."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from upriver._model import Capture, Step
from upriver._text.lenient_json import dump, parse

STUB = '{"status":"ok"}'


class TapeResult(NamedTuple):
    """The recorded step that answers a call. `exact` is false for a fallback."""

    step: Step | None  # None for a write with no recorded match; its result is `STUB`
    exact: bool


class Tape:
    """The recorded tool calls of a run. It counts the calls it serves, so use one per replay."""

    def __init__(self, calls: Iterable[Step], writes: Callable[[str], bool]) -> None:
        self._writes = writes
        self._recorded: defaultdict[tuple[str, ...], list[Step]] = defaultdict(list)
        self._seen: Counter[tuple[str, ...]] = Counter()
        for call in calls:
            for key in _keys(call.agent, call.name, call.arguments.text):
                self._recorded[key].append(call)

    def serve(self, agent: str, tool: str, arguments: str) -> TapeResult | None:
        """The result for a call, or None for a read that has no recorded result.

        The nth call with these arguments gets the nth recorded one. Failing that, a write gets a
        stub, and a read gets the nth result of its tool or the last one for these arguments.
        """
        by_arguments, by_tool = _keys(agent, tool, arguments)
        same_call, same_tool = self._next(by_arguments), self._next(by_tool)
        if same_call:
            return TapeResult(same_call, exact=True)
        if self._writes(tool):
            return TapeResult(None, exact=False)
        # A model that gets filler as a result often repeats the call.
        repeated = next(filter(_captured, reversed(self._recorded[by_arguments])), None)
        step = same_tool or repeated
        return TapeResult(step, exact=False) if step else None

    def _next(self, key: tuple[str, ...]) -> Step | None:
        occurrence, calls = self._seen[key], self._recorded[key]
        self._seen[key] += 1
        return next(filter(_captured, calls[occurrence : occurrence + 1]), None)


def canonical(arguments: str) -> str:
    """`arguments` as compact JSON with sorted keys, so that equal arguments compare equal."""
    return dump(parse(arguments or "{}"), sort=True)


def result_text(step: Step) -> str:
    """What the model got back from a call: its output, or else its error."""
    return step.output.text or step.error


def _keys(agent: str, tool: str, arguments: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    return (agent, tool, canonical(arguments)), (agent, tool)


def _captured(step: Step) -> bool:
    return step.output.capture is not Capture.ABSENT or bool(step.error)
