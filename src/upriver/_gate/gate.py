"""The gate, which decides which findings fail a check, and the report of a check."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from msgspec import Struct

from upriver._detectors import detectors
from upriver._errors import UsageError, suggest
from upriver._gate.batch import map_runs
from upriver._gate.files import lost_chains, skipped_files
from upriver._gate.runner import check_run
from upriver._model import FileError, Finding, NotChecked, RunResult, Severity
from upriver._policy import Budget, Policy
from upriver._policy.house_rules import HouseRule, listed
from upriver._policy.tool_names import names_tool

DEFAULT_FAIL_ON = "taint,loops,policy,unsafe-action,ungrounded-answer"
FILTERED_EMPTY = "the filter leaves no run to check"


class Gate(Struct, frozen=True):
    """What fails a check: the values of `--fail-on`, `--strict` and `--allow-unknown`."""

    fail_on: frozenset[str]
    strict: bool = False
    allow_unknown: bool = False
    house_rules: tuple[HouseRule, ...] = ()

    def fails_on(self, finding: Finding) -> bool:
        """Whether `finding` fails the check."""
        least = (Severity.ERROR, Severity.WARNING) if self.strict else (Severity.ERROR,)
        return (
            finding.detector in self.fail_on
            and finding.severity in least
            and not finding.suppressed
        )

    def not_checked(self, result: RunResult) -> list[NotChecked]:
        """The detectors in `fail_on` that could not check this run, each with the reason."""
        return [entry for entry in result.not_checked if entry.detector in self.fail_on]


class Report(Struct, frozen=True):
    """The outcome of a check. What could not be read or checked does not pass."""

    runs: tuple[RunResult, ...]
    errors: tuple[FileError, ...]
    gate: Gate  # for the renderers; not part of the public API
    skipped: tuple[str, ...] = ()  # files in a folder that were not read, because of their names
    left_out: int = 0  # runs that the filter left out

    @property
    def is_filtered_empty(self) -> bool:
        """Whether there were runs, and the filter left out all of them."""
        return self.left_out > 0 and not self.runs

    @property
    def failures(self) -> list[Finding]:
        """The findings that fail the gate."""
        return [found for run in self.runs for found in run.findings if self.gate.fails_on(found)]

    @property
    def warnings(self) -> list[str]:
        """A sentence for each tool and argument that a `[[forbid]]` rule names and no call has."""
        rules = self.gate.house_rules if self.runs else ()
        return [warning for rule in rules for warning in _unmatched(rule, self.runs)]

    @property
    def exit_code(self) -> int:
        """The command's exit code. Where several apply, 1 wins over 2, and 2 over 3."""
        if self.failures or any(run.chain and run.chain.cause for run in self.runs):
            return 1
        if self.errors or not (self.runs or self.left_out):
            return 2
        unknown = self.is_filtered_empty or any(map(self.gate.not_checked, self.runs))
        return 3 if unknown and not self.gate.allow_unknown else 0

    @property
    def passed(self) -> bool:
        return self.exit_code == 0

    def __bool__(self) -> bool:
        """So that `assert upriver.check(...)` cannot pass by accident."""
        return self.passed


def _unmatched(rule: HouseRule, runs: Sequence[RunResult]) -> Iterator[str]:
    if any(found.rule == rule.id for run in runs for found in run.findings):
        return
    tools = {tool for run in runs for tool in run.tool_calls}
    for globs in dict.fromkeys(map(listed, (rule.tool, rule.after, rule.carries))):
        if globs and not any(names_tool(globs, tool) for tool in tools):
            yield f"the rule '{rule.id}' matches no tool that was called: {', '.join(globs)}"
    # The detector leaves a note in each run whose calls all lack an argument.
    notes = [
        {f.message for f in run.findings if f.detector == "policy" and f.identity[0] == rule.id}
        for run in runs
        if any(names_tool(listed(rule.tool), tool) for tool in run.tool_calls)
    ]
    yield from sorted(set.intersection(*notes)) if notes else ()


def gate_on(
    fail_on: str | Iterable[str] | None,
    policy: Policy,
    *,
    strict: bool = False,
    allow_unknown: bool = False,
) -> Gate:
    """The gate for a `--fail-on` value, or else for the policy's `fail_on` or the default.

    Raises if either names an unknown detector.
    """
    for rule in policy.suppress:
        if rule.detector and rule.detector not in detectors():
            cause = f"the policy suppresses the unknown detector '{rule.detector}'"
            raise UsageError(cause, remedy=suggest(rule.detector, detectors()))
    origin = "--fail-on" if fail_on is not None else "the policy's fail_on"
    if fail_on is None:
        fail_on = policy.fail_on or DEFAULT_FAIL_ON
    given = fail_on.split(",") if isinstance(fail_on, str) else fail_on
    names = [name.strip().lower() for name in given if name.strip()]
    if not names:
        raise UsageError(f"{origin} names no detector", remedy="say 'none' to gate on nothing")
    return Gate(frozenset(_expand(names, policy, origin)), strict, allow_unknown, policy.forbid)


def _expand(names: list[str], policy: Policy, origin: str) -> Iterator[str]:
    """The detectors that `names` stand for, with `all` and `none` resolved."""
    known = {name.lower(): name for name in detectors()}
    for name in names:
        if name == "all":
            idle = "budget-overrun" if policy.budget == Budget() else ""
            yield from (detector for detector in known.values() if detector != idle)
        elif name == "budget-overrun" and policy.budget == Budget():
            raise UsageError(
                f"{origin} names budget-overrun, but no budget is set",
                remedy="give --max-tokens or --max-tool-calls, or set [budget] in the policy",
            )
        elif name in known:
            yield known[name]
        elif name != "none":
            remedy = suggest(name, [*known, "all", "none"])
            raise UsageError(f"unknown detector '{name}' in {origin}", remedy=remedy)


def check_paths(
    paths: Sequence[str],
    policy: Policy,
    gate: Gate,
    *,
    show_secrets: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> Report:
    """Reads and checks every run in `paths`."""
    work = partial(check_run, policy=policy, show_secrets=show_secrets)
    runs, errors = map_runs(paths, work, jobs=jobs, scheduler=scheduler, progress=progress)
    skipped = skipped_files(paths)
    return Report(tuple(runs), (*errors, *lost_chains(skipped)), gate, skipped)
