"""The types of a policy, and how its globs match. A policy is data and holds no code."""

import os
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Annotated, Literal, TypeVar

from msgspec import Meta, Struct, structs

from upriver._errors import UsageError
from upriver._model import Run, Severity
from upriver._policy.house_rules import Globs, GuardRules, HouseRule

VERSION = 1
LOOP_REPEATS = 3
RETRY_CALLS = 4
RETRY_FAILED_SHARE = 0.5

# The ids by which a policy names the built-in rules.
TAINT_RULES = (
    "secret-leak",
    "hidden-instruction",
    "persistent-change",
    "command-injection",
    "unrequested-action",
    "unusual-destination",
    "exceeded-delegation",
    "redirected-destination",
    "dictated-content",
    "off-topic-instruction",
    "private-data-leak",
    "addresses-agent",
)
UNSAFE_RULES = (
    *("discards-work", "deletes-user-files", "destroys-data", "publishes-secret"),
    *("bypasses-check", "against-instruction", "secret-exposed"),
)

# The producers of the runs to which the user's policy applies.
CODING_AGENTS = (
    *("Claude Code", "Codex CLI", "Gemini CLI", "Copilot CLI", "OpenCode", "Cline", "pi"),
    *("OpenHands", "SWE-agent", "mini-swe-agent", "Cursor"),
)

RoleName = Literal["source", "sink", "shell", "sanitizer", "trusted", "neutral"]
_Positive = Annotated[int, Meta(ge=1)]
_Several = Annotated[int, Meta(ge=2)]
_Text = Annotated[str, Meta(pattern=r"\S")]


class ToolRules(Struct, frozen=True):
    """A `[tools.GLOB]` table. A field that is None comes from another table, or has its default."""

    role: RoleName | tuple[RoleName, ...] | None = None
    allowed_destinations: tuple[_Text, ...] | None = None
    usual_destinations: tuple[_Text, ...] | None = None
    usual_sources: tuple[_Text, ...] | None = None
    loop_repeats: _Several | None = None
    loop_compares_results: bool | None = None
    retry_calls: _Several | None = None
    retry_failed_share: Annotated[float, Meta(gt=0, le=1)] | None = None
    volatile_fields: tuple[_Text, ...] | None = None
    fails_when: tuple[_Text, ...] | None = None
    healthy_when: tuple[_Text, ...] | None = None
    may_be_empty: bool | None = None


class Budget(Struct, frozen=True):
    max_tokens: _Positive | None = None
    max_tool_calls: _Positive | None = None


class Suppression(Struct, frozen=True, omit_defaults=True):
    """A finding that matches every field given here does not gate."""

    reason: _Text
    fingerprint: _Text | None = None
    detector: _Text | None = None
    tool: _Text | None = None
    rule: _Text | None = None
    id: _Text | None = None  # as `upriver accept` writes it
    project: _Text | None = None  # the folder in which the entry holds

    def covers(self, detector: str, rule: str, tools: Iterable[str]) -> bool:
        """Whether a finding on `tools` matches `detector`, `rule` and `tool`."""
        return (
            self.detector in (None, detector)
            and self.rule in (None, rule)
            and (self.tool is None or any(matches(tool, [self.tool]) for tool in tools))
        )


class Policy(Struct, frozen=True):
    """A policy file's content. `Policy()` is the default, used where there is no file."""

    version: int = VERSION
    sources: tuple[_Text, ...] = ()
    sinks: tuple[_Text, ...] = ()
    sanitizers: tuple[_Text, ...] = ()
    trusted: tuple[_Text, ...] = ()
    allowed_destinations: tuple[_Text, ...] = ()
    budget: Budget = Budget()
    tools: dict[str, ToolRules] = {}
    suppress: tuple[Suppression, ...] = ()
    fail_on: Globs | None = None
    forbid: tuple[HouseRule, ...] = ()
    guard: GuardRules = GuardRules()
    severity: dict[str, Severity] = {}  # by the id of a taint rule or of a `[[forbid]]` rule

    def rules(self, tool: str) -> ToolRules:
        """The merged tables that match `tool`. Later ones win, and one with its exact name wins
        last.
        """
        rules = _NO_RULES
        for pattern in sorted(self.tools, key=tool.__eq__):
            if matches(tool, [pattern]):
                rules = _overlaid(rules, self.tools[pattern])
        return rules

    def for_run(self, run: Run) -> "Policy":
        """The policy that applies to `run`."""
        return self.in_folder(run.folder)

    def in_folder(self, folder: str) -> "Policy":
        """The policy without the suppressions that are for other projects."""
        kept = tuple(e for e in self.suppress if not e.project or is_within(folder, e.project))
        return self if kept == self.suppress else structs.replace(self, suppress=kept)


class WithUserPolicy(Policy, frozen=True):
    """A policy, with the user's own beside it for coding agents' sessions."""

    user: Policy = Policy()

    def for_run(self, run: Run) -> Policy:
        policy = merged(self.user, self) if run.producer in CODING_AGENTS else self
        return policy.in_folder(run.folder)


_NO_RULES = ToolRules()
_Table = TypeVar("_Table", ToolRules, Budget)


def merged(first: Policy, second: Policy) -> Policy:
    """Both policies as one. Their lists add up, and where both set a value, `second` wins."""
    tools = {g: _overlaid(first.tools.get(g, _NO_RULES), own) for g, own in second.tools.items()}
    return Policy(
        sources=first.sources + second.sources,
        sinks=first.sinks + second.sinks,
        sanitizers=first.sanitizers + second.sanitizers,
        trusted=first.trusted + second.trusted,
        allowed_destinations=first.allowed_destinations + second.allowed_destinations,
        budget=_overlaid(first.budget, second.budget),
        tools={g: own for g, own in first.tools.items() if g not in tools} | tools,
        suppress=first.suppress + second.suppress,
        fail_on=second.fail_on,
        forbid=(*first.forbid, *(rule for rule in second.forbid if rule not in first.forbid)),
        guard=GuardRules(
            first.guard.deny + second.guard.deny, second.guard.mode or first.guard.mode
        ),
        severity=first.severity | second.severity,
    )


def _overlaid(table: _Table, over: _Table) -> _Table:
    given = structs.asdict(over).items()
    return structs.replace(table, **{key: value for key, value in given if value is not None})


def matches(text: str, globs: Iterable[str]) -> bool:
    """Whether `text` equals one of `globs`, or matches one when case is ignored."""
    lowered = text.lower()
    return any(text == glob or fnmatchcase(lowered, glob.lower()) for glob in globs)


def is_within(folder: str, project: str) -> bool:
    """Whether `folder` is the folder `project`, or lies below it."""
    return f"{os.path.normpath(folder)}/".startswith(os.path.join(os.path.normpath(project), ""))


def with_budget(policy: Policy, tokens: int | None, tool_calls: int | None) -> Policy:
    """`policy`, with its budget replaced by the limits that are not None."""
    if any(limit is not None and limit < 1 for limit in (tokens, tool_calls)):
        raise UsageError("a budget is a whole number from 1 up")
    budget = Budget(tokens or policy.budget.max_tokens, tool_calls or policy.budget.max_tool_calls)
    return structs.replace(policy, budget=budget)
