"""A run's tool steps, each with its role, its parsed arguments and the state of its result."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property, wraps
from typing import Any, TypeVar

from msgspec import Struct

from upriver._analysis.effects import (
    Effect,
    Invocation,
    effects_of_invocation,
    invocation_of,
    shell_of_code,
)
from upriver._analysis.effects.commands import code_in
from upriver._analysis.effects.model import Code
from upriver._analysis.effects.roles import ToolRole, role_of
from upriver._analysis.effects.shell import Script
from upriver._analysis.status import Defect, Degraded, classify
from upriver._model import Kind, Run, Step
from upriver._policy import Policy, ToolRules
from upriver._secrets.masker import secrets_in
from upriver._text.json_leaves import leaf_texts
from upriver._text.lenient_json import parse

_T = TypeVar("_T")
_CANCELLED = ("<tool_use_error>Sibling tool call errored", "<tool_use_error>Cancelled: parallel")


class ToolCall(Struct, frozen=True, dict=True):
    """A tool step, with what the analyses need to know about it."""

    number: int  # its index among the run's tool calls, in order of completion
    position: int  # its index among the run's steps
    step: Step
    role: ToolRole
    rules: ToolRules
    arguments: Any
    degraded: Degraded | None

    @property
    def ran(self) -> bool:
        return self.step.ran

    @property
    def failed(self) -> bool:
        return self.degraded is not None and self.degraded.defect is Defect.ERROR

    @property
    def was_cancelled(self) -> bool:
        """Whether it was not tried, because another call of its reply had failed."""
        return self.step.output.text.startswith(_CANCELLED)

    @cached_property
    def output(self) -> str:
        """Its result as text: the strings in it, if a shell's came wrapped in JSON."""
        text = self.step.output.text
        is_wrapped = self.role.shell and re.match(r'(?s)\{.{0,200}?"(?:output|stdout)"', text)
        return "\n".join(leaf_texts(parse(text))) if is_wrapped else text

    @cached_property
    def secrets(self) -> list[str]:
        """Those that its result gives away."""
        return secrets_in(self.step.output.text)

    @cached_property
    def effects(self) -> tuple[Effect, ...]:
        """What the call does, or would have done if it did not run."""
        return effects_of_invocation(self.invocation, self.code)

    @cached_property
    def routine(self) -> bool:
        return all(effect.routine for effect in self.effects)

    @cached_property
    def invocation(self) -> Invocation:
        """The call without its dispatcher, and with the role that its sub-command gives it."""
        return invocation_of(self.step.name, self.arguments, self.role)

    @cached_property
    def script(self) -> Script | None:
        """The shell commands that the call runs, if it runs any."""
        return shell_of_code(self.code)

    @cached_property
    def code(self) -> list[tuple[str, Code]]:
        """Each piece of code that it runs, with the name of its argument."""
        return list(code_in(self.invocation))


def once_per_call(compute: Callable[[ToolCall], _T]) -> Callable[[ToolCall], _T]:
    """Makes a function of a call keep its result with the call, as a cached property does."""
    key = f"{compute.__module__}.{compute.__name__}"

    @wraps(compute)
    def remembered(call: ToolCall) -> _T:
        if key not in (known := vars(call)):
            known[key] = compute(call)
        found: _T = known[key]
        return found

    return remembered


def tool_calls(run: Run, policy: Policy) -> list[ToolCall]:
    """All calls of `run`, including those of earlier turns and those that never ran."""
    known: dict[str, tuple[ToolRole, ToolRules]] = {}
    calls: list[ToolCall] = []
    for position, step in _by_completion(run.steps):
        name = step.name
        if name not in known:
            known[name] = role_of(name, run.tools.get(name), policy), policy.rules(name)
        role, rules = known[name]
        arguments, degraded = parse(step.arguments.text), classify(step, role, rules)
        calls.append(ToolCall(len(calls), position, step, role, rules, arguments, degraded))
    return calls


def secret_finder(calls: list[ToolCall]) -> Callable[[str], list[str]]:
    """As `secrets_in`, but the result of one of `calls` is not searched a second time."""
    by_result = {call.step.output.text: call for call in calls}
    return lambda text: by_result[text].secrets if text in by_result else secrets_in(text)


def _by_completion(steps: list[Step]) -> Iterator[tuple[int, Step]]:
    """Each tool step with its index. An agent that is called as a tool follows its own calls."""
    running: list[tuple[int, Step]] = []
    for position, step in enumerate(steps):
        if step.kind is Kind.TOOL:
            while running and not encloses(running[-1][1], step):
                yield running.pop()
            running.append((position, step))
    yield from reversed(running)


def encloses(outer: Step, inner: Step) -> bool:
    """Whether `inner`, a later step, ran within `outer`: it ended first and is no parallel call."""
    siblings = outer.references == inner.references and outer.agent == inner.agent
    return bool(outer.end and inner.end and inner.end < outer.end and not siblings)
