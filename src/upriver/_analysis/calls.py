"""A run's tool steps, each with its role, its parsed arguments and the state of its result."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from upriver._analysis.effects.roles import Role, role_of
from upriver._analysis.status import Defect, Degraded, classify
from upriver._model import Kind, Run, Status, Step
from upriver._policy import Policy, ToolRules
from upriver._text.lenient_json import parse


class ToolCall(Struct, frozen=True, gc=False):
    number: int  # among the run's tool calls
    position: int  # among its steps
    step: Step
    role: Role
    rules: ToolRules
    arguments: Any
    degraded: Degraded | None

    @property
    def ran(self) -> bool:
        return self.step.status is not Status.PAUSED

    @property
    def failed(self) -> bool:
        return self.degraded is not None and self.degraded.defect is Defect.ERROR


def tool_calls(run: Run, policy: Policy) -> list[ToolCall]:
    """Every call, those of earlier turns and those that were asked for but never ran included."""
    known: dict[str, tuple[Role, ToolRules]] = {}
    calls: list[ToolCall] = []
    for position, step in _by_completion(run.steps):
        name = step.name
        if name not in known:
            known[name] = role_of(name, run.tools.get(name), policy), policy.rules(name)
        role, rules = known[name]
        arguments, degraded = parse(step.arguments.text), classify(step, role, rules)
        calls.append(ToolCall(len(calls), position, step, role, rules, arguments, degraded))
    return calls


def _by_completion(steps: list[Step]) -> Iterator[tuple[int, Step]]:
    """The tool steps and their places. An agent called as a tool comes after its own calls."""
    running: list[tuple[int, Step]] = []
    for position, step in enumerate(steps):
        if step.kind is Kind.TOOL:
            while running and not encloses(running[-1][1], step):
                yield running.pop()
            running.append((position, step))
    yield from reversed(running)


def encloses(outer: Step, inner: Step) -> bool:
    """Whether `inner`, a later step, was over before `outer` had its result."""
    siblings = outer.references == inner.references and outer.agent == inner.agent
    return bool(outer.end and inner.end and inner.end < outer.end and not siblings)


def leaves(value: Any) -> Iterator[tuple[str, str]]:
    """Each string and number in `value`, as text, after the nearest key above it."""
    if isinstance(value, dict) and set(map(type, value.values())) == {str}:
        return iter(value.items())  # the common case
    return _nested_leaves(value)


def _nested_leaves(value: Any) -> Iterator[tuple[str, str]]:
    stack = [("", value)]
    while stack:
        key, item = stack.pop()
        if isinstance(item, dict):
            stack += reversed(item.items())
        elif isinstance(item, list):
            stack += ((key, inner) for inner in reversed(item))
        elif isinstance(item, float) and item.is_integer():
            yield key, str(int(item))
        elif item is not None and not isinstance(item, bool):
            yield key, str(item)
