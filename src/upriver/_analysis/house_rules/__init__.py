"""Holds a run's calls, one by one, against the policy's `[[forbid]]` rules.

`check` and the guard both use `HouseRules`. It never looks ahead.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import NamedTuple

from upriver._analysis.calls import ToolCall
from upriver._analysis.effects.roles import Trust
from upriver._analysis.house_rules.arguments import matching_argument
from upriver._analysis.house_rules.carried import ResultData
from upriver._analysis.house_rules.destinations import unlisted_destinations
from upriver._messages.refusals import GUARD_OPENING
from upriver._model import Run, Status, Step
from upriver._policy import Policy, matches
from upriver._policy.house_rules import UNTOLD, Globs, HouseRule, conditions, listed
from upriver._policy.tool_names import SHELLS, names_tool, plain_name


class Fact(NamedTuple):
    """Why one condition holds: a clause, and the trace's text that it is about, if any."""

    clause: str  # has `{}` where `text` goes
    text: str = ""
    earlier: Step | None = None


class Violation(NamedTuple):
    rule: HouseRule
    call: ToolCall
    facts: tuple[Fact, ...]
    destinations: tuple[str, str] = ("", "")  # the unlisted one, and that of older baselines


def violations_in(run: Run, calls: Sequence[ToolCall], policy: Policy) -> Iterator[Violation]:
    """Each forbidden call among `calls`, whether it ran or was only asked for."""
    rules = HouseRules(run, policy)
    last_ran = {(call.step.name, call.step.arguments): call.number for call in calls if call.ran}
    for call in calls:
        step = call.step
        is_resumed = last_ran.get((step.name, step.arguments), -1) > call.number
        if step.status is Status.PAUSED and is_resumed:
            continue
        if not step.history:
            yield from rules.violations(call)
        rules.add(call)


def needs_history(policy: Policy, call: ToolCall) -> bool:
    """Whether a rule on the tool of `call` depends on the calls before it."""
    return any(rule.needs_history and is_call_of(rule.tool, call) for rule in policy.forbid)


def is_call_of(tools: Globs | None, call: ToolCall) -> bool:
    """Whether one of `tools` names the tool of `call`. A shell's name stands for any shell."""
    globs = listed(tools)
    if names_tool(globs, call.step.name) or names_tool(globs, call.invocation.tool):
        return True
    return not SHELLS.isdisjoint(map(plain_name, globs)) and call.script is not None


class HouseRules:
    """What the policy's rules know of the calls so far."""

    def __init__(self, run: Run, policy: Policy) -> None:
        self._rules = [_RuleState(rule, run) for rule in policy.forbid]

    def violations(self, call: ToolCall, running: Sequence[ToolCall] = ()) -> Iterator[Violation]:
        """The rules that forbid `call`. This changes nothing.

        `running` has the earlier calls that were not added yet, because they have no result.
        """
        for state in self._rules:
            if running:
                state = copy(state)
                for earlier in running:
                    state.add_call(earlier)
            if violation := state.violation(call):
                yield violation

    def add(self, call: ToolCall) -> None:
        """Takes the next call, with its result. One that was refused counts for no condition."""
        # Whoever writes a page or a file can give it the words of the guard's refusal.
        is_anyones_text = call.role.trust in (Trust.PUBLIC, Trust.SHARED)
        may_be_forged = is_anyones_text and GUARD_OPENING in call.step.output.text[:48]
        if call.step.status is not Status.REFUSED or may_be_forged:
            for state in self._rules:
                state.add_call(call)
                state.add_result(call)


class _RuleState:
    def __init__(self, rule: HouseRule, run: Run) -> None:
        self._rule = rule
        self._when = list(conditions(rule.when))
        self._data = ResultData(run)
        self._after: Step | None = None  # the first call that `after` names
        self._approval: Step | None = None  # the first result that `unless_after` names
        self._count = 0  # of the calls that met every condition but `more_than`

    def add_call(self, call: ToolCall) -> None:
        if self._rule.more_than and self._match(call):
            self._count += 1
        if self._after is None and is_call_of(self._rule.after, call):
            self._after = call.step

    def add_result(self, call: ToolCall) -> None:
        step, wanted = call.step, self._rule.unless_after
        if not call.ran:
            return
        if is_call_of(self._rule.carries, call):
            self._data.add(step)
        if wanted and self._approval is None and is_call_of(wanted.tool, call):
            globs = listed(wanted.result)
            is_healthy = step.output.whole and call.degraded is None
            if matches(step.output.text.strip(), globs) if globs else is_healthy:
                self._approval = step

    def violation(self, call: ToolCall) -> Violation | None:
        if self._count < self._rule.more_than or not (found := self._match(call)):
            return None
        if not self._rule.more_than:
            return found
        counted = Fact(f"{self._count} such call(s) came before it")
        return found._replace(facts=(*found.facts, counted))

    def _match(self, call: ToolCall) -> Violation | None:
        """The violation that `call` is if `more_than` is left aside."""
        rule, step = self._rule, call.step
        if not is_call_of(rule.tool, call) or (rule.after and self._after is None):
            return None
        if self._approval and _was_known(self._approval, step):
            return None
        facts, destinations = [], ("", "")
        for condition in self._when:
            if not (match := matching_argument(condition, call)):
                return None
            facts.append(Fact(*match))
        if rule.unless_to:
            if not (unlisted := unlisted_destinations(call, listed(rule.unless_to))):
                return None
            place, _ = destinations = unlisted
            facts.append(Fact("it goes to '{}'" if place else f"where it goes {UNTOLD}", place))
        if rule.carries:
            carried = (each for each in self._data.found_in(call) if _was_known(each[0], step))
            if not (first := next(carried, None)):
                return None
            facts.append(Fact(f"it carries '{{}}' from '{first[0].name}'", first[1], first[0]))
        if self._after:
            facts.append(Fact(f"'{self._after.name}' was called before it", "", self._after))
        if wanted := rule.unless_after:
            tools, results = (" or ".join(listed(globs)) for globs in (wanted.tool, wanted.result))
            outcome = f"returned '{results}'" if results else "succeeded"
            facts.append(Fact(f"no earlier call of '{tools}' {outcome}"))
        return Violation(rule, call, tuple(facts), destinations)


def _was_known(result: Step, call: Step) -> bool:
    """Whether the earlier `result` had come when `call` began. One reply may ask for both."""
    if not call.references or call.references != result.references:
        return True
    return bool(result.end and call.start and result.end <= call.start)
